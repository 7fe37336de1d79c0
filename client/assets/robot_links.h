// Links that move as one, and the body that they make.
#pragma once

#include <urdf_model/link.h>

#include <Eigen/Geometry>
#include <functional>
#include <optional>

#include "client/assets/mesh_file.h"

namespace orrery::assets {

using Frame = Eigen::Isometry3d;

Frame FrameOf(const urdf::Pose& pose);
void SetVector(const Eigen::Vector3d& vector, google::protobuf::RepeatedField<double>& field);

void SetPlace(const Frame& place, v1::Shape::Part& part);

// Turns a mesh upright, and then scales it along each of the link's axes.
void ScaleMesh(const urdf::Vector3& scale, Mesh& mesh);

inline double MassOf(const urdf::Link& link) { return link.inertial ? link.inertial->mass : 0; }

// Scales the link's inertia in proportion. A link that has no <inertial> becomes a point mass at its origin.
void SetMass(double mass, urdf::Link& link);

struct LinkGroup {
  struct Member {
    const urdf::Link* link;
    Frame frame;  // in the world, at the start
  };

  // The one that gives the body its name and its frame: the first that has mass, or else a shape.
  const Member& Leader() const;
  Frame PlaceOf(const Member& member) const;  // in the leader's frame
  double Mass() const;
  Eigen::Vector3d Center() const;  // of mass, in the world

  std::vector<Member> members;
  bool is_fixed = false;
  std::optional<size_t> parent;  // the group that a joint holds it to

  bool is_welded = false;         // whether that joint is fixed
  bool is_whole_possible = true;  // whether a body can have the inertia of it and all that is welded to it
};

// Sets `is_whole_possible`. A parent comes before its children.
void CheckWeldedInertias(std::vector<LinkGroup>& groups);

struct BodyContext {
  std::function<const Mesh&(const std::string& uri)> read_mesh;
  std::function<const v1::Shape::Compound&(const std::string& uri)> read_visual;
  double spare_radius = 0;  // of a ball that stands in for links with neither mass nor shape
};

v1::Shape ShapeOf(const urdf::Geometry& geometry, const BodyContext& context);

// One with no collision shape gets a collision mask of 0.
v1::Body BodyOf(const LinkGroup& group, const BodyContext& context, std::vector<std::string>& warnings);

}  // namespace orrery::assets
