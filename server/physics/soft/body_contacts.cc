#include "server/physics/soft/body_contacts.h"

#include <algorithm>

#include <set>

#include "server/physics/base/check.h"
#include "server/physics/geometry/surface_query.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/soft/contact.h"
#include "server/physics/soft/tuning.h"
#include "server/physics/solver/shown_bodies.h"

namespace orrery::soft {
namespace {

int32_t PlaceOf(std::span<const Collider> colliders, uint32_t id) {
  const auto found = std::ranges::lower_bound(colliders, id, {}, &Collider::id);
  return found != colliders.end() && found->id == id ? static_cast<int32_t>(found - colliders.begin()) : -1;
}

}  // namespace

void BodyContacts::Fasten() {
  for (const Object& object : model_.objects) {
    std::set<uint32_t> ids;
    for (const TieDef& def : object.def.ties) {
      YieldPoint(200);
      const uint32_t point = object.places[def.point];
      const Pose& pose = colliders_[PlaceOf(colliders_, def.body)].motion.pose;
      ties_.push_back({point, def.body, pose.Inverse() * (model_.origin + model_.Position(point)),
                       kTuning.max_tie_mass_ratio * object.mass});
      embedded_.emplace(point, def.body);
      ids.insert(def.body);
    }
    for (const uint32_t id : ids) {
      const Collider& body = colliders_[PlaceOf(colliders_, id)];
      const SurfaceQuery skin(body.solid, object.size);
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
void BodyContacts::SetColliders(std::span<Collider> colliders) {
  ORRERY_DCHECK(std::ranges::is_sorted(colliders, {}, &Collider::id));
  colliders_ = colliders;
  axes_.clear();
  YieldPoint(20 * colliders.size());
  for (const Collider& body : colliders) axes_.push_back(body.motion.pose.rotation.Matrix());
  if (!std::exchange(has_met_, true)) Fasten();
  std::vector<int> counts(ties_.empty() ? 0 : colliders.size());
  for (Tie& tie : ties_) {
    YieldPoint(30);
    tie.body = model_.InverseMass(tie.point) > 0 ? PlaceOf(colliders, tie.id) : -1;
    if (tie.body >= 0) ++counts[tie.body];
  }

  for (Tie& tie : ties_) {
    YieldPoint(30);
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
    if (model_.InverseMass(tie.point) > 0)
      model_.place[tie.point].w = static_cast<float>(1 / (model_.rest[tie.point].w + tie.mass));
  }
}

void BodyContacts::Clear() {
  if (contacts_.empty()) return;
  forces_.clear();
  for (const Contact& contact : contacts_) {
    YieldPoint(20);
    MakeRoom(forces_);
    if (contact.push > 0) forces_.push_back({contact.key, contact.push, contact.grip});
  }
  std::ranges::sort(forces_, Yielding(), &Force::key);
  contacts_.clear();
}

void BodyContacts::RecallForces() {
  for (Contact& contact : contacts_) {
    YieldPoint(50);
    const auto found = std::ranges::lower_bound(forces_, contact.key, {}, &Force::key);
    if (found == forces_.end() || found->key != contact.key) continue;
    contact.push = found->push;
    contact.grip = found->grip;
  }
  forces_.clear();
}

void BodyContacts::Start(double h) {
  for (size_t i = 0; i < colliders_.size(); ++i) {
    YieldPoint(30);
    if (!colliders_[i].is_steered && !colliders_[i].motion.IsMoving()) continue;
    colliders_[i].Kick(h);
    axes_[i] = colliders_[i].motion.pose.rotation.Matrix();
  }
  YieldPoint(5 * ties_.size());
  for (const Tie& tie : ties_) {
    if (tie.body >= 0) colliders_[tie.body].Engage();
  }
  ReviseConstraints(colliders_);
}

void BodyContacts::PredictPositions(const Patch& patch, double h) {
  auto tie =
      std::partition_point(ties_.begin(), ties_.end(), [&](const Tie& t) { return t.point < patch.begin; });
  for (; tie != ties_.end() && tie->point < patch.end; ++tie) {
    if (tie->body < 0) continue;
    const Vec3 move = model_.Move(tie->point), from = model_.origin + model_.Position(tie->point) - move;
    const ColliderMotion& motion = colliders_[tie->body].motion;
    // A shorter substep makes the tie stiffer. Its force must not jump with that, or it would gain energy.
    if (const double last = std::exchange(tie->last_substep, h); h < last)
      tie->slack += (1 - h * h / (last * last)) * (motion.pose * tie->anchor - from - tie->slack);
    tie->slack =
        std::max(1 - h * kTuning.body_depenetration_speed / (Norm(tie->slack) + 1e-300), 0.0) * tie->slack;
    const Vec3 wanted = motion.After(h).pose * tie->anchor - from - tie->slack;
    owed_[tie - ties_.begin()] =
        std::exchange(tie->has_moved, 1) != 0 ? model_.velocity[tie->point].xyz() - tie->velocity : Vec3();
    tie->velocity = wanted / h;
    model_.Nudge(tie->point, tie->mass * model_.InverseMass(tie->point) * (wanted - move));
  }
}

double BodyContacts::Gap(const Contact& contact) const {
  Vec3 position = model_.origin;
  for (int i = 0; i < 3; ++i) position += contact.shares[i] * model_.Position(contact.key.points[i]);
  return Dot(contact.normal, BodyOf(contact).motion.pose.Inverse() * position) - contact.offset;
}

void BodyContacts::Note(const Collider& body, uint32_t point, double impulse) {
  if (impulse == 0) return;
  model_.was_touched[model_.patch_of[point]] = 1;
  if (body.is_dynamic()) loads_[model_.patches[model_.patch_of[point]].object].impulse += impulse;
}

BodyContacts::Spot BodyContacts::SpotOf(const Contact& contact) const {
  Spot spot{model_.origin - BodyOf(contact).motion.pose.position};
  for (int i = 0; i < 3; ++i) {
    const double share = contact.shares[i];
    if (share == 0) continue;
    spot.move += share * model_.Move(contact.key.points[i]);
    spot.arm += share * model_.Position(contact.key.points[i]);
    spot.weight += share * share * model_.InverseMass(contact.key.points[i]);
  }
  spot.arm -= spot.move;
  return spot;
}

void BodyContacts::Apply(const Contact& contact, const Vec3& arm, const Vec3& force, double h) {
  for (int i = 0; i < 3; ++i) {
    if (contact.shares[i] > 0)
      model_.Nudge(contact.key.points[i],
                   h * h * contact.shares[i] * model_.InverseMass(contact.key.points[i]) * force);
  }
  BodyOf(contact).Push(Impulse::At(arm, -h * force));
}

// How far along the normal the point has to go, to end the substep on the surface or on its way out.
double BodyContacts::DepthOf(const Contact& contact, const Spot& spot, double h) const {
  const Collider& body = BodyOf(contact);
  const Vec3 normal = NormalOf(contact);
  const double recovery = body.is_dynamic() ? kTuning.body_depenetration_speed : kTuning.depenetration_speed;
  return std::min(contact.offset - Dot(normal, spot.arm), contact.is_pinched ? 0 : h * recovery) -
         Dot(normal, spot.move - h * (body.motion.velocity + Cross(body.motion.spin, spot.arm)));
}

// Returns the size of the change of its force.
double BodyContacts::Solve(Contact& contact, double h) {
  const Collider& body = BodyOf(contact);
  const Spot spot = SpotOf(contact);
  const auto& [arm, own_move, weight] = spot;
  const Vec3 normal = NormalOf(contact),
             move = own_move - h * (body.motion.velocity + Cross(body.motion.spin, arm));
  const double along = Dot(normal, move), depth = DepthOf(contact, spot, h);
  if ((depth <= 0 && contact.push == 0) || (weight == 0 && !body.is_dynamic())) return 0;

  const double push =
      std::max(contact.push + depth / (h * h * (weight + body.InverseEffectiveMass(arm, normal))), 0.0);
  Vec3 grip = contact.grip - Dot(contact.grip, normal) * normal;
  if (const Vec3 slip = move - along * normal; Square(slip) > 0)
    grip -= 1 / (h * h * (weight + body.InverseEffectiveMass(arm, Unit(slip)))) * slip;
  if (const double most = contact.friction * push; Square(grip) > most * most)
    grip = most / Norm(grip) * grip;

  const Vec3 change =
      (push - std::exchange(contact.push, push)) * normal + grip - std::exchange(contact.grip, grip);
  Apply(contact, arm, change, h);
  return Norm(change);
}

// A rope is so stiff that it would feel each step from one plane to the next.
void BodyContacts::FollowSurface(Contact& contact) const {
  YieldPoint(200);
  const Collider& body = BodyOf(contact);
  const Pose frame = body.solid->PieceAt(contact.key.piece).pose;
  const Vec3 own = body.motion.pose.rotation.Inverse() * SpotOf(contact).arm,
             in_piece = frame.Inverse() * own;
  contact.normal = frame.rotation * body.solid->Normal(contact.key.piece, in_piece);
  contact.offset =
      Dot(contact.normal, own) - body.solid->Distance(contact.key.piece, in_piece) + contact.skin;
}

void BodyContacts::WarmStart(double h) {
  for (Contact& contact : contacts_) {
    YieldPoint(50);
    BodyOf(contact).Engage();
    if (contact.body != kWall && IsOfRope(contact)) FollowSurface(contact);
    if (contact.push == 0) continue;
    // What friction undoes of a rope's move stays in its links, so those remember it.
    if (IsOfRope(contact)) contact.grip = {};
    if (!BodyOf(contact).is_dynamic()) contact.push *= 1 - kTuning.pinch_relaxation;
    Apply(contact, SpotOf(contact).arm, contact.push * NormalOf(contact) + contact.grip, h);
  }
  for (const Contact& contact : contacts_) {
    YieldPoint(10);
    const uint32_t point = contact.key.points[0];
    if (contact.push == 0 || contact.shares.x != 1 || BodyOf(contact).is_dynamic() || !IsOfRope(contact))
      continue;
    rests_.resize(model_.place.size());
    rests_[point] = ToFloat4(NormalOf(contact), DepthOf(contact, SpotOf(contact), h));
  }
}

// A light body that many points press is moved by each of them, so they start from their last forces, and are
// solved to and fro until they agree.
void BodyContacts::SolveContacts(double h) {
  ReviseConstraints(colliders_);
  bool is_needed = false;
  for (int pass = 0; pass == 0 || (is_needed && pass < kTuning.max_body_iterations); ++pass) {
    double change = 0, total = 0, count = 0;
    for (size_t i = 0; i < contacts_.size(); ++i) {
      YieldPoint(100);
      Contact& contact = contacts_[pass % 2 == 0 ? i : contacts_.size() - 1 - i];
      const double inverse_mass = BodyOf(contact).inverse_mass;
      if (pass > 0 && contact.push == 0) continue;
      change += inverse_mass * Solve(contact, h);
      total += contact.push * model_.InverseMass(contact.key.points[0]);
      count += contact.push > 0 ? 1 : 0;
    }
    // How far the changes have moved the bodies, against how far a contact moves its point.
    is_needed = change * count > kTuning.body_tolerance * total;
    // The last pass must be free to take back what was too much for a constraint.
    if (pass + 1 < kTuning.max_body_iterations) is_needed |= ReviseConstraints(colliders_);
  }
  for (const Contact& contact : contacts_) {
    YieldPoint(20);
    Note(BodyOf(contact), contact.key.points[0], h * contact.push);
    if (!rests_.empty()) rests_[contact.key.points[0]] = {};
  }
}

void BodyContacts::Finish(double h) {
  for (size_t i = 0; i < ties_.size(); ++i) {
    YieldPoint(100);
    Tie& tie = ties_[i];
    if (tie.body < 0) continue;
    Collider& body = colliders_[tie.body];
    const Vec3 velocity = model_.Move(tie.point) / h;
    const Vec3 impulse = tie.mass * (velocity - std::exchange(tie.velocity, velocity) + owed_[i]);
    body.Push(Impulse::At(body.motion.pose.rotation * tie.anchor, impulse));
    Note(body, tie.point, Norm(impulse));
  }
  SolveContacts(h);
  for (Collider& body : colliders_) {
    YieldPoint(50);
    body.Drift(h);
  }
}

std::vector<Load> BodyContacts::TakeLoads() {
  std::set<std::pair<uint32_t, uint32_t>> seen;
  const auto add = [&](uint32_t point, uint32_t index) {
    if (index == kWall) return;
    const Collider& body = colliders_[index];
    const uint32_t object = model_.patches[model_.patch_of[point]].object;
    if (body.is_dynamic() && seen.emplace(object, index).second)
      loads_[object].weight += std::min(Norm(body.acceleration), Norm(model_.gravity)) / body.inverse_mass;
  };
  for (const Contact& contact : contacts_) {
    YieldPoint(20);
    add(contact.key.points[0], contact.body);
  }
  for (const Tie& tie : ties_) {
    if (tie.body >= 0) add(tie.point, tie.body);
  }
  return std::exchange(loads_, std::vector<Load>(loads_.size()));
}

void BodyContacts::VisitCaches(Archive& archive) {
  archive.List("contact_forces", kCache, forces_, size_t{1} << 32U);
  archive.RequireEach(forces_, "~contact_forces",
                      [](const Force& force) { return AreSane(force.push, force.grip) && force.push > 0; });
  archive.Rows(
      "ties", kCache, ties_.size(), [&](size_t i) { return ties_[i]; },
      [&](size_t i, const Tie& in) {
        Tie& own = ties_[i];
        archive.Require(in.point == own.point && AreSane(in.mass, in.velocity, in.slack, in.last_substep) &&
                            in.body < std::ssize(colliders_),
                        "~ties");
        std::tie(own.mass, own.velocity, own.slack, own.last_substep, own.body, own.has_moved) =
            std::tie(in.mass, in.velocity, in.slack, in.last_substep, in.body, in.has_moved);
      });
}

size_t BodyContacts::Contacts(uint32_t object) const {
  YieldPoint(10 * contacts_.size());
  return std::count_if(contacts_.begin(), contacts_.end(), [&](const Contact& contact) {
    return contact.shares.x == 1 && model_.patches[model_.patch_of[contact.key.points[0]]].object == object &&
           Gap(contact) < 1e-3 * model_.objects[object].size;
  });
}

}  // namespace orrery::soft
