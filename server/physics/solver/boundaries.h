// The boundary role: how bodies answer the impulses of matter, among their joints and contacts.
//
// Matter that solves for its own impulses I on the bodies needs their mean velocities v over the substep:
//
//   (M + K + C^T D C) v = M v0 + (h / 2) f + I + C^T D s.
//
// M is their mass, f the other forces on them, and K a drag that the matter may add. C has a row for each
// constraint that holds, with its target speed s and its damping D, which is all but infinite for a rigid
// one. So a body that rests or hangs on a joint yields only in the ways that it really can. Constraints whose
// force would leave its bounds give way, which an active set method finds.
//
// The bodies' own solver then moves them. Matter leaps from the middle of one substep to that of the next,
// and bodies are known at the ends. So a body gets the matter's force all through the substep, and at its
// start the difference from what the last substep assumed. That is the velocity Verlet scheme.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "server/physics/solver/boundary_solver.h"

namespace orrery {

// The impulse that opposes each unit of a body's velocity and angular velocity. It is symmetric.
using Drag = std::array<Impulse, 6>;

inline Impulse Opposing(const Drag& drag, const Twist& twist) {
  Impulse sum;
  for (int axis = 0; axis < 3; ++axis) {
    sum += -twist.velocity[axis] * drag[axis];
    sum += -twist.spin[axis] * drag[3 + axis];
  }
  return sum;
}

class Boundaries {
 public:
  // `solver` may be null if there are no bodies.
  explicit Boundaries(const BoundarySolver* solver = nullptr);
  ~Boundaries();

  // These are for the owner. It gives the bodies as they are at the start of a coupling step, and for each
  // its lead: the impulse that it has had ahead of the matter's time. Both must stay at their addresses.
  void SetBodies(std::span<Collider> bodies, std::span<Impulse> leads);
  // What the matter has done since then to each of them, and then to hidden ones.
  std::span<const BodyLoad> loads() const { return loads_; }

  // Whether any body may move. Then a coupling step is one substep of the matter.
  bool can_move() const { return can_move_; }

  // Starts a substep of h seconds, in which matter may push the bodies that are marked.
  void Touch(std::span<const uint8_t> is_touched, double h);

  // Whether a body is dynamic, and has no joint and no contact in this substep.
  bool IsLoose(uint32_t body) const { return body < is_loose_.size() && is_loose_[body] != 0; }

  // Gives touched bodies the inertia of matter that moves with them, until Unload takes its reaction from the
  // impulses.
  void Carry(std::vector<std::pair<uint32_t, Drag>> inertias);
  void Unload(std::span<Impulse> impulses);

  // Replaces the other drags of touched bodies.
  void SetDrags(std::span<const std::pair<uint32_t, Drag>> drags);

  // The next four take an impulse for each body. This gives their mean velocities over the substep.
  void FindVelocities(std::span<const Impulse> impulses, std::span<Twist> velocities) const;

  // Gives the part of those that is linear in the impulses. That map is symmetric and positive semidefinite.
  void Respond(std::span<const Impulse> impulses, std::span<Twist> changes) const;

  // Finds anew which constraints hold. Returns the most that this changes the speed of any surface, m/s.
  double Revise(std::span<const Impulse> impulses);

  // Ends the substep. The impulses are those of `kick` seconds, up to the middle of it. There must be no
  // drags.
  void Take(std::span<const Impulse> impulses, double kick, double gravity);

  // Gives a body an impulse after it has moved. It arrives at the start of the next substep.
  void PushLater(uint32_t body, const Impulse& impulse) { leads_[body] += -1 * impulse; }

 private:
  class Linked;

  // Hidden bodies count here.
  uint32_t count() const { return static_cast<uint32_t>(bodies_.size() + constraints_.hidden.size()); }
  const Collider& BodyAt(uint32_t body) const {
    return body < bodies_.size() ? bodies_[body] : constraints_.hidden[body - bodies_.size()];
  }

  const BoundarySolver* solver_;
  std::span<Collider> bodies_;
  std::span<Impulse> leads_;
  std::vector<BodyLoad> loads_;
  bool can_move_ = false;
  double h_ = 0;
  std::vector<uint32_t> touched_;
  std::vector<uint8_t> is_loose_;
  std::vector<std::pair<uint32_t, Drag>> carried_;
  std::vector<uint32_t> free_;      // The touched bodies that nothing holds.
  std::vector<Twist> unpushed_;     // The velocities with no impulse from the matter.
  std::unique_ptr<Linked> linked_;  // The other touched bodies, with all that they are held to.

  Constraints constraints_;
};

}  // namespace orrery
