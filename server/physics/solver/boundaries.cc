#include "server/physics/solver/boundaries.h"

#include <algorithm>

#include "server/physics/solver/body_islands.h"

namespace orrery {
namespace {

constexpr uint32_t kNoBody = Constraint::kWorld;

// The fastest that a twist moves any point of a body.
double SurfaceSpeed(const Collider& body, const Twist& twist) {
  return Norm(twist.velocity) + body.reach * Norm(twist.spin);
}

// The momentum that a body would have in the middle of the substep, if it were free and matter did nothing.
Impulse UnpushedMomentum(const Collider& body, const Impulse& lead, double h) {
  Impulse momentum = body.MomentumOf(body.motion.twist() + h / 2 * body.accelerations());
  return momentum += -1 * lead;
}

}  // namespace

void Boundaries::Link(std::vector<uint32_t> members) {
  members_ = std::move(members);
  linked_.reset();
  if (members_.empty()) return;
  std::vector<uint32_t> places(count(), kNoBody);
  std::vector<const Collider*> bodies;
  for (const uint32_t body : members_) {
    places[body] = static_cast<uint32_t>(bodies.size());
    bodies.push_back(&BodyAt(body));
  }
  MeteredVector<Constraint> rows;
  for (const Constraint& row : constraints_.rows) {
    YieldPoint(50);
    if (places[row.body()] != kNoBody) rows.push_back(row.Renumbered(places));
  }
  linked_.emplace(std::move(bodies), rows, h_ / 2, h_ / 2);
}

std::vector<Impulse> Boundaries::Gather(std::span<const Impulse> impulses) const {
  std::vector<Impulse> own;
  own.reserve(members_.size());
  for (const uint32_t body : members_) own.push_back(body < impulses.size() ? impulses[body] : Impulse());
  return own;
}

void Boundaries::Scatter(std::span<const Twist> own, std::span<Twist> twists) const {
  for (size_t i = 0; i < members_.size() && members_[i] < twists.size(); ++i) twists[members_[i]] = own[i];
}

std::vector<Impulse> Boundaries::Momenta(std::span<const Impulse> impulses) const {
  std::vector<Impulse> momenta = Gather(impulses);
  const std::vector<Impulse> leads = Gather(leads_);
  YieldPoint(50 * members_.size());
  for (size_t i = 0; i < members_.size(); ++i)
    momenta[i] += UnpushedMomentum(BodyAt(members_[i]), leads[i], h_);
  return momenta;
}

void Boundaries::SetBodies(std::span<Collider> bodies, std::span<Impulse> leads) {
  bodies_ = bodies;
  leads_ = leads;
  loads_.assign(bodies.size(), {});
  expected_.assign(bodies.size(), {});
  can_move_ = std::ranges::any_of(
      bodies, [](const Collider& body) { return body.is_steered || body.motion.IsMoving(); });
}

void Boundaries::Touch(std::span<const uint8_t> is_touched, double h) {
  h_ = h;
  Link({});
  carried_.clear();

  unpushed_.clear();
  touched_.clear();
  for (uint32_t body = 0; body < bodies_.size(); ++body) {
    YieldPoint(20);
    unpushed_.push_back(bodies_[body].motion.twist());
    if (bodies_[body].is_dynamic() && (is_touched[body] != 0 || !IsZero(leads_[body])))
      touched_.push_back(body);
  }
  constraints_ = touched_.empty() ? Constraints() : solver_->ListConstraints(h, /*with_impacts=*/false);
  slides_.assign(count(), 0);
  for (const Constraint& row : constraints_.rows) {
    YieldPoint(5);
    if (row.is_contact && row.is_damper())
      row.ForEnds([&](uint32_t body, const Impulse& /*jacobian*/) { slides_[body] = 1; });
  }
  is_loose_.assign(bodies_.size(), 0);
  SetDrags({});
  for (const uint32_t body : free_) is_loose_[body] = 1;

  // The first guess is that the matter's force stays as it was.
  std::vector<Impulse> guess;
  for (const Impulse& lead : leads_) guess.push_back(2 * lead);
  Revise(guess);
}

void Boundaries::Carry(std::vector<std::pair<uint32_t, Drag>> inertias) {
  carried_ = std::move(inertias);
  if (!carried_.empty()) SetDrags({});
}

void Boundaries::Unload(std::span<Impulse> impulses) {
  if (carried_.empty()) return;
  std::vector<Twist> velocities(bodies_.size());
  FindVelocities(impulses, velocities);
  for (const auto& [body, inertia] : std::exchange(carried_, {}))
    impulses[body] += Opposing(inertia, velocities[body]);
  SetDrags({});
}

void Boundaries::SetDrags(std::span<const std::pair<uint32_t, Drag>> given) {
  std::vector drags(given.begin(), given.end());
  std::ranges::copy_if(carried_, std::back_inserter(drags),
                       [&](const auto& own) { return bodies_[own.first].is_dynamic(); });

  // The first call of a substep, and any that drags a free body, sort the bodies anew.
  const auto is_free = [&](const auto& drag) { return std::ranges::binary_search(free_, drag.first); };
  bool is_stale = !drags.empty();
  if (!linked_ || std::ranges::any_of(drags, is_free)) {
    UnionFind islands = JoinBodies(constraints_.rows, count());
    std::vector<uint8_t> is_held(count()), is_needed(count());
    for (const Constraint& row : constraints_.rows) is_held[islands.Root(row.body())] = 1;
    for (const auto& [body, drag] : drags) is_held[islands.Root(body)] = 1;
    free_.clear();
    for (const uint32_t body : touched_) {
      is_needed[islands.Root(body)] = is_held[islands.Root(body)];
      if (is_held[islands.Root(body)] == 0) free_.push_back(body);
    }
    std::vector<uint32_t> members;
    for (uint32_t body = 0; body < count(); ++body) {
      if (is_needed[islands.Root(body)] != 0) members.push_back(body);
    }
    Link(std::move(members));
  } else {
    is_stale = true;
  }
  if (linked_ && is_stale) {
    std::vector<Drag> own(members_.size());
    for (const auto& [body, drag] : drags) {
      Drag& sum = own[std::ranges::lower_bound(members_, body) - members_.begin()];
      for (int i = 0; i < 6; ++i) sum[i] += drag[i];
    }
    linked_->SetDrags(std::move(own));
  }
  for (const uint32_t body : free_)
    unpushed_[body] = bodies_[body].FreeResponse(UnpushedMomentum(bodies_[body], leads_[body], h_));
  if (linked_) Scatter(linked_->Velocities(Momenta({})), unpushed_);
}

void Boundaries::Respond(std::span<const Impulse> impulses, std::span<Twist> changes) const {
  YieldPoint(30 * bodies_.size());
  std::ranges::fill(changes, Twist());
  for (const uint32_t body : free_) changes[body] = bodies_[body].FreeResponse(impulses[body]);
  if (linked_) Scatter(linked_->Respond(Gather(impulses)), changes);
}

void Boundaries::FindVelocities(std::span<const Impulse> impulses, std::span<Twist> velocities) const {
  Respond(impulses, velocities);
  for (size_t body = 0; body < bodies_.size(); ++body) velocities[body] = velocities[body] + unpushed_[body];
}

double Boundaries::Revise(std::span<const Impulse> impulses) {
  if (!linked_ || constraints_.rows.empty()) return 0;
  std::vector<Twist> before(bodies_.size()), after(bodies_.size());
  FindVelocities(impulses, before);
  linked_->Revise(Momenta(impulses));
  Scatter(linked_->Velocities(Momenta({})), unpushed_);
  FindVelocities(impulses, after);
  double most = 0;
  for (const uint32_t body : touched_)
    most = std::max(most, SurfaceSpeed(bodies_[body], after[body] + -1 * before[body]));
  return most;
}

// Those that the bodies would have if the force of these impulses went on. Dampers and sliding friction bear
// a part of it, and only what the dampers would leave of a jump counts.
std::vector<Twist> Boundaries::AccelerationsUnder(std::span<const Impulse> impulses, double kick) const {
  std::vector<Twist> accelerations(count());
  const auto of_free = [&](uint32_t body) {
    const Collider& own = BodyAt(body);
    return own.accelerations() +
           (body < impulses.size() ? own.FreeResponse(1 / kick * impulses[body]) : Twist());
  };
  for (const uint32_t body : free_) accelerations[body] = of_free(body);
  if (!linked_) return accelerations;
  std::vector<Impulse> momenta(members_.size());
  linked_->AddReleases(momenta);
  for (size_t i = 0; i < members_.size(); ++i) {
    const Collider& body = BodyAt(members_[i]);
    momenta[i] = -1 * momenta[i];
    momenta[i] += body.MomentumOf(body.motion.twist() + h_ / 2 * of_free(members_[i]));
  }
  const std::vector<Twist> velocities = linked_->Velocities(momenta);
  for (size_t i = 0; i < members_.size(); ++i) {
    const Collider& body = BodyAt(members_[i]);
    momenta[i] = body.MomentumOf(2 / h_ * (velocities[i] - body.motion.twist()));
  }
  Scatter(linked_->Respond(momenta), accelerations);
  return accelerations;
}

// The force of an impact does not last. So the part that would accelerate a body faster than gravity or its
// other forces do comes at the start of the substep, and the body's speed does not overshoot.
void Boundaries::Take(std::span<const Impulse> impulses, double kick, double gravity) {
  std::vector<Impulse> pushes(count());
  std::vector<Twist> changes(count());
  const std::vector<Twist> accelerations = AccelerationsUnder(impulses, kick);

  for (uint32_t index = 0; index < bodies_.size(); ++index) {
    YieldPoint(100);
    const Collider& body = bodies_[index];
    Impulse force = 1 / kick * impulses[index];
    pushes[index] = -1 * std::exchange(leads_[index], {});
    if (body.is_dynamic() && !IsZero(force)) {
      const double most = std::max(gravity, SurfaceSpeed(body, body.accelerations())),
                   own = SurfaceSpeed(body, accelerations[index]);
      if (own > most) force += body.MomentumOf((most / own - 1) * accelerations[index]);
      leads_[index] = h_ / 2 * force;
      pushes[index] += impulses[index];
      pushes[index] += -1 * leads_[index];
    }
    loads_[index].steady += h_ * force;
    loads_[index].sudden += pushes[index];
  }
  std::fill(pushes.begin() + std::ssize(bodies_), pushes.end(), Impulse());
  std::vector<Impulse> released = Gather(pushes);
  if (linked_) linked_->AddReleases(released);
  for (const uint32_t body : free_) changes[body] = bodies_[body].FreeResponse(pushes[body]);
  const std::vector<Twist> held = linked_ ? linked_->Respond(released) : std::vector<Twist>();
  Scatter(held, changes);
  loads_.resize(count());
  for (uint32_t body = 0; body < count(); ++body) {
    loads_[body].id = BodyAt(body).id;
    loads_[body].jump = changes[body];
  }

  // The bodies' own solver has the dampers, so it must get the part of a sudden impulse that they bear.
  if (!linked_) return;
  std::vector<Impulse> damped(members_.size());
  linked_->AddDamped(held, damped);
  for (size_t i = 0; i < members_.size(); ++i) {
    loads_[members_[i]].steady += damped[i];
    loads_[members_[i]].sudden += -1 * damped[i];
  }
}

// Dampers bear their part of such an impulse all through the next substep, and so only half of it by the
// middle.
void Boundaries::PushLater(std::span<const Impulse> impulses) {
  YieldPoint(10 * impulses.size());
  for (size_t body = 0; body < leads_.size(); ++body) leads_[body] += -1 * impulses[body];
  if (!linked_) return;
  std::vector<Impulse> damped(members_.size());
  linked_->AddDamped(linked_->Respond(Gather(impulses)), damped);
  for (size_t i = 0; i < members_.size() && members_[i] < leads_.size(); ++i)
    expected_[members_[i]] += -1 / h_ * damped[i];
}

}  // namespace orrery
