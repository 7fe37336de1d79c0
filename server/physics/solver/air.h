// A fluid that fills the domain, as other matter meets it.
#pragma once

#include <span>

#include "server/physics/solver/grains.h"

namespace orrery {

// A place at which matter drags the fluid towards its own velocity. In a coupling step, that is like an
// inelastic hit by a mass, which may differ along one direction and across it.
struct Anchor {
  Vec3 position, velocity;
  Vec3 direction;  // A unit vector, or 0.
  double mass_along = 0, mass_across = 0;
  Vec3 force;  // This acts on the fluid as well, throughout the step.

  Vec3 impulse;  // What the fluid has had in all. The fluid fills it in.
};

class Air {
 public:
  virtual ~Air() = default;

  virtual Fluid fluid() const = 0;
  virtual Aabb box() const = 0;
  virtual Vec3 cell() const = 0;

  // Any number of threads may call it.
  virtual Vec3 VelocityAt(const Vec3& point) const = 0;

  // For the next coupling step. They must lie in the box.
  virtual void SetAnchors(std::span<Anchor> anchors) = 0;
};

}  // namespace orrery
