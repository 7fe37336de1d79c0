#include "server/world/coupling/exchange.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// The shares of a copy's errors in velocity and position that one coupling step would remove. The spring lags
// by half a coupling step, so it must be weaker than the damper.
constexpr double kDamper = 1, kSpring = 0.5;

// The springs may stretch by kMostStretch times a solver's resolution. To hold that, the coupling step
// shrinks, but not below the solver's substep divided by kMostRefinement.
constexpr double kMostStretch = 0.2, kMostRefinement = 8;

constexpr double kLongestInterval = 1.0 / 60;  // With dynamic bodies, s.

// Returns the part of a load's magnitude that the support's reaction cancels.
double Resisted(const Vec3& load, const Vec3& support) {
  return Square(load) > 0 ? std::clamp(-Dot(support, load) / Norm(load), 0.0, Norm(load)) : 0;
}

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
    participant.solver->SetColliders(participant.copies, executor);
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

// Bodies that are new, or that a command has moved, get fresh copies.
void Exchange::SyncWithBodies() {
  if (boundaries_ == nullptr) return;
  const std::vector<Collider> before = std::exchange(bodies_, boundaries_->Colliders());
  const std::vector<LoadHistory> histories =
      std::exchange(histories_, std::vector<LoadHistory>(bodies_.size()));
  const std::vector<Impulse> none(bodies_.size()),
      later_forces = std::exchange(later_forces_, none),
      leads = direct_ ? std::exchange(direct_->leads, none) : none;
  ORRERY_DCHECK(histories.size() == before.size());
  ORRERY_DCHECK(std::ranges::is_sorted(bodies_, {}, &Collider::id));
  std::vector<Participant> old_participants;
  for (Participant& participant : participants_)
    old_participants.push_back(std::exchange(
        participant,
        {participant.solver, CopyOf(bodies_), std::vector<Slack>(bodies_.size()), participant.name}));

  for (size_t now = 0, old = 0; now < bodies_.size(); ++now) {
    YieldPoint(100);
    while (old < before.size() && before[old].id < bodies_[now].id) ++old;
    if (old == before.size() || before[old].id != bodies_[now].id) continue;
    // A body keeps its lead while it is in the same matter, whatever its new velocity.
    const Vec3 move = bodies_[now].motion.pose.position - before[old].motion.pose.position;
    if (direct_ && Norm(move) < direct_->solver->Resolution()) direct_->leads[now] = leads[old];
    if (!IsSame(before[old].motion, bodies_[now].motion)) continue;
    histories_[now] = histories[old];
    later_forces_[now] = later_forces[old];
    for (size_t participant = 0; participant < participants_.size(); ++participant) {
      participants_[participant].copies[now].motion = old_participants[participant].copies[old].motion;
      participants_[participant].slacks[now] = old_participants[participant].slacks[old];
    }
  }
}

double Exchange::Interval() const {
  const bool has_dynamic = std::ranges::any_of(bodies_, &Collider::is_dynamic);
  double longest = has_dynamic ? boundaries_->LargestStableSubstep() : HUGE_VAL;
  // Only copies need to meet the bodies at each of their collision steps.
  if (participants_.empty()) longest = std::max(longest, kLongestInterval);
  if (boundaries_ != nullptr && !fields_.empty()) longest = std::min(longest, kFieldStep);
  double load_acceleration = 0;
  for (const LoadHistory& history : histories_)
    load_acceleration = std::max(load_acceleration, history.peak_acceleration);

  for (const Participant& participant : participants_) {
    if (load_acceleration > 0)
      longest = std::min(
          longest,
          std::max(std::sqrt(kSpring * kMostStretch * participant.solver->Resolution() / load_acceleration),
                   std::min(participant.solver->LargestStableSubstep(), kLongestInterval) / kMostRefinement));
    // Point masses, which have no resolution, meet even fixed bodies only between coupling steps.
    if (has_dynamic || participant.solver->Resolution() == 0)
      longest = std::min(longest, participant.solver->ExchangeInterval());
  }
  if (direct_ && direct_->response.can_move())
    longest = std::min(longest, direct_->solver->ExchangeInterval());
  return longest;
}

