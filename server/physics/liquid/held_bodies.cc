// The part of BodyContacts that deals with bodies which joints or contacts hold.
#include <algorithm>

#include "server/physics/liquid/body_contacts.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/solver/shown_bodies.h"

namespace orrery::liquid {

void BodyContacts::WeighHeldBodies() {
  for (size_t index = 0; index < busy_.size() && !held_.empty(); ++index) {
    for (Contact& contact : chunks_[busy_[index]].contacts) {
      YieldPoint(50);
      Collider& body = collider_set_.colliders()[contact.body];
      if (body.among == nullptr) continue;
      const Vec3 arm = spacing_ * Cross(contact.normal, contact.lever.xyz());
      contact.lever.w = static_cast<float>(unit_mass_ * body.InverseHeldMass(arm, contact.normal));
    }
  }
}

void BodyContacts::GivePushes() {
  const std::vector<Impulse> pushes = Pushes();
  for (size_t body = 0; body < pushes.size(); ++body) {
    YieldPoint(50);
    Impulse more = pushes[body];
    more += -1 * std::exchange(movers_[body].given, pushes[body]);
    collider_set_.colliders()[body].Push(InSiUnits(more));
  }
  FollowColliders(dynamic_);
}

// A body whose constraints give way under the last pushes would fly off. So the share of them is taken back
// that keeps it with the particles which pushed it. Returns whether anything has given way or taken hold.
bool BodyContacts::Revise(const Particles& particles, Float4* positions, Float4* velocities) {
  if (held_.empty()) return false;
  const std::span<Collider> colliders = collider_set_.colliders();
  GivePushes();
  const std::vector<ColliderMotion> expected = MotionsOf(colliders);
  const bool has_changed = ReviseConstraints(colliders);
  const auto for_pushed = [&](const auto& visit) {
    for (const uint32_t index : busy_) {
      YieldPoint(10 * chunks_[index].contacts.size());
      for (Contact& contact : chunks_[index].contacts) {
        if (contact.pushed != 0 && colliders[contact.body].among != nullptr) visit(chunks_[index], contact);
      }
    }
  };

  // A body's own pushes, and the work that they would do on the particles and on the bodies.
  std::vector<Impulse> pushes(colliders.size());
  std::vector<double> shares(colliders.size());
  if (has_changed) {
    for_pushed([&](Chunk& /*chunk*/, const Contact& contact) {
      pushes[contact.body] += InSiUnits(contact.pushed * Impulse{contact.normal, contact.lever.xyz()});
      shares[contact.body] +=
          unit_mass_ * math::Squared(contact.pushed * spacing_ / h_) * particles.position[contact.particle].w;
    });
    const std::vector<Twist> answers = Responses(colliders, pushes);
    for (const uint32_t body : held_) {
      const double flight = Dot(pushes[body], colliders[body].motion.twist() - expected[body].twist()),
                   work = shares[body] + Dot(pushes[body], answers[body]);
      shares[body] = work > 0 ? std::clamp(flight / work, 0.0, 1.0) : 0;
    }
  }
  for_pushed([&](Chunk& chunk, Contact& contact) {
    const double back = -shares[contact.body] * std::exchange(contact.pushed, 0.0f);
    if (back == 0) return;
    Float4& position = positions[contact.particle];
    const Vec3 move = back * position.w * contact.normal;
    position = Inside(position.xyz() + move, position.w);
    chunk.pushes[contact.sum].second += back * Impulse{contact.normal, contact.lever.xyz()};
    if (velocities == nullptr) return;
    Float4& velocity = velocities[contact.particle];
    velocity = ToFloat4(velocity.xyz() + move / h_, velocity.w);
  });
  if (has_changed) {
    GivePushes();
    ReviseConstraints(colliders);
    WeighHeldBodies();
  }
  FollowColliders(held_);
  return has_changed;
}

}  // namespace orrery::liquid
