#include "server/world/coupling/exchange.h"

#include <algorithm>

#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

// The shares of a copy's errors in velocity and in place that one exchange would remove. The spring is lagged
// by half an exchange, so it must be weaker than the damper.
constexpr double kDamper = 1, kSpring = 0.5;

// They may stretch by so many of a solver's grains. For that it takes at most so many times its own substeps.
constexpr double kMostStretch = 0.2, kMostHaste = 8;

// How much of a load a support bears.
double Resisted(const Vec3& load, const Vec3& support) {
  return Square(load) > 0 ? std::clamp(-Dot(support, load) / Norm(load), 0.0, Norm(load)) : 0;
}

bool IsSame(const ColliderMotion& a, const ColliderMotion& b) {
  return Square(a.pose.position - b.pose.position) + Square(a.pose.rotation.v - b.pose.rotation.v) +
             Square(a.velocity - b.velocity) + Square(a.spin - b.spin) ==
         0;
}

void VisitMotions(Archive& archive, std::string_view name, std::vector<Collider>& colliders) {
  std::vector<ColliderMotion> motions = MotionsOf(colliders);
  archive.Numbers(name, std::span(motions));
  for (size_t i = 0; i < motions.size(); ++i) colliders[i].motion = motions[i];
}

}  // namespace

Exchange::Exchange(rigid::RigidSolver* rigid, const std::vector<MatterSolver*>& solvers, int64_t max_substeps,
                   Executor& executor)
    : rigid_(rigid), max_substeps_(max_substeps) {
  for (MatterSolver* const solver : solvers) parties_.push_back({solver});
  Reintroduce(executor);
  for (const MatterSolver* const source : solvers) {
    for (MatterSolver* const solver : solvers)
      has_wind_ |= source->Wind() != nullptr && solver->Feel(*source->Wind());
  }
}

void Exchange::Introduce(Executor& executor) {
  for (Party& party : parties_) party.solver->SetColliders(party.copies, executor);
}

void Exchange::Reintroduce(Executor& executor) {
  FollowCommands();
  Introduce(executor);
}

// Bodies that are new, or that a command has moved, get fresh copies.
void Exchange::FollowCommands() {
  if (rigid_ == nullptr) return;
  const std::vector<Collider> before = std::exchange(bodies_, rigid_->Colliders());
  const std::vector<Memory> memories = std::exchange(memories_, std::vector<Memory>(bodies_.size()));
  std::vector<Party> old_parties;
  for (Party& party : parties_)
    old_parties.push_back(
        std::exchange(party, {party.solver, CopyOf(bodies_), std::vector<Slack>(bodies_.size())}));

  for (size_t now = 0, old = 0; now < bodies_.size(); ++now) {
    YieldPoint(100);
    while (old < before.size() && before[old].id < bodies_[now].id) ++old;
    if (old == before.size() || before[old].id != bodies_[now].id ||
        !IsSame(before[old].motion, bodies_[now].motion))
      continue;
    memories_[now] = memories[old];
    for (size_t party = 0; party < parties_.size(); ++party) {
      parties_[party].copies[now].motion = old_parties[party].copies[old].motion;
      parties_[party].slacks[now] = old_parties[party].slacks[old];
    }
  }
}

double Exchange::Interval() const {
  const bool has_dynamic = std::ranges::any_of(bodies_, &Collider::is_dynamic);
  double longest = has_dynamic ? rigid_->LargestStableSubstep() : HUGE_VAL;
  double strain = 0;
  for (const Memory& memory : memories_) strain = std::max(strain, memory.peak);

  for (const Party& party : parties_) {
    if (strain > 0)
      longest =
          std::min(longest, std::max(std::sqrt(kSpring * kMostStretch * party.solver->Resolution() / strain),
                                     party.solver->LargestStableSubstep() / kMostHaste));
    if (has_dynamic || (has_wind_ && party.solver->Wind() != nullptr))
      longest = std::min(longest, party.solver->ExchangeInterval());
  }
  return longest;
}

// A spring's stiffness follows the interval. Its force must not jump with that, so the difference becomes
// slack, which is then taken in slowly.
void Exchange::Guide(double h, Party& party) const {
  constexpr double kSlackTime = 0.1;  // s
  const double ratio = last_ > 0 ? std::min(h * h / (last_ * last_), 2.0) : 1;
  const auto felt = [&](const Vec3& error, Vec3& slack) {
    slack = (error - ratio * (error - slack)) / (1 + h / kSlackTime);
    return error - slack;
  };

  for (size_t i = 0; i < bodies_.size(); ++i) {
    YieldPoint(100);
    const Collider& body = bodies_[i];
    Collider& copy = party.copies[i];
    copy.received = {};
    if (!body.is_dynamic()) {
      copy.motion = body.motion;
      continue;
    }
    // A body between two kinds of matter feels both their springs.
    const double damper = kDamper / h / memories_[i].parties,
                 spring = kSpring / (h * h) / memories_[i].parties;
    const ColliderMotion &goal = body.motion, &own = copy.motion;

    copy.acceleration = (1 - memories_[i].held) * body.acceleration +
                        damper * (goal.velocity - own.velocity) +
                        spring * felt(goal.pose.position - own.pose.position, party.slacks[i].shift);
    copy.spin_acceleration =
        (1 - memories_[i].held) * body.spin_acceleration + damper * (goal.spin - own.spin) +
        spring * felt((goal.pose.rotation * own.pose.rotation.Inverse()).AsTurn(), party.slacks[i].turn);
  }
}