// A spring's stiffness depends on the length of the coupling step. Its force must not jump when that changes,
// so the difference becomes slack, which then decays slowly.
void Exchange::ApplySprings(double h, Participant& participant) const {
  ORRERY_DCHECK(participant.copies.size() == bodies_.size() && participant.slacks.size() == bodies_.size());
  constexpr double kSlackTime = 0.1;  // s
  const double ratio = last_interval_ > 0 ? std::min(h * h / (last_interval_ * last_interval_), 2.0) : 1;
  const auto stretch = [&](const Vec3& error, Vec3& slack) {
    slack = (error - ratio * (error - slack)) / (1 + h / kSlackTime);
    return error - slack;
  };

  for (size_t i = 0; i < bodies_.size(); ++i) {
    YieldPoint(100);
    const Collider& body = bodies_[i];
    Collider& copy = participant.copies[i];
    copy.received = {};
    if (!body.is_dynamic()) {
      copy.motion = body.motion;
      continue;
    }
    // A body between two kinds of matter feels both their springs.
    const double damper = kDamper / h / histories_[i].pushers,
                 spring = kSpring / (h * h) / histories_[i].pushers;
    const ColliderMotion &goal = body.motion, &own = copy.motion;

    copy.acceleration = (1 - histories_[i].supported_share) * body.acceleration +
                        damper * (goal.velocity - own.velocity) +
                        spring * stretch(goal.pose.position - own.pose.position, participant.slacks[i].shift);
    copy.spin_acceleration =
        (1 - histories_[i].supported_share) * body.spin_acceleration + damper * (goal.spin - own.spin) +
        spring *
            stretch((goal.pose.rotation * own.pose.rotation.Inverse()).AsTurn(), participant.slacks[i].turn);
  }
}

