// The names and shapes of a scene's bodies and joints, which the solver does not need.
#pragma once

#include <map>

#include "absl/container/flat_hash_map.h"
#include "orrery/v1/layout.pb.h"
#include "orrery/v1/rigid.pb.h"
#include "server/physics/rigid/rigid_solver.h"
#include "server/world/load/scene_check.h"

namespace orrery {

inline constexpr int64_t kMaxBodies = 2'000'000, kMaxPieces = 4'000'000;

struct DeformingBody;

struct BodyTotals {
  std::map<uint32_t, std::shared_ptr<const DeformingBody>> deforming;  // Keyed by id.
  uint32_t next_id = 0;
  int64_t pieces = 0, hull_points = 0, mesh_pieces = 0;
  std::optional<Aabb> domain;   // The domain, against which the sizes of meshes are checked.
  double coupling_bytes = 0;    // The extra bytes of each body that can touch other matter.
  double bytes = 0;             // The memory of everything in the catalog.
  double shape_bytes = 0;       // The part of `bytes` that is for shapes.
  double first_pairs = 0;       // An estimate of the broad-phase pairs of pieces at the start.
  bool shares_gravity = false;  // Whether anything but the bodies feels it.
  std::shared_ptr<const absl::flat_hash_map<std::string, uint32_t>> tendon_ids;
  std::shared_ptr<const v1::ShapesDrawing> robots;  // It has only the layouts of the robots, and may be null.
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
    std::shared_ptr<const v1::Shape> drawing;  // The shape as clients draw it, with hulls as meshes.
  };

  // An add_body command that a snapshot must replay: some of its bodies remain, or it introduced a shape.
  struct Addition {
    std::shared_ptr<const std::string> body;  // A serialised v1::Body.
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

  std::map<uint32_t, Addition> additions;  // Keyed by the id of the first body added.
  std::map<uint32_t, Entry> bodies;        // Keyed by id.
  absl::flat_hash_map<std::string, uint32_t> body_ids, joint_ids, shape_numbers;
  std::vector<ShapeEntry> shapes;
};

// Releases a catalog. If that frees it, the thread can yield meanwhile.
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

// Its target is 0.
rigid::Motor LoadActuator(const std::string& path, const v1::Joint::Actuator& in, SceneCheck& check);

// Whether a path or keyframes say where a body is.
inline bool HasCourse(const v1::Body& body) { return body.has_path() || !body.keyframes().empty(); }

// The number of bodies that one makes which has been loaded.
inline uint32_t CopiesOf(const v1::Body& body) {
  const auto& counts = body.repeat().counts();
  return body.has_repeat() ? static_cast<uint32_t>(counts[0] * counts[1] * counts[2]) : 1;
}

// Once all joints are loaded, finds the one that the joint with this id mimics.
void LoadMimic(const std::string& path, const v1::Joint& in, uint32_t id, const BodyCatalog& catalog,
               std::vector<rigid::JointDef>& defs, SceneCheck& check);

// Loads a body's path, as the change over time from the position and rotation that the body was given.
rigid::Path LoadPath(const std::string& path, const v1::Body& body, SceneCheck& check);
// Gives a body, whose shape and mass are set, the centre of mass and the inertia that it asks for.
void LoadMassProperties(const std::string& path, const v1::Body& body, rigid::BodyDef& def,
                        BodyCatalog& catalog, SceneCheck& check);

Quat LoadRotation(const std::string& path, const v1::Rotation& rotation, SceneCheck& check);
Vec3 LoadDirection(const std::string& path, const SceneCheck::Numbers& numbers, SceneCheck& check);

// Returns the id for a name, or else notes an error and returns kNone. `kind` is such as "body".
uint32_t FindName(const std::string& path, const std::string& name, const char* kind,
                  const absl::flat_hash_map<std::string, uint32_t>& ids, SceneCheck& check);

// These ranges are small enough for single precision to hold products of their values.
inline constexpr Range kPlaces{-1e9, 1e9, "m"}, kSizes{1e-5, 1e6, "m"}, kSpeeds{-1e6, 1e6, "m/s"},
    kSpins{-1e6, 1e6, "rad/s"}, kLoads{-1e18, 1e18};

}  // namespace orrery
