// A solver whose bodies are boundaries for matter: it shows them as colliders, and takes impulses on them.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/solver/collider.h"
#include "server/physics/solver/solver.h"
#include "server/physics/solver/track.h"

namespace orrery {

// What matter does to a body in a coupling step.
struct BodyLoad {
  uint32_t id = 0;
  Impulse field;   // That of force fields, which is spread over the step, and is no force of the matter.
  Impulse steady;  // This is spread over the step.
  Impulse sudden;  // This comes at its start,
  Twist jump;      // and with those on other bodies, it changes the body's velocities by this.
};

// One direction in which a joint, a motor or a contact acts on two bodies, or a tendon on more. Its force
// drives the rate Dot(on_a, a's twist) + Dot(on_b, b's twist) towards `speed`.
struct Constraint {
  // It stands for any body that is not dynamic.
  static constexpr uint32_t kWorld = UINT32_MAX;

  // Calls visit(body, Jacobian) for each of its dynamic bodies.
  template <typename Visit>
  void ForEnds(const Visit& visit) const {
    if (a != kWorld) visit(a, on_a);
    if (b != kWorld) visit(b, on_b);
    for (const auto& [body, jacobian] : more) visit(body, jacobian);
  }

  // One of those.
  uint32_t body() const { return a != kWorld ? a : b; }
  bool is_damper() const { return !has_inertia && std::isfinite(damping); }
  bool is_in_pile() const { return is_contact && a != kWorld && b != kWorld; }

  // The same, between the bodies that have these new indices.
  Constraint Renumbered(std::span<const uint32_t> places) const {
    Constraint row = *this;
    if (a != kWorld) row.a = places[a];
    if (b != kWorld) row.b = places[b];
    for (auto& [body, jacobian] : row.more) body = places[body];
    return row;
  }

  uint32_t a = kWorld, b = kWorld;                   // Indices of colliders.
  Impulse on_a, on_b;                                // The Jacobians: what a unit impulse gives each.
  std::vector<std::pair<uint32_t, Impulse>> more{};  // The further bodies of a tendon or a mimic, likewise.
  double speed = 0;
  double damping = HUGE_VAL;                   // The force for each unit by which the rate falls short.
  double lower = -HUGE_VAL, upper = HUGE_VAL;  // The bounds on the force.
  double force = 0;                            // The last one, of a contact or where the bounds are equal.

  // A contact's normals come first. Its other rows have as their bound this multiple of the normals' force.
  double friction = 0;
  bool is_contact = false;
  bool has_inertia =
      false;  // Then `damping` is the inertia of what it acts against, such as a rotor, which has `speed`.
};

struct Constraints {
  MeteredVector<Constraint> rows;
  // Dynamic bodies that touch nothing, but may be joined to some that do. Their indices follow the
  // colliders'.
  std::vector<Collider> hidden;
};

// A step is StartStep, then Steer and Proceed for each coupling step, and FinishStep.
class BoundarySolver : public Solver {
 public:
  // Returns the bodies that can collide, in order of id.
  virtual std::vector<Collider> Colliders() = 0;

  // Returns the dynamic bodies, in order of id, whether they can collide or not. They have no solids.
  virtual std::vector<Collider> DynamicBodies() const = 0;

  // Returns the joints and the contacts, as they would act in the next h seconds. `with_impacts` adds those
  // that will only close in that time.
  virtual Constraints ListConstraints(double h, bool with_impacts) const = 0;

  // Whether some bodies follow given paths, and so need Steer.
  virtual bool has_paths() const = 0;

  // The course of a body that follows keyframes, or null.
  virtual std::shared_ptr<const Track> TrackOf(uint32_t id) const = 0;

  virtual void StartStep() = 0;

  // Sets the velocities of the bodies on paths for the next coupling step, and returns its length, s. That is
  // `time` or an equal part of it.
  virtual absl::StatusOr<double> Steer(double time, Executor& executor) = 0;

  // Advances the bodies by `duration` seconds, while matter loads them. The loads are in order of id. It
  // fails as Advance does.
  virtual absl::Status Proceed(double duration, std::span<const BodyLoad> loads, Executor& executor) = 0;

  virtual void FinishStep() = 0;
};

}  // namespace orrery