void Exchange::Remember(double h, const Collider& before, const Impulse& received, int pushers, size_t body) {
  constexpr double kSlowly = 0.05;                    // in an exchange
  constexpr double kSmoothing = 0.04, kMemory = 0.1;  // s
  const ColliderMotion& now = bodies_[body].motion;
  const Vec3 &free = before.acceleration, load = before.inverse_mass / h * received.linear,
             spin_load = before.SpinFrom(received.angular) / h;
  const Vec3 support = (now.velocity - before.motion.velocity) / h - load - free,
             spin_support = (now.spin - before.motion.spin) / h - spin_load;

  // Any faster, it would feed on what it causes.
  Memory& memory = memories_[body];
  if (Square(free) > 0) memory.held += kSlowly * (Resisted(free, support) / Norm(free) - memory.held);

  // An interval that followed each swing of the load would pump energy into it.
  memory.strain +=
      h / (h + kSmoothing) *
      (Resisted(load, support) + before.reach / 2 * Resisted(spin_load, spin_support) - memory.strain);
  memory.peak = std::max(memory.strain, memory.peak / (1 + h / kMemory));
  memory.parties = std::max(pushers, 1);
}

absl::Status Exchange::Trade(double h, Executor& executor) {
  std::vector<Impulse> received(bodies_.size());
  std::vector<int> pushers(bodies_.size());
  for (Party& party : parties_) {
    Guide(h, party);
    party.solver->SetColliders(party.copies, executor);
    if (absl::Status status = party.solver->Proceed(h, executor); !status.ok())
      return party.solver->Blamed(status);
    for (size_t i = 0; i < bodies_.size(); ++i) {
      YieldPoint(100);
      const Impulse& impulse = party.copies[i].received;
      received[i] += impulse;
      pushers[i] += Square(impulse.linear) + Square(impulse.angular) == 0 ? 0 : 1;
    }
  }
  last_ = h;
  if (rigid_ == nullptr) return absl::OkStatus();

  std::vector<std::pair<uint32_t, Impulse>> impulses;
  for (size_t i = 0; i < bodies_.size(); ++i) {
    YieldPoint(100);
    if (pushers[i] > 0) impulses.emplace_back(bodies_[i].id, received[i]);
  }
  if (absl::Status status = rigid_->Proceed(h, impulses, executor); !status.ok())
    return rigid_->Blamed(status);

  const std::vector<Collider> before = std::exchange(bodies_, rigid_->Colliders());
  for (size_t i = 0; i < bodies_.size(); ++i) {
    YieldPoint(100);
    if (before[i].is_dynamic()) Remember(h, before[i], received[i], pushers[i], i);
  }
  return absl::OkStatus();
}

absl::Status Exchange::Step(double dt, Executor& executor) {
  FollowCommands();
  if (rigid_ != nullptr) rigid_->StartStep();
  for (Party& party : parties_) {
    party.solver->StartStep(dt, executor);
    party.solver->SetColliders(party.copies, executor);
  }

  for (double left = dt; left > 0;) {
    // A solver that needs a shorter one fails with its own cause.
    double h = EqualPart(left, std::max(dt / static_cast<double>(max_substeps_), Interval()));
    if (rigid_ != nullptr && rigid_->has_paths()) {
      const absl::StatusOr<double> steered = rigid_->Steer(h, executor);
      if (!steered.ok()) return rigid_->Blamed(steered.status());
      h = *steered;
      bodies_ = rigid_->Colliders();
    }
    if (absl::Status status = Trade(h, executor); !status.ok()) return status;
    left -= h;
  }

  if (rigid_ != nullptr) rigid_->FinishStep();
  for (const Party& party : parties_) party.solver->FinishStep(executor);
  return absl::OkStatus();
}

void Exchange::VisitState(Archive& archive, double time, Executor& executor) {
  if (archive.is_loading()) FollowCommands();
  archive.Records("memories", memories_, [](const Memory& in, Memory& own) {
    own = in;
    return AreSane(in.held, in.strain, in.peak) && IsWithin(in.parties, 1, 100);
  });
  archive.Numbers("last_exchange", std::span(&last_, 1));
  VisitMotions(archive, "exchanged", bodies_);
  for (Party& party : parties_) {
    VisitMotions(archive, "copies", party.copies);
    archive.Records("slacks", party.slacks, [](const Slack& in, Slack& own) {
      own = in;
      return AreSane(in.shift, in.turn);
    });
  }
  if (archive.is_loading()) Introduce(executor);
  for (Party& party : parties_) party.solver->VisitState(archive, time, executor);
}

}  // namespace orrery
