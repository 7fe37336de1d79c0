#include "server/physics/rigid/robot/lanes/stepper.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/robot/lanes/clock.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/rigid/robot/lanes/stepper.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "server/physics/rigid/robot/lanes/constraints-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::rigid::HWY_NAMESPACE {
namespace {

template <typename R>
class LaneStepper {
  using V = Vector<R>;
  using Stage = LaneClock::Stage;
  using Outcome = typename ConstraintLanes<R>::Outcome;
  static constexpr uint32_t kLanes = R::kCount;

  // A degree of freedom's part in a free step.
  struct Sums {
    R rates, accelerations;
    R last_velocity, last_acceleration;  // Of the pass before.
  };

  struct Updates {
    uint32_t rebases = 0;
    R keep, weight, by_stage, by_sums;
  };

 public:
  LaneStepper(const LaneModel& model, double precision, LaneScratch& scratch)
      : model_(model),
        positions_(model.skeleton.start.size()),
        tree_(model.skeleton, model.rests, scratch),
        forces_(model, tree_, scratch),
        constraints_(model, tree_, forces_, precision, scratch),
        base_q_(scratch.TakeZeros<R>(positions_)),
        q_(scratch.TakeZeros<R>(positions_)),
        sums_(scratch.TakeZeros<Sums>(tree_.count)) {
    for (R** const numbers : {&base_v_, &v_, &shift_, &acceleration_, &next_, &escape_, &spare_})
      *numbers = scratch.TakeZeros<R>(tree_.count);
  }

  void Run(std::span<LaneJob> jobs) {
    for (size_t next = 0;;) {
      bool is_busy = false;
      for (uint32_t lane = 0; lane < kLanes; ++lane) {
        if (!clocks_[lane].is_running()) {
          if (jobs_[lane] != nullptr && clocks_[lane].stage() == Stage::kDone) Store(lane, *jobs_[lane]);
          jobs_[lane] = next < jobs.size() ? &jobs[next++] : nullptr;
          if (jobs_[lane] != nullptr) Load(lane, *jobs_[lane]);
        }
        is_busy = is_busy || jobs_[lane] != nullptr;
      }
      if (!is_busy) return;
      YieldPoint(300 * tree_.count + 20 * model_.pairs.size());
      Pass();
    }
  }

 private:
  void Load(uint32_t lane, const LaneJob& job) {
    const Parameters& parameters = *job.parameters;
    const LaneState& state = *job.state;
    if (std::exchange(parameters_[lane], &parameters) != &parameters) {
      SetLaneOfRecords<R>(tree_.masses, lane, std::span(parameters.masses));
      SetLaneOfRecords<R>(forces_.gains, lane, std::span(parameters.gains));
      SetLane(tree_.gravity, lane, parameters.properties.gravity);
    }
    SetLaneOfRecords<R>(forces_.inputs, lane, std::span(state.inputs));
    for (R* const q : {q_, base_q_}) SetLaneOfRecords<R>(q, lane, std::span(state.coordinates.positions));
    for (R* const v : {v_, base_v_}) SetLaneOfRecords<R>(v, lane, std::span(state.coordinates.velocities));
    for (uint32_t dof = 0; dof < tree_.count; ++dof) SetLane(shift_[dof], lane, 0);
    constraints_.Load(lane, parameters, state);
    clocks_[lane] = LaneClock(model_, parameters, state.progress);
  }

  // Adding 0 takes the sign from a zero, which may depend on what the other lanes did.
  void Store(uint32_t lane, LaneJob& job) {
    double size = 0;
    for (size_t i = 0; i < positions_; ++i) size += std::abs(InLane(q_[i], lane));
    for (size_t i = 0; i < tree_.count; ++i)
      size += std::abs(InLane(v_[i], lane)) + 1e-9 * std::abs(InLane(acceleration_[i], lane));
    if (!(size < 1e10)) return;
    LaneState& state = *job.state;
    for (size_t i = 0; i < positions_; ++i) state.coordinates.positions[i] = InLane(q_[i], lane) + 0.0;
    for (size_t i = 0; i < tree_.count; ++i) {
      state.coordinates.velocities[i] = InLane(v_[i], lane) + 0.0;
      state.accelerations[i] = InLane(acceleration_[i], lane) + 0.0;
    }
    for (AxisInput<double>& input : state.inputs) input.effort = 0;
    state.last_pushes.swap(state.pushes);
    state.pushes.clear();
    state.progress = clocks_[lane].progress();
    constraints_.Store(lane, state);
    job.is_done = true;
  }

