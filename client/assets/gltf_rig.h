// A glTF file's default scene and one of its animations, as a function of time.
//
// Morph targets apply first, and then linear blend skinning (Khronos, glTF 2.0 specification):
//
//   x(t) = sum_j w_j J_j(t) (x0 + sum_k m_k(t) d_k)
//
// J_j is a joint matrix: the global transform of a node times an inverse bind matrix. A mesh with no skin has
// one joint, its own node, with a weight of 1. The d_k are the morph targets' displacements, and the m_k
// their weights.
//
// Assimp cannot supply these. It drops the interpolation modes and the tangents of splines, reads only four
// joints for a vertex, passes over joints that are out of range, and matches nodes by names that need not be
// unique.
#pragma once

#include <Eigen/Geometry>

#include "client/assets/gltf_file.h"

namespace orrery::assets {

// One property of one node over time. It is constant before its first key and after its last.
struct Channel {
  enum class Path { kTranslation, kRotation, kScale, kWeights };
  enum class Interpolation { kStep, kLinear, kCubicSpline };

  // A rotation is a unit quaternion: x, y, z, w.
  Eigen::VectorXd At(double time) const;

  size_t node = 0;
  Path path = Path::kTranslation;
  Interpolation interpolation = Interpolation::kLinear;
  std::span<const double> times;  // s, rising.
  Eigen::Map<const Eigen::MatrixXd>
      values;  // A column for each key. A spline has three: in-tangent, value, out-tangent.
};

class GltfAccessors;

struct Rig {
  struct Node {
    std::optional<size_t> parent;
    std::optional<Eigen::Affine3d> matrix;  // It stands in the place of the next three.
    Eigen::Vector3d translation, scale;
    Eigen::Quaterniond rotation;
    Eigen::VectorXd morph_weights;
  };

  struct Joint {
    size_t node;
    Eigen::Affine3d inverse_bind;
  };

  struct Vertex {
    struct Influence {
      auto operator<=>(const Influence&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.

      size_t joint;
      double weight;
    };

    struct Morph {
      auto operator<=>(const Morph&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.

      size_t node;
      Eigen::Index target;
      std::array<double, 3> displacement;
    };

    auto operator<=>(const Vertex&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.

    std::array<double, 3> position;
    std::vector<Influence> influences;  // Their weights are positive, and add up to 1.
    std::vector<Morph> morphs;
  };

  struct Pose {
    std::vector<Eigen::Affine3d> joint_matrices;
    std::vector<Eigen::VectorXd> morph_weights;  // For each node.
  };

  Pose PoseAt(double time) const;
  Eigen::Matrix3Xd VerticesIn(const Pose& pose) const;

  std::vector<Node> nodes;
  std::vector<size_t> order;      // The nodes that move the mesh, with each parent before its children.
  std::vector<Joint> joints;      // Each moves a vertex.
  std::vector<Channel> channels;  // Each is of a node in `order`.

  // Vertices are welded if they are equal in all that moves them, and so are at one place at all times.
  std::vector<Vertex> vertices;
  std::vector<int64_t> triangles;
};

// `animation` is a name, or else a number from 0. The rig's channels point into `accessors`.
Rig ReadRig(const GltfFile& file, GltfAccessors& accessors, const std::string& animation);

}  // namespace orrery::assets
