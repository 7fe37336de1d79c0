#include "server/physics/soft/partners.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "server/physics/core/skin.h"
#include "server/physics/soft/contact.h"

namespace orrery::soft {
namespace {

// A tied point weighs at most so many times its object, or floats would lose what moves it.
constexpr double kHeaviestTie = 1000;

int32_t PlaceOf(std::span<const Collider> colliders, uint32_t id) {
  const auto found = std::ranges::lower_bound(colliders, id, {}, &Collider::id);
  return found != colliders.end() && found->id == id ? static_cast<int32_t>(found - colliders.begin()) : -1;
}

}  // namespace

void Partners::Fasten() {
  for (const Object& object : model_.objects) {
    const double mass = std::accumulate(object.figure.masses.begin(), object.figure.masses.end(), 0.0);
    std::set<uint32_t> ids;
    for (const TieDef& def : object.def.ties) {
      const uint32_t point = object.places[def.point];
      const Pose& pose = colliders_[PlaceOf(colliders_, def.body)].motion.pose;
      ties_.push_back(
          {point, def.body, pose.Inverse() * (model_.origin + model_.Position(point)), kHeaviestTie * mass});
      embedded_.emplace(point, def.body);
      ids.insert(def.body);
    }
    for (const uint32_t id : ids) {
      const Collider& body = colliders_[PlaceOf(colliders_, id)];
      const Skin skin(body.solid, object.size);
      for (const uint32_t point : object.places) {
        if (skin.Clearance(body.motion.pose.Inverse() * (model_.origin + model_.Position(point)),
                           object.size) < -object.def.radius / 2)
          embedded_.emplace(point, id);
      }
    }
  }
  std::sort(ties_.begin(), ties_.end(), [](const Tie& a, const Tie& b) { return a.point < b.point; });
  owed_.resize(ties_.size());
}

// A body's ties pull at once, so they share a bound on the mass that it has there in any direction.
void Partners::Meet(std::span<Collider> colliders) {
  colliders_ = colliders;
  if (!std::exchange(has_met_, true)) Fasten();
  std::vector<int> counts(ties_.empty() ? 0 : colliders.size());
  for (Tie& tie : ties_) {
    tie.body = model_.Weight(tie.point) > 0 ? PlaceOf(colliders, tie.id) : -1;
    if (tie.body >= 0) ++counts[tie.body];
  }

  for (Tie& tie : ties_) {
    if (tie.body < 0) {
      tie.mass = 0;
      tie.has_moved = 0;
    } else {
      const Collider& body = colliders[tie.body];
      const Vec3& arm = tie.anchor;
      const double give =
          body.inverse_mass + Dot(body.inverse_inertia, Square(arm) * Vec3{1, 1, 1} - Times(arm, arm));
      tie.mass = 1 / std::max(counts[tie.body] * give, 1 / tie.most);
    }
    if (model_.Weight(tie.point) > 0)
      model_.place[tie.point].w = static_cast<float>(1 / (model_.rest[tie.point].w + tie.mass));
  }
}

void Partners::Start(double h) {
  axes_.resize(colliders_.size());
  for (size_t i = 0; i < colliders_.size(); ++i) {
    if (!colliders_[i].is_steered) continue;
    colliders_[i].Kick(h);
    axes_[i] = colliders_[i].motion.pose.rotation.Matrix();
  }
}

void Partners::Launch(const Patch& patch, double h) {
  auto tie =
      std::partition_point(ties_.begin(), ties_.end(), [&](const Tie& t) { return t.point < patch.begin; });
  for (; tie != ties_.end() && tie->point < patch.end; ++tie) {
    if (tie->body < 0) continue;
    const Vec3 move = model_.Move(tie->point), from = model_.origin + model_.Position(tie->point) - move;
    const Vec3 wanted = colliders_[tie->body].motion.After(h).pose * tie->anchor - from;
    owed_[tie - ties_.begin()] =
        std::exchange(tie->has_moved, 1) != 0 ? model_.velocity[tie->point].xyz() - tie->velocity : Vec3();
    tie->velocity = wanted / h;
    model_.Nudge(tie->point, tie->mass * model_.Weight(tie->point) * (wanted - move));
  }
}

double Partners::Gap(const Contact& contact) const {
  Vec3 position = model_.origin;
  for (int i = 0; i < 3; ++i) position += contact.shares[i] * model_.Position(contact.points[i]);
  return Dot(contact.normal, colliders_[contact.body].motion.pose.Inverse() * position) - contact.offset;
}

void Partners::Push(Collider& body, uint32_t point, const Vec3& arm, const Vec3& impulse) {
  body.Push(Impulse::At(arm, impulse));
  model_.was_touched[model_.patch_of[point]] = 1;
  if (body.is_dynamic()) loads_[model_.patches[model_.patch_of[point]].object].impulse += Norm(impulse);
}

void Partners::Solve(const Contact& contact, double h) {
  Collider& body = colliders_[contact.body];
  Vec3 arm = model_.origin - body.motion.pose.position, move;
  double weight = 0;
  for (int i = 0; i < 3; ++i) {
    const double share = contact.shares[i];
    if (share == 0) continue;
    move += share * model_.Move(contact.points[i]);
    arm += share * model_.Position(contact.points[i]);
    weight += share * share * model_.Weight(contact.points[i]);
  }
  arm -= move;
  move -= h * (body.motion.velocity + Cross(body.motion.spin, arm));

  const Vec3 normal = axes_[contact.body] * contact.normal;
  const double along = Dot(normal, move),
               depth = std::min(contact.offset - Dot(normal, arm), h * kRecoverySpeed) - along;
  if (depth <= 0 || (weight == 0 && !body.is_dynamic())) return;

  // In mass times distance.
  const double push = depth / (weight + body.Give(arm, normal));
  Vec3 change = push * normal;
  if (const Vec3 slip = move - along * normal; Square(slip) > 0) {
    const double length = Norm(slip);
    const Vec3 way = 1 / length * slip;
    change -= std::min(length / (weight + body.Give(arm, way)), contact.friction * push) * way;
  }
  for (int i = 0; i < 3; ++i) {
    if (contact.shares[i] > 0)
      model_.Nudge(contact.points[i], contact.shares[i] * model_.Weight(contact.points[i]) * change);
  }
  Push(body, contact.points[0], arm, -1 / h * change);
}

void Partners::Finish(double h) {
  for (size_t i = 0; i < ties_.size(); ++i) {
    Tie& tie = ties_[i];
    if (tie.body < 0) continue;
    Collider& body = colliders_[tie.body];
    const Vec3 velocity = model_.Move(tie.point) / h;
    Push(body, tie.point, body.motion.pose.rotation * tie.anchor,
         tie.mass * (velocity - std::exchange(tie.velocity, velocity) + owed_[i]));
  }
  for (const Contact& contact : contacts_) Solve(contact, h);
  for (Collider& body : colliders_) body.Drift(h);
}

std::vector<Load> Partners::TakeLoads() {
  std::set<std::pair<uint32_t, uint32_t>> seen;
  const auto add = [&](uint32_t point, uint32_t index) {
    const Collider& body = colliders_[index];
    const uint32_t object = model_.patches[model_.patch_of[point]].object;
    if (body.is_dynamic() && seen.emplace(object, index).second)
      loads_[object].weight += std::min(Norm(body.acceleration), Norm(model_.gravity)) / body.inverse_mass;
  };
  for (const Contact& contact : contacts_) add(contact.points[0], contact.body);
  for (const Tie& tie : ties_) {
    if (tie.body >= 0) add(tie.point, tie.body);
  }
  return std::exchange(loads_, std::vector<Load>(loads_.size()));
}

size_t Partners::Contacts(uint32_t object) const {
  return std::count_if(contacts_.begin(), contacts_.end(), [&](const Contact& contact) {
    return contact.shares.x == 1 && model_.patches[model_.patch_of[contact.points[0]]].object == object &&
           Gap(contact) < 1e-3 * model_.objects[object].size;
  });
}

}  // namespace orrery::soft