  template <typename Test>
  HWY_INLINE uint32_t LanesThat(const Test& test) const {
    uint32_t lanes = 0;
    for (uint32_t lane = 0; lane < kLanes; ++lane) lanes |= test(clocks_[lane]) ? 1U << lane : 0;
    return lanes;
  }

  HWY_INLINE void Pass() {
    const uint32_t kicks = LanesThat([](const LaneClock& clock) { return clock.stage() == Stage::kKick; });
    const uint32_t looks = LanesThat([](const LaneClock& clock) { return clock.looks(); });
    const uint32_t running = LanesThat([](const LaneClock& clock) { return clock.is_running(); });
    tree_.FindPoses(q_);
    const R spin = Sqrt(tree_.FindMotions(v_));
    FindEquation(running);
    const KickTimes<R> times = PlanKicks(kicks, spin);
    FindAccelerations(times);
    if (looks != 0) Look(looks, times);
    const Updates updates = PassFreeLanes(running & ~kicks, spin);
    Outcome outcome;
    if (kicks != 0) constraints_.Kick(q_, times, next_, escape_, spare_, outcome);
    ForBits(kicks, [&](uint32_t lane) HWY_ATTR {
      if ((outcome.waiting >> lane & 1U) != 0) return clocks_[lane].Locate(outcome.until_impacts[lane]);
      clocks_[lane].FinishKick((outcome.failed >> lane & 1U) != 0, (outcome.loaded >> lane & 1U) != 0);
    });
    Advance(updates, times, outcome);
  }

  // A force F at an arm r makes a link swing as a spring of F r would (Andrews, Teichmann and Kry 2017). In
  // rad/s.
  HWY_INLINE R FastestSwing() const {
    R most = R::Of(0);
    for (uint32_t dof = 0; dof < tree_.count; ++dof)
      most =
          Max(most, forces_.gains[dof].swing * SumOfAbs(tree_.loads[model_.skeleton.dofs[dof].link].linear));
    return Sqrt(most);
  }

  HWY_INLINE KickTimes<R> PlanKicks(uint32_t kicks, R spin) {
    R drift = R::Of(0), last = drift;
    const R longest =
        kicks == 0 ? drift
                   : Min(R::Of(kLaneTuning.max_angle) / spin, R::Of(kLaneTuning.max_swing) / FastestSwing());
    std::array<uint32_t, 4> kinds{};
    ForBits(kicks, [&](uint32_t lane) HWY_ATTR {
      clocks_[lane].PlanKick(InLane(longest, lane));
      kinds[static_cast<size_t>(clocks_[lane].kick())] |= 1U << lane;
      SetLane(drift, lane, clocks_[lane].step());
      SetLane(last, lane, clocks_[lane].last_drift());
    });
    const Flags<R> flags = Flags<R>::Of(kicks);
    const R span = R::Of(0.5) * (last + drift), inverse = Where(span > R::Of(0), R::Of(1) / span);
    const auto& [plain, approaches, levels, strikes] = kinds;
    return {flags,
            drift,
            span,
            inverse,
            R::Of(0.5) * last * inverse,
            spin,
            plain & (drift > R::Of(0)).Bits(),
            approaches | levels,
            strikes};
  }

  HWY_INLINE void FindEquation(uint32_t running) {
    forces_.AddDrag();
    ForBits(running, [&](uint32_t lane) HWY_ATTR {
      if (!jobs_[lane]->state->pushes.empty()) forces_.AddPushes(lane, jobs_[lane]->state->pushes);
    });
    tree_.FindEquation(acceleration_);
  }

