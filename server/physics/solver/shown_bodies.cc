#include "server/physics/solver/shown_bodies.h"

#include <algorithm>

namespace orrery {
namespace {

// In the first instant, bounded forces can do nothing. Constraints are told apart by a time just after it.
constexpr double kFirstShare = 1e-3;

Twist Combine(const std::array<Twist, 6>& columns, const Impulse& impulse) {
  Twist sum;
  for (int axis = 0; axis < 3; ++axis)
    sum = sum + impulse.linear[axis] * columns[axis] + impulse.angular[axis] * columns[3 + axis];
  return sum;
}

void SetVelocities(const Twist& twist, Collider& body) {
  std::tie(body.motion.velocity, body.motion.spin) = std::tie(twist.velocity, twist.spin);
}

void SetAccelerations(const Twist& twist, Collider& body) {
  std::tie(body.acceleration, body.spin_acceleration) = std::tie(twist.velocity, twist.spin);
}

ShownBodies* OwnerOf(std::span<const Collider> bodies) {
  YieldPoint(2 * bodies.size());
  const auto found = std::ranges::find_if(bodies, [](const Collider& body) { return body.among != nullptr; });
  return found != bodies.end() ? found->among : nullptr;
}

}  // namespace

// The bodies' own solver spreads an impulse over the coupling step, so they follow the view half a step late.
// To make up more than half of the distance in each would overshoot.
ShownBodies::ShownBodies(BodyIslands& islands, std::span<Collider> shown, std::span<const Impulse> others,
                         double usual_step)
    : islands_(islands), shown_(shown), others_(others), places_(shown.size()) {
  for (uint32_t i = 0; i < shown.size(); ++i) {
    YieldPoint(100);
    const Collider& body = islands.BodyAt(i);
    Collider& view = shown[i];
    const Pose pose = std::exchange(view.motion, body.motion).pose;
    view.received = {};
    view.kicked = 0;
    if (!body.is_dynamic()) continue;
    const Twist distance = ColliderMotion::Between(pose, body.motion.pose, 1).twist();
    if (Norm(distance.velocity) / body.reach + Norm(distance.spin) > 1e-9) {
      view.motion.pose = pose;
      places_[i].catching_up = 1 / (2 * std::max(islands.duration(), usual_step)) * distance;
      SetVelocities(body.motion.twist() + places_[i].catching_up, view);
    }
    SetAccelerations(body.is_held ? Twist() : UnheldAccelerations(i), view);
    view.among = this;
  }
}

ShownBodies::~ShownBodies() {
  for (Collider& view : shown_) view.among = nullptr;
}

// The joints that are left out of a crowd are taken to bear all loads but the solver's.
Twist ShownBodies::UnheldAccelerations(uint32_t body) const {
  if (islands_.IsInCrowd(body)) return {};
  const Collider& own = islands_.BodyAt(body);
  return own.accelerations() +
         (body < others_.size() ? own.FreeResponse(1 / islands_.duration() * others_[body]) : Twist());
}

double ShownBodies::TimeOf(const Collider& body) const {
  return std::max(body.kicked, kFirstShare * islands_.duration());
}

ShownBodies::Place& ShownBodies::Engage(Collider& body) {
  const auto index = static_cast<uint32_t>(&body - shown_.data());
  Place& place = places_[index];
  if (place.island != nullptr) return place;
  const BodyIslands::Island* const found = islands_.IslandOf(index);
  if (found == nullptr) {
    const Twist accelerations = UnheldAccelerations(index);
    SetVelocities(body.motion.twist() + body.kicked * (accelerations - body.accelerations()), body);
    SetAccelerations(accelerations, body);
    body.among = nullptr;
    return place;
  }

  std::vector<const Collider*> bodies;
  for (const uint32_t member : found->members) bodies.push_back(&islands_.BodyAt(member));
  Engaged& island = engaged_.emplace_back(
      Engaged{.members = found->members, .shown = 0, .linkage = {bodies, found->rows, TimeOf(body), 0}});
  for (uint32_t i = 0; i < bodies.size(); ++i) {
    const uint32_t member = found->members[i];
    island.momenta.push_back(bodies[i]->MomentumOf(bodies[i]->motion.twist()));
    island.forces.push_back(bodies[i]->MomentumOf(UnheldAccelerations(member)));
    if (member >= shown_.size()) continue;
    std::tie(places_[member].island, places_[member].member) = std::pair(&island, i);
    ++island.shown;
  }
  island.columns.resize(island.shown);
  Revise(island, 0, {});
  return place;
}

std::span<const std::array<Twist, 6>> ShownBodies::ColumnsOf(const Place& place) const {
  Engaged& island = *place.island;
  auto& columns = island.columns[place.member];
  if (!columns.empty()) return columns;
  columns.resize(island.shown);
  std::vector<Impulse> impulses(island.members.size());
  for (int column = 0; column < 6; ++column) {
    Impulse& unit = impulses[place.member] = {};
    (column < 3 ? unit.linear : unit.angular)[column % 3] = 1;
    const std::vector<Twist> changes = island.linkage.Respond(impulses);
    for (size_t i = 0; i < island.shown; ++i) columns[i][column] = changes[i];
  }
  return columns;
}

// Those that the members would have at a time of the coupling step, if they were free.
std::vector<Impulse> ShownBodies::Momenta(const Engaged& island, double time,
                                          std::span<const Impulse> coming) const {
  std::vector<Impulse> momenta = island.momenta;
  for (size_t i = 0; i < momenta.size(); ++i) {
    momenta[i] += time * island.forces[i];
    if (i < island.shown) momenta[i] += shown_[island.members[i]].received;
    if (i < island.shown && !coming.empty()) momenta[i] += coming[island.members[i]];
  }
  return momenta;
}

bool ShownBodies::Revise(Engaged& island, double ahead, std::span<const Impulse> coming) {
  Linkage& linkage = island.linkage;
  const double time = TimeOf(shown_[island.members[0]]) + ahead;
  const bool has_new_map = linkage.SetTime(time), has_changed = linkage.Revise(Momenta(island, time, coming));
  for (size_t i = 0; (has_new_map || has_changed) && i < island.shown; ++i) island.columns[i].clear();

  // Rigid constraints need no revision, and so are taken at the very time of the kicks.
  const std::vector<Twist> velocities =
      linkage.Velocities(Momenta(island, linkage.is_rigid() ? shown_[island.members[0]].kicked : time, {}));
  const std::vector<Twist> accelerations = linkage.Respond(island.forces);
  for (size_t i = 0; i < island.shown; ++i) {
    Collider& body = shown_[island.members[i]];
    const Twist twist = velocities[i] + places_[island.members[i]].catching_up;
    if (ahead == 0) SetVelocities(twist, body);
    SetAccelerations(ahead == 0 ? accelerations[i] : 1 / ahead * (twist - body.motion.twist()), body);
  }
  return has_changed;
}

void Collider::Engage() {
  if (among != nullptr) among->Engage(*this);
}

double Collider::InverseHeldMass(const Vec3& arm, const Vec3& direction) {
  Engage();
  if (among == nullptr) return InverseEffectiveMass(arm, direction);
  const ShownBodies::Place& place = among->Engage(*this);
  const Impulse unit = Impulse::At(arm, direction);
  return std::max(Dot(unit, Combine(among->ColumnsOf(place)[place.member], unit)), 0.0);
}

void Collider::PushAmongOthers(const Impulse& impulse) {
  if (IsZero(impulse)) return;
  const ShownBodies::Place& place = among->Engage(*this);
  if (among == nullptr) return Push(impulse);
  received += impulse;
  const auto columns = among->ColumnsOf(place);
  YieldPoint(20 * columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    Collider& body = among->shown_[place.island->members[i]];
    SetVelocities(body.motion.twist() + Combine(columns[i], impulse), body);
  }
}

bool Collider::ReviseIsland() {
  Engage();
  if (among == nullptr) return false;
  ShownBodies::Engaged& island = *among->Engage(*this).island;
  return !island.linkage.is_rigid() && among->Revise(island, 0, {});
}

bool ReviseConstraints(std::span<Collider> bodies, double ahead, std::span<const Impulse> coming) {
  ShownBodies* const owner = OwnerOf(bodies);
  bool has_changed = false;
  for (size_t i = 0; owner != nullptr && i < owner->engaged_.size(); ++i) {
    ShownBodies::Engaged& island = owner->engaged_[i];
    if (!island.linkage.is_rigid()) has_changed |= owner->Revise(island, ahead, coming);
  }
  return has_changed;
}

std::vector<Twist> Responses(std::span<const Collider> bodies, std::span<const Impulse> impulses) {
  std::vector<Twist> changes(bodies.size());
  YieldPoint(30 * bodies.size());
  for (size_t i = 0; i < bodies.size(); ++i) {
    if (bodies[i].is_dynamic() && !IsZero(impulses[i])) changes[i] = bodies[i].FreeResponse(impulses[i]);
  }
  const ShownBodies* const owner = OwnerOf(bodies);
  for (size_t index = 0; owner != nullptr && index < owner->engaged_.size(); ++index) {
    const ShownBodies::Engaged& island = owner->engaged_[index];
    std::vector<Impulse> own(island.members.size());
    for (size_t i = 0; i < island.shown; ++i) own[i] = impulses[island.members[i]];
    const std::vector<Twist> answers = island.linkage.Respond(own);
    for (size_t i = 0; i < island.shown; ++i) changes[island.members[i]] = answers[i];
  }
  return changes;
}

std::span<const uint32_t> IslandOf(std::span<const Collider> bodies, uint32_t body) {
  const ShownBodies::Engaged& island = *bodies[body].among->places_[body].island;
  return island.members.first(island.shown);
}

}  // namespace orrery
