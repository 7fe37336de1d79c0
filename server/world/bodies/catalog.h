// The names and shapes of a scene's bodies and joints, which the solver does not need.
#pragma once

#include <map>

#include "absl/container/flat_hash_map.h"
#include "orrery/v1/rigid.pb.h"
#include "server/physics/rigid/rigid_solver.h"
#include "server/world/load/scene_check.h"

namespace orrery {

inline constexpr int64_t kMaxBodies = 2'000'000, kMaxPieces = 4'000'000;

struct BodyTotals {
  uint32_t next_id = 0;
  int64_t pieces = 0, hull_points = 0, mesh_pieces = 0;
  std::optional<Aabb> domain;  // which meshes are compared with
  double coupling_bytes = 0;   // for each body that touches other matter
  double bytes = 0;            // of all that it lists
  double shape_bytes = 0;      // the part of that which is for shapes
  double first_pairs = 0;      // of pieces that start near each other, roughly
};

struct BodyCatalog : BodyTotals {
  struct Entry {
    std::string name;
    rigid::Motion motion;
    uint32_t shape;
    bool has_path;
    bool collides;
  };
  struct ShapeEntry {
    std::shared_ptr<const Shape> shape;
    std::shared_ptr<const v1::Shape> drawing;  // with hulls as meshes
  };

  // A command that a snapshot must repeat: some of its bodies remain, or it has brought a shape.
  struct Addition {
    std::shared_ptr<const std::string> body;  // serialised
    uint32_t count, remaining;
    bool brings_shape;

    double Bytes() const { return static_cast<double>(200 + body->size()); }
  };

  // As the copy constructor, but it yields.
  BodyCatalog Copy() const;

  void CountShape(double more) {
    bytes += more;
    shape_bytes += more;
  }

  double BytesOfBody(size_t piece_count, bool collides) const {
    return rigid::BodyBytes(piece_count) + (collides ? coupling_bytes : 0);
  }

  std::map<uint32_t, Addition> additions;  // by first id
  std::map<uint32_t, Entry> bodies;        // by id
  absl::flat_hash_map<std::string, uint32_t> body_ids, joint_ids, shape_numbers;
  std::vector<ShapeEntry> shapes;
};

// Lets go of it, and yields while that frees it.
void Discard(std::shared_ptr<const BodyCatalog> catalog);

// These check their part of a scene, and enter it in the catalog. After errors, what they return is of no
// use. They claim memory before they take it, and may throw NoRoom. What has been added to the catalog's
// bytes is for the caller to claim.
uint32_t LoadShape(const std::string& path, const v1::Shape& shape, rigid::Motion motion,
                   BodyCatalog& catalog, SceneCheck& check);
void LoadBody(const std::string& path, const v1::Body& body, BodyCatalog& catalog,
              std::vector<rigid::BodyDef>& defs, SceneCheck& check);
rigid::JointDef LoadJoint(const std::string& path, const v1::Joint& joint,
                          const std::vector<rigid::BodyDef>& bodies, BodyCatalog& catalog, SceneCheck& check);

// Its change from the position and the rotation that the body was given.
rigid::Path LoadPath(const std::string& path, const v1::Body& body, SceneCheck& check);
// Gives a body, whose shape and mass are set, the centre of mass and the inertia that it asks for.
void LoadMassSpread(const std::string& path, const v1::Body& body, rigid::BodyDef& def, BodyCatalog& catalog,
                    SceneCheck& check);

Quat LoadRotation(const std::string& path, const v1::Rotation& rotation, SceneCheck& check);
Vec3 LoadDirection(const std::string& path, const SceneCheck::Numbers& numbers, SceneCheck& check);

// The id of a body or joint, which `kind` says; or kNone, and an error.
uint32_t FindName(const std::string& path, const std::string& name, const char* kind,
                  const absl::flat_hash_map<std::string, uint32_t>& ids, SceneCheck& check);

// Small enough for single precision to hold their products.
inline constexpr Range kPlaces{-1e9, 1e9, "m"}, kSizes{1e-5, 1e6, "m"}, kSpeeds{-1e6, 1e6, "m/s"},
    kSpins{-1e6, 1e6, "rad/s"}, kLoads{-1e18, 1e18};

}  // namespace orrery