  HWY_INLINE void FindAccelerations(const KickTimes<R>& times) {
    for (uint32_t dof = 0; dof < tree_.count; ++dof) next_[dof] = Select(times.kicks, base_v_[dof], v_[dof]);
    forces_.AddAxes(q_, next_, times, acceleration_);
    tree_.Factor();
    tree_.Solve(acceleration_);
  }

  // Sets `next_` to the velocities that the lanes are about to have if nothing stops them.
  HWY_INLINE void Look(uint32_t looks, const KickTimes<R>& times) {
    R horizon = R::Of(0), lead = horizon;
    ForBits(looks, [&](uint32_t lane) HWY_ATTR {
      SetLane(horizon, lane, clocks_[lane].horizon());
      SetLane(lead, lane, 0.5 * clocks_[lane].lead());
    });
    lead = Select(times.kicks, times.span, lead);
    for (uint32_t dof = 0; dof < tree_.count; ++dof)
      next_[dof] = MulAdd(lead, acceleration_[dof], next_[dof]);
    constraints_.Look(Flags<R>::Of(looks), next_, horizon, times.drift);
  }

  // The square of the difference from a third-order solution, in tolerances, for a step of 6 s. A free body's
  // own velocity does not count as speed, since no observer's does.
  HWY_INLINE R FindError() const {
    R of_speeds = R::Of(0), speeds = of_speeds, of_positions = of_speeds;
    for (uint32_t dof = 0; dof < tree_.count; ++dof) {
      const Skeleton::Dof& own = model_.skeleton.dofs[dof];
      const bool is_flight = !own.turns && model_.skeleton.links[own.link].type == JointType::kFree;
      const R speed = (is_flight ? Abs(v_[dof] - base_v_[dof]) : Max(Abs(v_[dof]), Abs(base_v_[dof]))) +
                      R::Of(kLaneTuning.least_speed);
      const R error = acceleration_[dof] - sums_[dof].last_acceleration, inertia = forces_.gains[dof].inertia;
      of_speeds = MulAdd(inertia * error, error, of_speeds);
      speeds = MulAdd(inertia * speed, speed, speeds);
      of_positions = Max(of_positions, Abs(v_[dof] - sums_[dof].last_velocity));
    }
    return Max(R::Of(1 / math::Squared(kLaneTuning.angle_tolerance)) * of_positions * of_positions,
               of_speeds / (R::Of(math::Squared(kLaneTuning.speed_tolerance)) * speeds));
  }

  HWY_INLINE Updates PassFreeLanes(uint32_t lanes, R spin) {
    const R zero = R::Of(0);
    Updates updates = {0, zero, zero, zero, zero};
    R error = zero;
    if (LanesThat([](const LaneClock& clock) { return clock.stage() == Stage::kEnd; }) != 0) {
      const R sixth = R::Of(1.0 / 6) * Gather<R>([&](uint32_t lane) { return clocks_[lane].step(); });
      error = Sqrt(Sqrt(Sqrt(sixth * sixth * FindError())));
    }
    ForBits(lanes, [&](uint32_t lane) HWY_ATTR {
      LaneClock& clock = clocks_[lane];
      LaneClock::Update update;
      if (clock.looks()) {
        const auto [until_contact, has_overlap] = constraints_.OutlookOf(lane);
        const bool starts = clock.stage() == Stage::kStart;
        update = clock.PassNode(InLane(error, lane), InLane(spin, lane), until_contact, has_overlap);
        if (starts) constraints_.Release(lane);
      } else {
        update = clock.PassStage();
      }
      updates.rebases |= update.rebases ? 1U << lane : 0;
      SetLane(updates.keep, lane, update.keep);
      SetLane(updates.weight, lane, update.weight);
      SetLane(updates.by_stage, lane, update.by_stage);
      SetLane(updates.by_sums, lane, update.by_sums);
    });
    return updates;
  }

