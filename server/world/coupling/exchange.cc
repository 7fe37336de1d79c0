#include "server/world/coupling/exchange.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/solver/shown_bodies.h"

namespace orrery {
namespace {

constexpr double kLongestInterval = 1.0 / 60;  // With dynamic bodies, s.

bool IsSame(const ColliderMotion& a, const ColliderMotion& b) {
  return Square(a.pose.position - b.pose.position) + Square(a.pose.rotation.v - b.pose.rotation.v) +
             Square(a.velocity - b.velocity) + Square(a.spin - b.spin) ==
         0;
}

// A motion is canonical as its lead over that of the same body in `bodies`, which does not depend on the
// body's principal axes. The cache holds it exactly.
void VisitMotions(Archive& archive, bool has_caches, const std::string& name,
                  const std::vector<Collider>& bodies, std::vector<Collider>& colliders) {
  const auto own = [&](size_t i) -> ColliderMotion& { return colliders[i].motion; };
  if (has_caches) archive.Rows(name, kCache, bodies.size(), own);
  if (!has_caches || !archive.is_loading()) {
    const auto lead = [&](const char* suffix, const char* unit, const auto& part_of) {
      archive.Rows(
          name + suffix, unit, bodies.size(),
          [&](size_t i) { return part_of(own(i)) - part_of(bodies[i].motion); },
          [&](size_t i, const Vec3& by) { part_of(own(i)) = part_of(bodies[i].motion) + by; });
    };
    lead(
        "_shift", "m", [](auto& motion) -> auto& { return motion.pose.position; });
    lead(
        "_velocity", "m/s", [](auto& motion) -> auto& { return motion.velocity; });
    lead(
        "_angular_velocity", "rad/s", [](auto& motion) -> auto& { return motion.spin; });
    archive.Rows(
        name + "_turn", "rad", bodies.size(),
        [&](size_t i) { return TurnBetween(bodies[i].motion.pose.rotation, own(i).pose.rotation); },
        [&](size_t i, const Vec3& by) {
          own(i).pose.rotation = Quat::Turn(by) * bodies[i].motion.pose.rotation;
        });
  }
  archive.RequireEach(colliders, name, [](const Collider& collider) { return IsSane(collider.motion); });
}

}  // namespace

Exchange::Exchange(BoundarySolver* boundaries, std::span<const Matter> matter, const ForceFields& fields,
                   const Vec3& gravity, int64_t max_substeps, Executor& executor)
    : boundaries_(boundaries),
      max_substeps_(max_substeps),
      parties_(matter, fields, gravity),
      fields_(FieldsOn(fields, "bodies")) {
  int groups_of_points = 0, others = 0;
  for (const auto& [kind, solver] : matter) {
    places_.push_back(kind == MatterKind::kFlip ? -1 : static_cast<int>(participants_.size()));
    if (kind == MatterKind::kFlip) {
      ORRERY_DCHECK(!direct_);
      solver->SetBoundaries(direct_.emplace(solver, boundaries).response);
    } else {
      participants_.push_back({.solver = solver,
                               .name = kind == MatterKind::kPoints
                                           ? absl::StrCat("point_copies", groups_of_points++)
                                           : absl::StrCat("copies", others++)});
    }
  }
  UpdateColliders(executor);
}

void Exchange::SetSolverColliders(Executor& executor) {
  for (Participant& participant : participants_)
    participant.solver->SetColliders(participant.shown, executor);
  ShowBodies(executor);
}

void Exchange::ShowBodies(Executor& executor) {
  if (!direct_) return;
  direct_->shown = CopyOf(bodies_);
  direct_->response.SetBodies(direct_->shown, direct_->leads);
  direct_->solver->SetColliders(direct_->shown, executor);
}

void Exchange::UpdateColliders(Executor& executor) {
  SyncWithBodies();
  SetSolverColliders(executor);
}

// Bodies that are new, or that a command has moved, are shown where they are.
void Exchange::SyncWithBodies() {
  if (boundaries_ == nullptr) return;
  const std::vector<Collider> before = std::exchange(bodies_, boundaries_->Colliders());
  const std::vector<Impulse> none(bodies_.size()),
      later_forces = std::exchange(later_forces_, none),
      leads = direct_ ? std::exchange(direct_->leads, none) : none;
  ORRERY_DCHECK(std::ranges::is_sorted(bodies_, {}, &Collider::id));
  std::vector<std::vector<Collider>> views;
  for (Participant& participant : participants_)
    views.push_back(std::exchange(participant.shown, CopyOf(bodies_)));

  for (size_t now = 0, old = 0; now < bodies_.size(); ++now) {
    YieldPoint(100);
    while (old < before.size() && before[old].id < bodies_[now].id) ++old;
    if (old == before.size() || before[old].id != bodies_[now].id) continue;
    // A body keeps its lead while it is in the same matter, whatever its new velocity.
    const Vec3 move = bodies_[now].motion.pose.position - before[old].motion.pose.position;
    if (direct_ && Norm(move) < direct_->solver->Resolution()) direct_->leads[now] = leads[old];
    if (!IsSame(before[old].motion, bodies_[now].motion)) continue;
    later_forces_[now] = later_forces[old];
    for (size_t i = 0; i < participants_.size(); ++i)
      participants_[i].shown[now].motion = views[i][old].motion;
  }
}

double Exchange::Interval() const {
  const bool has_dynamic = std::ranges::any_of(bodies_, &Collider::is_dynamic);
  double longest = has_dynamic ? boundaries_->LargestStableSubstep() : HUGE_VAL;
  // Only participants need to meet the bodies at each of their collision steps.
  if (participants_.empty()) longest = std::max(longest, kLongestInterval);
  if (boundaries_ != nullptr && !fields_.empty()) longest = std::min(longest, kFieldStep);
  for (const Participant& participant : participants_) {
    // Point masses, which have no resolution, meet even fixed bodies only between coupling steps.
    if (has_dynamic || participant.solver->Resolution() == 0)
      longest = std::min(longest, participant.solver->ExchangeInterval());
  }
  if (direct_ && direct_->response.can_move())
    longest = std::min(longest, direct_->solver->ExchangeInterval());
  return longest;
}

// A path may start to move so fast that the coupling step has to be shorter.
absl::Status Exchange::SteerBodies(Substep& part, double shortest, Executor& executor) {
  for (double wanted = part.length; wanted > 0;) {
    const absl::StatusOr<double> steered = boundaries_->Steer(wanted, executor);
    if (!steered.ok()) return boundaries_->WithGroupNames(steered.status());
    part.length = *steered;
    bodies_ = boundaries_->Colliders();
    ShowBodies(executor);
    const double longest = direct_ ? std::max(direct_->solver->ExchangeInterval(), shortest) : HUGE_VAL;
    wanted = EqualPart(part.length, longest) < part.length ? EqualPart(part.length, longest) : 0;
  }
  return absl::OkStatus();
}

// A body gets each field's value at its centre of mass, in the middle of the coupling step. The matter is
// told.
std::vector<BodyLoad> Exchange::FieldLoads(double time, double h) {
  if (boundaries_ == nullptr || fields_.empty()) return {};
  const std::vector<Collider> bodies = boundaries_->DynamicBodies();
  std::vector<Vec3> points, accelerations(bodies.size());
  for (const Collider& body : bodies)
    points.push_back(body.motion.pose.position + h / 2 * body.motion.velocity);
  for (const auto& field : fields_) field->add(points, time + h / 2, accelerations);
  std::vector<BodyLoad> loads;
  for (size_t i = 0; i < bodies.size(); ++i) {
    YieldPoint(50);
    loads.push_back({.id = bodies[i].id, .field = {h / bodies[i].inverse_mass * accelerations[i]}});
    const auto shown = std::ranges::lower_bound(bodies_, bodies[i].id, {}, &Collider::id);
    if (shown != bodies_.end() && shown->id == bodies[i].id) shown->acceleration += accelerations[i];
  }
  return loads;
}

// `loads` has one for each body, from the participants. `given` has those of the fields.
absl::Status Exchange::MoveBodies(double h, std::vector<BodyLoad>& loads, std::vector<BodyLoad> given,
                                  Executor& executor) {
  const std::span<const BodyLoad> direct = direct_ ? direct_->response.loads() : std::span<const BodyLoad>();
  loads.resize(std::max(loads.size(), direct.size()));
  const auto in_fields = std::ssize(given);
  for (size_t i = 0; i < loads.size(); ++i) {
    YieldPoint(100);
    BodyLoad load = i < direct.size() ? direct[i] : BodyLoad();
    if (i < bodies_.size()) load.id = bodies_[i].id;
    load.steady = loads[i].steady += load.steady;
    loads[i].steady += load.sudden;
    if (IsZero(load.steady) && IsZero(load.sudden) && IsZero({load.jump.velocity, load.jump.spin})) continue;
    const auto last = given.begin() + in_fields,
               own = std::ranges::lower_bound(given.begin(), last, load.id, {}, &BodyLoad::id);
    if (own == last || own->id != load.id) {
      given.push_back(load);
    } else {
      load.field = own->field;
      *own = load;
    }
  }
  std::sort(given.begin(), given.end(),
            Yielding([](const BodyLoad& a, const BodyLoad& b) { return a.id < b.id; }));
  const absl::Status status = boundaries_->Proceed(h, given, executor);
  return status.ok() ? status : boundaries_->WithGroupNames(status);
}

// A solver sees what those before it have done to the bodies in this coupling step. The particle-grid liquid
// also expects those after it to do as they last did.
absl::Status Exchange::TakeTurns(double time, double h, std::span<BodyLoad> loads, Executor& executor) {
  BodyIslands islands(boundaries_, bodies_, h);
  std::vector<std::optional<ShownBodies>> views(participants_.size());
  std::vector<Impulse> others(bodies_.size());
  bool is_after_direct = false;
  const auto before = [&](size_t solver, std::span<const Collider> guests) {
    if (places_[solver] >= 0) {
      Participant& participant = participants_[places_[solver]];
      participant.shown.insert(participant.shown.end(), guests.begin(), guests.end());
      views[places_[solver]].emplace(islands, std::span(participant.shown).first(bodies_.size()), others,
                                     usual_step_);
      return participant.solver->SetColliders(participant.shown, executor);
    }
    is_after_direct = true;
    for (size_t i = 0; i < bodies_.size(); ++i) {
      YieldPoint(30);
      Collider& shown = direct_->shown[i];
      Impulse force = std::exchange(later_forces_[i], {});
      force += 1 / h * others[i];
      shown.acceleration = bodies_[i].acceleration + shown.inverse_mass * force.linear;
      shown.spin_acceleration += shown.SpinFrom(force.angular);
    }
  };
  const auto after = [&](size_t solver, std::span<Collider> guests) {
    YieldPoint(30 * bodies_.size());
    if (places_[solver] < 0) {
      for (size_t i = 0; i < bodies_.size(); ++i) {
        others[i] += direct_->response.loads()[i].steady;
        others[i] += direct_->response.loads()[i].sudden;
      }
      return;
    }
    Participant& participant = participants_[places_[solver]];
    views[places_[solver]].reset();
    for (size_t i = 0; i < bodies_.size(); ++i) {
      const Impulse& received = participant.shown[i].received;
      loads[i].steady += received;
      others[i] += received;
      if (is_after_direct) later_forces_[i] += 1 / h * received;
    }
    if (guests.empty()) return;
    std::ranges::copy(std::span(participant.shown).last(guests.size()), guests.begin());
    participant.shown.resize(bodies_.size());
    participant.solver->SetColliders(participant.shown, executor);
  };
  return parties_.Proceed(time, h, {before, after}, executor);
}

absl::Status Exchange::CouplingStep(double time, double h, Executor& executor) {
  std::vector<BodyLoad> in_fields = FieldLoads(time, h), loads(bodies_.size());
  if (absl::Status status = TakeTurns(time, h, loads, executor); !status.ok()) return status;
  if (boundaries_ == nullptr) return parties_.Finish(executor);

  if (absl::Status status = MoveBodies(h, loads, std::move(in_fields), executor); !status.ok()) return status;
  const std::vector<Collider> starts = std::exchange(bodies_, boundaries_->Colliders());
  ORRERY_DCHECK(bodies_.size() == starts.size());
  for (size_t i = 0; i < bodies_.size(); ++i) {
    YieldPoint(100);
    if (direct_ && (starts[i].is_steered || starts[i].motion.IsMoving()))
      direct_->shown[i].motion = ColliderMotion::Between(starts[i].motion.pose, bodies_[i].motion.pose, h);
  }
  if (absl::Status status = parties_.Finish(executor); !status.ok()) return status;
  for (size_t i = 0; direct_ && i < bodies_.size(); ++i) later_forces_[i] += direct_->response.expected()[i];
  ShowBodies(executor);
  return absl::OkStatus();
}

absl::Status Exchange::Step(double time, double dt, Executor& executor) {
  SyncWithBodies();
  if (boundaries_ != nullptr) boundaries_->StartStep();
  parties_.StartStep(dt, boundaries_, executor);
  SetSolverColliders(executor);
  // A solver that needs shorter coupling steps than the limit allows fails with its own cause.
  const double shortest = dt / static_cast<double>(max_substeps_);
  const auto limit = [&](const Substep& next) {
    const double longest = std::min(Interval(), parties_.LongestStep(time, next.remaining, executor));
    usual_step_ = std::min(longest, dt);
    return SubstepLimit{.seconds = std::max(shortest, longest), .sustained = HUGE_VAL};
  };
  const auto take = [&](Substep& part) {
    const bool has_paths = boundaries_ != nullptr && boundaries_->has_paths();
    if (absl::Status status = has_paths ? SteerBodies(part, shortest, executor) : absl::OkStatus();
        !status.ok())
      return status;
    return CouplingStep(std::exchange(time, time + part.length), part.length, executor);
  };
  if (absl::Status status = SubstepDriver{dt, max_substeps_}.Run(dt, limit, take); !status.ok())
    return status;
  if (boundaries_ != nullptr) boundaries_->FinishStep();
  parties_.FinishStep(executor);
  return absl::OkStatus();
}

void Exchange::HashState(StateHasher& hasher) const {
  hasher.Add(MotionsOf(bodies_));
  if (direct_) hasher.Add(direct_->leads);
  hasher.Add(later_forces_);
  parties_.HashState(hasher);
  for (const Participant& participant : participants_) hasher.Add(MotionsOf(participant.shown));
}

void Exchange::VisitState(Archive& archive) {
  if (archive.is_loading()) UpdateColliders(archive.executor());
  if (!direct_ && participants_.empty()) return;
  if (direct_) {
    std::vector<Impulse>& leads = direct_->leads;
    archive.Rows("impulse_lead", "N s", leads.size(), [&](size_t i) -> Vec3& { return leads[i].linear; });
    archive.Rows("angular_impulse_lead", "N m s", leads.size(),
                 [&](size_t i) -> Vec3& { return leads[i].angular; });
    archive.RequireEach(leads, "impulse_lead", [](const Impulse& lead) { return IsSane(lead); });
  }
  const bool has_caches = archive.HasCaches("coupling 3");
  if (has_caches) {
    archive.Array("later_force", kCache, std::span(later_forces_));
    archive.RequireEach(later_forces_, "~later_force", [](const Impulse& force) { return IsSane(force); });
  }
  parties_.VisitState(archive, has_caches);
  // The bodies differ from these where a command has moved them since the last step.
  if (boundaries_ != nullptr)
    VisitMotions(archive, has_caches, "exchanged", boundaries_->Colliders(), bodies_);
  for (Participant& participant : participants_)
    VisitMotions(archive, has_caches, participant.name, bodies_, participant.shown);
  if (archive.is_loading()) SetSolverColliders(archive.executor());
}

}  // namespace orrery
