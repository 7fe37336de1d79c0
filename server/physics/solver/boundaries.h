// The bodies as a particle-grid liquid meets them: it solves for its pressure and for their mean velocities
// over a substep at once. They answer among their joints and contacts, as a Linkage.
//
// The bodies' own solver then moves them. Matter leaps from the middle of one substep to that of the next,
// and bodies are known at the ends. So a body gets the matter's force all through the substep, and at its
// start the difference from what the last substep assumed. That is the velocity Verlet scheme.
#pragma once

#include <optional>
#include <span>

#include "server/physics/solver/linkage.h"

namespace orrery {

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
  explicit Boundaries(const BoundarySolver* solver = nullptr) : solver_(solver) {}

  // These are for the owner. It gives the bodies as they are at the start of a coupling step, and for each
  // its lead: the impulse that it has had ahead of the matter's time. Both must stay at their addresses.
  void SetBodies(std::span<Collider> bodies, std::span<Impulse> leads);
  // What the matter has done since then to each of them, and then to hidden ones.
  std::span<const BodyLoad> loads() const { return loads_; }
  // Forces that it should add to the bodies' accelerations for the next coupling step, but not give to them.
  std::span<const Impulse> expected() const { return expected_; }

  // Whether any body may move. Then a coupling step is one substep of the matter.
  bool can_move() const { return can_move_; }

  // Starts a substep of h seconds, in which matter may push the bodies that are marked.
  void Touch(std::span<const uint8_t> is_touched, double h);

  // Whether a body is dynamic, and has no joint and no contact in this substep.
  bool IsLoose(uint32_t body) const { return body < is_loose_.size() && is_loose_[body] != 0; }

  // Whether it slides on another. Its friction is then foreseen only roughly.
  bool Slides(uint32_t body) const { return body < slides_.size() && slides_[body] != 0; }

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

  // Gives the bodies impulses after they have moved. Those arrive at the start of the next substep.
  void PushLater(std::span<const Impulse> impulses);

 private:
  // Hidden bodies count here.
  uint32_t count() const { return static_cast<uint32_t>(bodies_.size() + constraints_.hidden.size()); }
  const Collider& BodyAt(uint32_t body) const {
    return body < bodies_.size() ? bodies_[body] : constraints_.hidden[body - bodies_.size()];
  }

  void Link(std::vector<uint32_t> members);
  // These convert between lists of all bodies and lists of the members. A hidden body may be left out of the
  // first.
  std::vector<Impulse> Gather(std::span<const Impulse> impulses) const;
  void Scatter(std::span<const Twist> own, std::span<Twist> twists) const;
  // What the members would have in the middle of the substep, if they were free and got these impulses.
  std::vector<Impulse> Momenta(std::span<const Impulse> impulses) const;
  std::vector<Twist> AccelerationsUnder(std::span<const Impulse> impulses, double kick) const;

  const BoundarySolver* solver_;
  std::span<Collider> bodies_;
  std::span<Impulse> leads_;
  std::vector<BodyLoad> loads_;
  std::vector<Impulse> expected_;
  bool can_move_ = false;
  double h_ = 0;
  std::vector<uint32_t> touched_;
  std::vector<uint8_t> is_loose_, slides_;
  std::vector<std::pair<uint32_t, Drag>> carried_;
  std::vector<uint32_t> free_;     // The touched bodies that nothing holds.
  std::vector<Twist> unpushed_;    // The velocities with no impulse from the matter.
  std::vector<uint32_t> members_;  // The other touched bodies, with all that they are held to, in order.
  std::optional<Linkage> linked_;  // Theirs.

  Constraints constraints_;
};

}  // namespace orrery