  // Moves each lane to the point of its next pass. After a kick, the velocity of that point is extrapolated,
  // unless there was an impact. A lane that waits stays where it is.
  HWY_INLINE void Advance(const Updates& updates, const KickTimes<R>& times, const Outcome& outcome) {
    const R zero = R::Of(0);
    const Flags<R> rebases = Flags<R>::Of(updates.rebases), keeps = updates.keep > zero,
                   moves = updates.weight > zero;
    const Flags<R> waits = Flags<R>::Of(outcome.waiting), kicks = times.kicks & !waits;
    const R lead = Where(!Flags<R>::Of(outcome.struck), R::Of(0.5) * times.drift);
    for (size_t i = 0; i < positions_; ++i) base_q_[i] = Select(rebases | kicks, q_[i], base_q_[i]);

    // The rates of exponential coordinates, to the order that the method needs.
    R* const rates = spare_;
    std::copy_n(v_, tree_.count, rates);
    for (const Skeleton::Link& link : model_.skeleton.links) {
      if (link.type < JointType::kBall) continue;
      const uint32_t dof = link.last_dof - 2;
      const V shift = Select(keeps, VectorFrom(shift_ + dof), V::Zero()), spin = VectorFrom(v_ + dof),
              twisted = Cross(shift, spin);
      PutVector(MulAdd(R::Of(1.0 / 12), Cross(shift, twisted), MulAdd(R::Of(0.5), twisted, spin)),
                rates + dof);
    }
    for (uint32_t dof = 0; dof < tree_.count; ++dof) {
      Sums& sums = sums_[dof];
      const R rate = Where(moves, rates[dof]), acceleration = Where(moves, acceleration_[dof]);
      const R base = Select(rebases, v_[dof], base_v_[dof]);
      sums = {MulAdd(updates.weight, rate, Where(keeps, sums.rates)),
              MulAdd(updates.weight, acceleration, Where(keeps, sums.accelerations)), v_[dof], acceleration};
      const R kicked = next_[dof], mean = (kicked - base) * times.inverse_span;
      const R shift = MulAdd(updates.by_stage, rate, updates.by_sums * sums.rates),
              velocity =
                  MulAdd(updates.by_stage, acceleration, MulAdd(updates.by_sums, sums.accelerations, base));
      shift_[dof] =
          Select(kicks, MulAdd(times.drift, kicked, escape_[dof]), Select(waits, shift_[dof], shift));
      v_[dof] = Select(kicks, MulAdd(lead, mean, kicked), Select(waits, v_[dof], velocity));
      base_v_[dof] = Select(kicks, kicked, base);
      acceleration_[dof] = Select(kicks, mean, acceleration_[dof]);
    }
    Displace();
  }

  HWY_INLINE void Displace() {
    for (const Skeleton::Link& link : model_.skeleton.links) {
      const uint32_t plain = link.type == JointType::kFree ? 3 : DegreesOfFreedom(link.type) == 1 ? 1 : 0;
      for (uint32_t i = 0; i < plain; ++i)
        q_[link.first_position + i] = base_q_[link.first_position + i] + shift_[link.first_dof + i];
      if (link.type < JointType::kBall) continue;
      const uint32_t at = link.first_position + plain;
      const Rotation<R> turned = (Rotation<R>{base_q_[at], VectorFrom(base_q_ + at + 1)} *
                                  Rotation<R>::Turn(VectorFrom(shift_ + link.first_dof + plain)))
                                     .Normalized();
      q_[at] = turned.w;
      PutVector(turned.v, q_ + at + 1);
    }
  }

  const LaneModel& model_;
  const size_t positions_;
  TreeLanes<R> tree_;
  ForceLanes<R> forces_;
  ConstraintLanes<R> constraints_;
  std::array<LaneJob*, kLanes> jobs_{};
  std::array<const Parameters*, kLanes> parameters_{};
  std::array<LaneClock, kLanes> clocks_;