void Exchange::UpdateLoadHistory(double h, const Collider& before, const Impulse& received, int pushers,
                                 size_t body) {
  constexpr double kSupportGain = 0.05;                          // The filter's gain in each coupling step.
  constexpr double kSmoothingTime = 0.04, kPeakDecayTime = 0.1;  // s
  const ColliderMotion& now = bodies_[body].motion;
  const Vec3 &free = before.acceleration, load = before.inverse_mass / h * received.linear,
             spin_load = before.SpinFrom(received.angular) / h;
  const Vec3 support = (now.velocity - before.motion.velocity) / h - load - free,
             spin_support = (now.spin - before.motion.spin) / h - spin_load;

  // The filter is slow because this share changes the copies' motion, and so feeds back on itself.
  LoadHistory& history = histories_[body];
  if (Square(free) > 0)
    history.supported_share +=
        kSupportGain * (Resisted(free, support) / Norm(free) - history.supported_share);

  // The load is low-pass filtered: a coupling step that followed each oscillation would pump energy into it.
  history.load_acceleration +=
      h / (h + kSmoothingTime) *
      (Resisted(load, support) + before.reach / 2 * Resisted(spin_load, spin_support) -
       history.load_acceleration);
  history.peak_acceleration =
      std::max(history.load_acceleration, history.peak_acceleration / (1 + h / kPeakDecayTime));
  history.pushers = std::max(pushers, 1);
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

// `loads` has one for each body, from the solvers with copies. `given` has those of the fields.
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

absl::Status Exchange::CouplingStep(double time, double h, Executor& executor) {
  std::vector<BodyLoad> in_fields = FieldLoads(time, h), loads(bodies_.size());
  std::vector<int> pushers(bodies_.size());
  bool is_after_direct = false;
  const auto before = [&](size_t solver, std::span<const Collider> guests) {
    if (places_[solver] >= 0) {
      Participant& participant = participants_[places_[solver]];
      ApplySprings(h, participant);
      participant.copies.insert(participant.copies.end(), guests.begin(), guests.end());
      return participant.solver->SetColliders(participant.copies, executor);
    }
    is_after_direct = true;
    for (size_t i = 0; i < bodies_.size(); ++i) {
      YieldPoint(30);
      Collider& shown = direct_->shown[i];
      Impulse force = std::exchange(later_forces_[i], {});
      force += 1 / h * loads[i].steady;
      shown.acceleration = bodies_[i].acceleration + shown.inverse_mass * force.linear;
      shown.spin_acceleration += shown.SpinFrom(force.angular);
    }
  };
  const auto after = [&](size_t solver, std::span<Collider> guests) {
    if (places_[solver] < 0) return;
    Participant& participant = participants_[places_[solver]];
    for (size_t i = 0; i < bodies_.size(); ++i) {
      YieldPoint(100);
      const Impulse& received = participant.copies[i].received;
      loads[i].steady += received;
      pushers[i] += IsZero(received) ? 0 : 1;
      if (is_after_direct) later_forces_[i] += 1 / h * received;
    }
    if (guests.empty()) return;
    std::ranges::copy(std::span(participant.copies).last(guests.size()), guests.begin());
    participant.copies.resize(bodies_.size());
    participant.solver->SetColliders(participant.copies, executor);
  };
  if (absl::Status status = parties_.Proceed(time, h, {before, after}, executor); !status.ok()) return status;
  last_interval_ = h;
  if (boundaries_ == nullptr) return parties_.Finish(executor);

  if (absl::Status status = MoveBodies(h, loads, std::move(in_fields), executor); !status.ok()) return status;
  const std::vector<Collider> starts = std::exchange(bodies_, boundaries_->Colliders());
  ORRERY_DCHECK(bodies_.size() == starts.size());
  for (size_t i = 0; i < bodies_.size(); ++i) {
    YieldPoint(100);
    if (starts[i].is_dynamic()) UpdateLoadHistory(h, starts[i], loads[i].steady, pushers[i], i);
    if (direct_ && (starts[i].is_steered || starts[i].motion.IsMoving()))
      direct_->shown[i].motion = ColliderMotion::Between(starts[i].motion.pose, bodies_[i].motion.pose, h);
  }
  if (absl::Status status = parties_.Finish(executor); !status.ok()) return status;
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
  hasher.Add(histories_);
  hasher.AddValue(last_interval_);
  hasher.Add(MotionsOf(bodies_));
  if (direct_) hasher.Add(direct_->leads);
  hasher.Add(later_forces_);
  parties_.HashState(hasher);
  for (const Participant& participant : participants_) {
    hasher.Add(MotionsOf(participant.copies));
    hasher.Add(participant.slacks);
  }
}

void Exchange::VisitCopies(Archive& archive, bool has_caches, size_t index) {
  Participant& participant = participants_[index];
  const std::string& prefix = participant.name;
  // In format 1, point masses met no bodies.
  if (prefix.starts_with("point") &&
      archive.CountRows<Vec3>(prefix + "_slack_shift", "m", bodies_.size(), bodies_.size()) == 0)
    return;
  const auto slack = [&](const char* name, const char* unit, Vec3 Slack::*member) {
    archive.Rows(prefix + name, unit, bodies_.size(),
                 [&](size_t i) -> Vec3& { return participant.slacks[i].*member; });
  };
  slack("_slack_shift", "m", &Slack::shift);
  slack("_slack_turn", "rad", &Slack::turn);
  archive.RequireEach(participant.slacks, prefix,
                      [](const Slack& own) { return AreSane(own.shift, own.turn); });
  VisitMotions(archive, has_caches, prefix, bodies_, participant.copies);
}

void Exchange::VisitState(Archive& archive) {
  if (archive.is_loading()) UpdateColliders(archive.executor());
  const auto is_of_points = [](const Participant& own) { return own.name.starts_with("point"); };
  if (!direct_ && std::ranges::all_of(participants_, is_of_points) &&
      archive.CountRows<double>("last_coupling_step", "s", 1, 1) == 0)
    return;
  const auto history = [&](const char* name, const char* unit, double LoadHistory::*member) {
    archive.Rows(name, unit, histories_.size(), [&](size_t i) -> double& { return histories_[i].*member; });
  };
  history("supported_share", "", &LoadHistory::supported_share);
  history("pushers", "", &LoadHistory::pushers);
  history("load_acceleration", "m/s^2", &LoadHistory::load_acceleration);
  history("peak_load_acceleration", "m/s^2", &LoadHistory::peak_acceleration);
  archive.RequireEach(histories_, "load_acceleration", [](const LoadHistory& own) {
    return AreSane(own.supported_share, own.load_acceleration, own.peak_acceleration) &&
           IsWithin(own.pushers, 1, 100);
  });
  archive.Value("last_coupling_step", "s", last_interval_);
  archive.Require(IsSane(last_interval_), "last_coupling_step");

  if (direct_) {
    std::vector<Impulse>& leads = direct_->leads;
    archive.Rows("impulse_lead", "N s", leads.size(), [&](size_t i) -> Vec3& { return leads[i].linear; });
    archive.Rows("angular_impulse_lead", "N m s", leads.size(),
                 [&](size_t i) -> Vec3& { return leads[i].angular; });
    archive.RequireEach(leads, "impulse_lead", [](const Impulse& lead) { return IsSane(lead); });
  }
  const bool has_caches = archive.HasCaches("coupling 2");
  if (has_caches) {
    archive.Array("later_force", kCache, std::span(later_forces_));
    archive.RequireEach(later_forces_, "~later_force", [](const Impulse& force) { return IsSane(force); });
    parties_.VisitCaches(archive);
  }
  // The bodies differ from these where a command has moved them since the last step.
  if (boundaries_ != nullptr)
    VisitMotions(archive, has_caches, "exchanged", boundaries_->Colliders(), bodies_);
  for (size_t index = 0; index < participants_.size(); ++index) VisitCopies(archive, has_caches, index);
  if (archive.is_loading()) SetSolverColliders(archive.executor());
}

}  // namespace orrery
