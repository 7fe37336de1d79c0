#include "server/physics/rigid/contact_forces.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/model.h"

namespace orrery::rigid {

// A contact that sleeps goes on with its last force.
void ContactForces::Add(const Model& model, size_t index, std::vector<Vec3>& impulses) const {
  const Pair& pair = model.pairs[index];
  YieldPoint(2 + 10 * pair.points);
  if (pair.points == 0 || pending_time_ == 0) return;
  const Contact& contact = model.contacts[index];
  const bool sleeps =
      (model.bodies[pair.body_a].sleeping_island & model.bodies[pair.body_b].sleeping_island) != kNone;
  const Float4& loads = sleeps ? contact.forces : contact.impulses;
  const Vec3 total = (double{loads.x} + loads.y + loads.z + loads.w) * contact.normal.xyz() +
                     (sleeps ? contact.grip : contact.grip_impulse).xyz();
  const Vec3 impulse = sleeps ? pending_time_ * total : total;
  if (impulses.size() < model.bodies.size()) Resize(impulses, model.bodies.size());
  impulses[pair.body_a] -= impulse;
  impulses[pair.body_b] += impulse;
}

void ContactForces::Keep(const Model& model, size_t pair) { Add(model, pair, impulses_); }

void ContactForces::Advance(const Model& model, double h) {
  for (size_t pair = 0; pair < model.pairs.size() && pending_time_ > 0; ++pair) Keep(model, pair);
  pending_time_ = h;
  time_ += h;
}

std::vector<Vec3> ContactForces::Read(const Model& model) const {
  std::vector<Vec3> forces = CopyOf(impulses_);
  Resize(forces, model.bodies.size());
  for (size_t pair = 0; pair < model.pairs.size(); ++pair) Add(model, pair, forces);
  YieldPoint(3 * forces.size());
  for (Vec3& force : forces) force = time_ > 0 ? force / time_ : force;
  return forces;
}

void ContactForces::Set(std::vector<Vec3> forces) {
  impulses_ = std::move(forces);
  pending_time_ = time_ = 0;
}

}  // namespace orrery::rigid