  // The base is the start of a free step, or the last kick. The point of a pass is `shift_` from it.
  R* const base_q_;
  R* const q_;
  Sums* const sums_;
  R *base_v_ = nullptr, *v_ = nullptr, *shift_ = nullptr, *acceleration_ = nullptr;
  R *next_ = nullptr, *escape_ = nullptr, *spare_ = nullptr;
};

using One = Numbers<1>;

// Leaves the mass matrix in the tree, and the negated bias forces in the result.
One* Evaluate(const Parameters& parameters, std::span<const double> positions,
              std::span<const double> velocities, TreeLanes<One>& tree, LaneScratch& scratch) {
  One *const q = scratch.TakeZeros<One>(positions.size()), *const v = scratch.TakeZeros<One>(tree.count);
  SetLaneOfRecords<One>(q, 0, positions);
  SetLaneOfRecords<One>(v, 0, velocities);
  SetLaneOfRecords<One>(tree.masses, 0, std::span(parameters.masses));
  tree.gravity = Broadcast<One>(parameters.properties.gravity);
  tree.FindPoses(q);
  tree.FindMotions(v);
  One* const forces = scratch.Take<One>(tree.count);
  tree.FindEquation(forces);
  for (uint32_t dof = 0; dof < tree.count; ++dof)
    tree.Diagonal(dof) = tree.Diagonal(dof) + One::Of(parameters.gains[dof].armature);
  return forces;
}

}  // namespace

void StepJobs(const LaneModel& model, std::span<LaneJob> jobs, double precision) {
  LaneScratch scratch;
  if (jobs.size() == 1) return LaneStepper<One>(model, precision, scratch).Run(jobs);
  LaneStepper<Numbers<std::min<size_t>(HWY_LANES(double), 8)>>(model, precision, scratch).Run(jobs);
}

EquationOfMotion EvaluateEquation(const Skeleton& skeleton, std::span<const LinkRest> rests,
                                  const Parameters& parameters, const Coordinates& state) {
  LaneScratch scratch;
  TreeLanes<One> tree(skeleton, rests, scratch);
  const One* const forces = Evaluate(parameters, state.positions, state.velocities, tree, scratch);
  const size_t count = tree.count;
  EquationOfMotion equation{std::vector<double>(count * count)};
  for (uint32_t dof = 0; dof < count; ++dof) {
    equation.bias_forces.push_back(-InLane(forces[dof], 0));
    const One* entry = tree.matrix + skeleton.dofs[dof].first_entry;
    for (const uint32_t above : skeleton.ChainOf(dof))
      equation.mass_matrix[dof * count + above] = equation.mass_matrix[above * count + dof] =
          InLane(*entry++, 0);
  }
  return equation;
}

std::vector<double> InvertMassMatrix(const Skeleton& skeleton, std::span<const LinkRest> rests,
                                     const Parameters& parameters, std::span<const double> positions) {
  LaneScratch scratch;
  TreeLanes<One> tree(skeleton, rests, scratch);
  One* const column = Evaluate(parameters, positions, {}, tree, scratch);
  tree.Factor();
  std::vector<double> inverse;
  inverse.reserve(size_t{tree.count} * tree.count);
  for (uint32_t dof = 0; dof < tree.count; ++dof) {
    for (uint32_t i = 0; i < tree.count; ++i) column[i] = One::Of(i == dof ? 1 : 0);
    tree.Solve(column);
    for (uint32_t i = 0; i < tree.count; ++i) inverse.push_back(InLane(column[i], 0));
  }
  return inverse;
}

}  // namespace orrery::rigid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::rigid {

HWY_EXPORT(StepJobs);
HWY_EXPORT(EvaluateEquation);
HWY_EXPORT(InvertMassMatrix);

void StepInLanes(const LaneModel& model, std::span<LaneJob> jobs, double precision) {
  HWY_DYNAMIC_DISPATCH(StepJobs)(model, jobs, precision);
}

EquationOfMotion FindEquationOfMotion(const Skeleton& skeleton, std::span<const LinkRest> rests,
                                      const Parameters& parameters, const Coordinates& state) {
  return HWY_DYNAMIC_DISPATCH(EvaluateEquation)(skeleton, rests, parameters, state);
}

std::vector<double> FindInverseMassMatrix(const Skeleton& skeleton, std::span<const LinkRest> rests,
                                          const Parameters& parameters, std::span<const double> positions) {
  return HWY_DYNAMIC_DISPATCH(InvertMassMatrix)(skeleton, rests, parameters, positions);
}

}  // namespace orrery::rigid
#endif
