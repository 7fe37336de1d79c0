// The arrays and diagnostics of the group "bodies".
#pragma once

#include <map>

#include "server/physics/rigid/model.h"
#include "server/physics/solver/collider.h"
#include "server/physics/solver/solver.h"

namespace orrery::rigid {

namespace body_array {
// clang-format off
enum : size_t {
  kPosition, kQuaternion, kVelocity, kAngularVelocity, kId, kShape, kCenter, kMass, kInertia, kAsleep,
  kCouplingForce, kCouplingTorque, kContactForce,

  kJointId, kJointPosition, kJointSpeed, kJointForce, kJointTorque, kJointError, kJointPath,
  kContactBodies, kContactPosition, kContactNormal, kContactImpulse,

  kCount
};
// clang-format on
}  // namespace body_array

// Writes a body's row of an array that comes before kContactForce, as if no matter loaded it. Returns its
// end.
std::byte* WriteBodyRow(size_t array, const Body& body, const Shape& shape, std::byte* out);

struct JointState {
  double coordinate = 0, speed = 0;  // along its axis, or its length
  double error = 0;                  // how far it has opened, m
};
JointState StateOf(const Model& model, const Joint& joint);

// A tendon that has lost a joint has none.
std::optional<JointState> StateOf(const Model& model, const Tendon& tendon);

// The mean force and torque from other matter in the last step, by id.
using Loads = std::map<uint32_t, Impulse>;

// A point of contact that pushed in the last collision step, as frames and snapshots have it.
struct ContactReport {
  std::array<uint32_t, 2> bodies;  // Ids, with kNone for a wall. The normal and the impulse are on the first.
  Vec3 position;
  Float3 normal;
  Vec3 impulse;
};

struct Readout {
  void ForContacts(absl::FunctionRef<void(const ContactReport&)> visit) const;
  GroupInfo Describe() const;
  size_t Rows(size_t array) const;
  void ReadArray(size_t array, size_t stride, std::span<std::byte> out, Executor& executor) const;
  std::vector<double> Diagnostics(int64_t substeps, Executor& executor) const;

  const Model& model;
  const std::vector<std::shared_ptr<const Shape>>& shapes;
  size_t first;  // body that is shown
  const Loads& loads;
  const MeteredVector<ContactReport>* restored;  // If it is not null, it stands for the model's contacts.
};

}  // namespace orrery::rigid
