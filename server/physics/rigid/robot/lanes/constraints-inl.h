// The constraints of a kick: which ones each lane has, their rows, and what is kept of their impulses.
//
// A contact or a limit with the gap g may close by no more than that in the next drift h. With the bias b,
// which is how its rate would change if all joints kept their speeds,
//
//   J v + h b / 2 >= -max(g, 0) / h,
//
// and friction holds J v + h b / 2 at 0. A kick that no drift follows holds J v >= 0 for those that have
// arrived. An overlap is never turned into speed: the positions are projected out of it.
//
// Each lane's limits and contacts fill the rows from the first on, so there are only as many rows as the
// busiest lane needs.
#if defined(ORRERY_ROBOT_CONSTRAINTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_ROBOT_CONSTRAINTS_INL_H
#undef ORRERY_ROBOT_CONSTRAINTS_INL_H
#else
#define ORRERY_ROBOT_CONSTRAINTS_INL_H
#endif

#include "server/physics/rigid/robot/lanes/collision-inl.h"
#include "server/physics/rigid/robot/lanes/forces-inl.h"
#include "server/physics/rigid/robot/lanes/sharing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::rigid::HWY_NAMESPACE {

template <typename R>
class ConstraintLanes {
 public:
  using V = Vector<R>;
  static constexpr size_t kLanes = R::kCount;

  // What a lane that moves freely has ahead of it.
  struct Outlook {
    double until_contact = HUGE_VAL;
    bool has_overlap = false;
  };

  ConstraintLanes(const LaneModel& model, const TreeLanes<R>& tree, const ForceLanes<R>& forces,
                  double precision, LaneScratch& scratch)
      : model_(model),
        tree_(tree),
        forces_(forces),
        precision_(precision),
        collision_(model, tree, scratch),
        rows_(tree, MostRows(model), scratch),
        sharing_(rows_, model.pairs.empty() ? 0 : kMostPoints, scratch),
        kept_(scratch.TakeZeros<Kept>(model.axes.size() + model.mimics.size())),
        sources_(scratch.Take<R*>(3 * model.axes.size() + model.mimics.size())),
        signs_(scratch.Take<R>(tree.count)) {
    for (auto& list : limits_) list = {scratch.Take<NearLimit>(model.limited.empty() ? 0 : kMostLimits), 0};
    for (auto& list : impulses_) list = {scratch.Take<Touch>(model.pairs.empty() ? 0 : kMostNearPoints), 0};
  }

  void Load(size_t lane, const Parameters& parameters, const LaneState& state) {
    parameters_[lane] = &parameters;
    SetLane(least_mobility_, lane, 1e-10 / parameters.total_mass);
    SetLane(slop_rate_, lane, kLaneTuning.slop / parameters.longest_kick);
    SetLane(least_span_, lane, 0.1 * parameters.longest_kick);
    SetLane(strictness_, lane, precision_ * kLaneTuning.rate_tolerance / parameters.longest_kick);
    SetLaneOfRecords<R>(kept_, lane, std::span<const AxisForces>(state.forces));
    collision_.touches[lane].count = 0;
    for (const Touch& touch : state.touches) collision_.touches[lane].Add(touch);
    impulses_[lane].count = 0;
  }

  // Sums over rows that stand for nothing can turn -0 into 0, so no zero keeps its sign.
  void Store(size_t lane, LaneState& state) const {
    for (size_t i = 0; i < state.forces.size(); ++i) {
      const auto at = [&](const R& force) { return InLane(force, lane) + 0.0; };
      state.forces[i] = {at(kept_[i].lower), at(kept_[i].upper), at(kept_[i].friction), at(kept_[i].spring),
                         at(kept_[i].actuator)};
    }
    const auto copy = [](std::span<const Touch> from, double scale, std::vector<Touch>& to) {
      to.clear();
      for (const Touch& touch : from)
        to.push_back(
            {touch.pair, touch.position + Vec3(), touch.normal + Vec3(), scale * touch.force + Vec3()});
    };
    copy(collision_.touches[lane].all(), 1, state.touches);
    copy(impulses_[lane].all(), 1 / model_.dt, state.mean_touches);
  }

  // Forgets a lane's forces, when it goes on without kicks.
  void Release(size_t lane) {
    collision_.touches[lane].count = 0;
    for (size_t i = 0; i < model_.axes.size(); ++i) {
      for (R* const force : {&kept_[i].lower, &kept_[i].upper, &kept_[i].spring, &kept_[i].actuator})
        SetLane(*force, lane, 0);
    }
  }

  // Finds the contacts and limits that the lanes which look may reach within `horizon`, at the velocities
  // `v`.
  HWY_NOINLINE void Look(Flags<R> looks, const R* v, R horizon, R drift) {
    collision_.Find(looks, v, horizon, drift);
    for (auto& list : limits_) list.count = 0;
    const R zero = R::Of(0),
            margin = MulAdd(horizon, R::Of(kLaneTuning.speed_margin), R::Of(10 * kLaneTuning.slop));
    for (const uint32_t index : model_.limited) {
      const LaneModel::Axis& axis = model_.axes[index];
      R speed = zero;
      for (const LaneModel::Term& term : axis.terms)
        speed = MulAdd(R::Of(term.coefficient), v[term.dof], speed);
      const auto add = [&](double sign, R gap, R approach) HWY_ATTR {
        ForBits((looks & (gap < MulAdd(horizon, Max(approach, zero), margin * R::Of(axis.size)))).Bits(),
                [&](uint32_t lane) HWY_ATTR {
                  limits_[lane].Add({index, sign, InLane(gap, lane), InLane(approach, lane)});
                });
      };
      add(1, forces_.axes[index].position - R::Of(axis.lower), -speed);
      add(-1, R::Of(axis.upper) - forces_.axes[index].position, speed);
    }
  }

  HWY_INLINE Outlook OutlookOf(size_t lane) const {
    if (collision_.near[lane].count + limits_[lane].count == 0) return {};
    Outlook outlook{.has_overlap = collision_.near[lane].has_overflowed() || limits_[lane].has_overflowed()};
    const auto add = [&](double gap, double approach, double size) {
      if (approach > 0) outlook.until_contact = std::min(outlook.until_contact, gap / approach);
      if (gap < -kLaneTuning.slop * size) outlook.has_overlap = true;
    };
    for (const NearLimit& limit : limits_[lane].all())
      add(limit.gap, limit.approach, model_.axes[limit.axis].size);
    for (const NearPoint& point : collision_.near[lane].all())
      add(point.gap, point.approach, model_.pairs[point.touch.pair].size);
    return outlook;
  }

  // These have a bit for each lane. One that waits has an impact to locate, and has not been kicked.
  struct Outcome {
    uint32_t failed = 0, loaded = 0, struck = 0, waiting = 0;
    std::array<double, kLanes> until_impacts;
  };

  // Changes `v` by the constraints' impulses in the lanes that kick, and sets the displacement `escape` that
  // undoes their overlaps. `change` is scratch memory.
  HWY_NOINLINE void Kick(const R* q, const KickTimes<R>& times, R* v, R* escape, R* change,
                         Outcome& outcome) {
    times_ = times;
    tolerance_ = Select(Flags<R>::Of(times.strikes), R::Of(precision_ * kLaneTuning.rate_tolerance),
                        strictness_ * Max(times.span, least_span_));
    slowest_impact_ =
        Min(Max(R::Of(kLaneTuning.impact_share) * times.spin, R::Of(20 * kLaneTuning.rate_tolerance)),
            slop_rate_ + slop_rate_);
    outcome_ = &outcome;
    overlapping_ = redundant_ = locatable_ = 0;
    rows_.Clear();
    AddAxisRows(q);
    AddLaneRows();
    std::fill_n(escape, tree_.count, R::Of(0));
    if (rows_.count > 0) {
      rows_.Prepare(v, least_mobility_);
      Solve(times.kicks);
      ForBits(times.kicks.Bits(), [&](uint32_t lane) HWY_ATTR { FindImpact(lane); });
      ShareLoads(Flags<R>::Of(redundant_ & ~outcome.waiting));
      rows_.FindChange(change);
      outcome.waiting |= locatable_ & Flings(change).Bits();
      outcome.failed = (outcome.failed | (times.kicks & IsJammed(v)).Bits()) & ~outcome.waiting;
      for (uint32_t dof = 0; dof < tree_.count; ++dof) v[dof] = v[dof] + change[dof];
    }
    times_.kicks = times.kicks & !Flags<R>::Of(outcome.waiting);
    overlapping_ &= ~outcome.waiting;
    KeepForces();
    if (overlapping_ != 0) Escape(escape);
  }

 private:
  static constexpr size_t kMostLimits = 32, kMostPoints = 24;

  struct Kept {
    R lower, upper, friction, spring, actuator;
  };

  struct NearLimit {
    uint32_t axis;
    double sign, gap, approach;
    uint32_t row = 0;
  };

  // Rows for the contacts of one kind: each lane's in its own order.
  struct Slots {
    std::array<std::array<NearPoint*, kMostPoints>, kLanes> points;
    std::array<uint32_t, kLanes> counts;
    uint32_t first_row;
  };

  static size_t MostRows(const LaneModel& model) {
    size_t rows = model.mimics.size() + std::min(2 * model.limited.size(), kMostLimits);
    for (size_t i = 0; i < model.axes.size(); ++i)
      rows += 1 + (model.axes[i].has_actuator_row ? 1 : 0) + (i >= model.skeleton.dofs.size() ? 1 : 0);
    return rows + (model.pairs.empty() ? 0 : 4 * kMostPoints);
  }

  uint64_t SupportOf(const LaneModel::Term& term) const {
    return model_.chains[model_.skeleton.dofs[term.dof].link];
  }

  HWY_INLINE auto& AddAxisRow(std::span<const LaneModel::Term> terms, double size, Flags<R> acts, R bound,
                              R& kept) {
    const uint32_t index = rows_.Add(/*is_plain=*/true);
    auto& row = rows_.rows[index];
    for (const LaneModel::Term& term : terms) {
      rows_.JacobianOf(index)[term.dof] = rows_.JacobianOf(index)[term.dof] + R::Of(term.coefficient);
      row.support |= SupportOf(term);
    }
    row.upper = Where(acts, bound * times_.span);
    row.lower = -row.upper;
    row.tolerance = Where(acts, tolerance_ * R::Of(size));
    rows_.impulses[index] = kept * times_.span;
    sources_[index] = &kept;
    return row;
  }

  HWY_INLINE void AddSpringRow(uint32_t index, R stiffness, R damping, R target, R speed, double most,
                               R& kept) {
    const Flags<R> acts = times_.kicks & (stiffness + damping > R::Of(0));
    if (!acts.Any()) return;
    const auto& own = forces_.axes[index];
    auto& row = AddAxisRow(model_.axes[index].terms, model_.axes[index].size, acts, R::Of(most), kept);
    row.weight = times_.span * MulAdd(stiffness, own.lead, damping * own.share);
    row.softness = R::Of(1);
    row.pull = times_.span * MulAdd(stiffness, target - own.position,
                                    damping * NegMulAdd(R::Of(1) - own.share, own.speed, speed));
  }

  // These are the same in all lanes.
  HWY_INLINE void AddAxisRows(const R* q) {
    const R zero = R::Of(0);
    for (uint32_t i = 0; i < model_.axes.size(); ++i) {
      const LaneModel::Axis& axis = model_.axes[i];
      const AxisGains<R>& gain = forces_.gains[i];
      if (i >= tree_.count)
        AddSpringRow(i, gain.stiffness, gain.damping, R::Of(axis.rest), zero, kUnlimited, kept_[i].spring);
      if (axis.has_actuator_row)
        AddSpringRow(i, gain.actuator_stiffness, gain.actuator_damping, forces_.inputs[i].target,
                     forces_.inputs[i].speed, axis.max_effort, kept_[i].actuator);
      if (const Flags<R> rubs = times_.kicks & (gain.friction > zero); rubs.Any())
        AddAxisRow(axis.terms, axis.size, rubs, gain.friction, kept_[i].friction);
    }
    for (size_t i = 0; i < model_.mimics.size(); ++i) {
      const auto& [terms, offset, size] = model_.mimics[i];
      auto& row =
          AddAxisRow(terms, size, times_.kicks, R::Of(kUnlimited), kept_[model_.axes.size() + i].spring);
      R error = R::Of(offset);
      for (const LaneModel::Term& term : terms)
        error = NegMulAdd(R::Of(term.coefficient), q[term.position], error);
      row.upper = Where(times_.kicks, R::Of(kUnlimited));
      row.lower = -row.upper;
      row.is_barrier = R::Of(1);
      row.overlap = error;
      overlapping_ |= (times_.kicks & (Abs(error) > R::Of(0.01 * kLaneTuning.slop * size))).Bits();
    }
    axis_rows_ = rows_.count;
  }

  // Fills one lane of a row that only pushes. Its tolerance is for no more than the largest size.
  HWY_INLINE void SetBarrier(uint32_t index, uint32_t lane, double gap, double size, double largest_size,
                             double force) {
    auto& row = rows_.rows[index];
    const double drift = InLane(times_.drift, lane), span = InLane(times_.span, lane),
                 slop = kLaneTuning.slop * size;
    SetLane(row.upper, lane, kUnlimited);
    SetLane(row.tolerance, lane, InLane(tolerance_, lane) * std::min(size, largest_size));
    SetLane(row.is_barrier, lane, 1);
    SetLane(row.overlap, lane, std::min(-gap, 10 * slop + kLaneTuning.escape_rate * span * std::abs(gap)));
    SetLane(rows_.rates[index], lane, gap > 0 && drift > 0 ? gap / drift : 0);
    SetLane(rows_.impulses[index], lane, force * span);
    if (gap < -slop) overlapping_ |= 1U << lane;
  }

  R& KeptFor(const NearLimit& limit) const {
    return limit.sign > 0 ? kept_[limit.axis].lower : kept_[limit.axis].upper;
  }

  void AddLimitRows(uint32_t lane) {
    auto& list = limits_[lane];
    const bool drifts = InLane(times_.drift, lane) > 0;
    uint32_t count = 0;
    for (NearLimit limit : list.all()) {
      const double force = InLane(KeptFor(limit), lane);
      if (!drifts && limit.gap > kArrived * kLaneTuning.slop * model_.axes[limit.axis].size && force == 0)
        continue;
      limit.row = axis_rows_ + count;
      if (limit.row == rows_.count) rows_.Add(/*is_plain=*/true);
      const LaneModel::Axis& axis = model_.axes[limit.axis];
      for (const LaneModel::Term& term : axis.terms) {
        R& entry = rows_.JacobianOf(limit.row)[term.dof];
        SetLane(entry, lane, InLane(entry, lane) + limit.sign * term.coefficient);
        rows_.rows[limit.row].support |= SupportOf(term);
      }
      SetBarrier(limit.row, lane, limit.gap, axis.size, HUGE_VAL, force);
      list.records[count++] = limit;
    }
    list.count = count;
  }

  // Gives a lane's points their last forces, and lists those that get rows.
  void ChoosePoints(uint32_t lane) {
    const bool drifts = InLane(times_.drift, lane) > 0;
    const std::span<NearPoint> points = collision_.near[lane].all();
    for (const Touch& last : collision_.touches[lane].all()) {
      NearPoint* nearest = nullptr;
      double least = HUGE_VAL;
      for (NearPoint& point : points) {
        if (point.touch.pair != last.pair) continue;
        if (const double square = Square(point.touch.position - last.position); square < least)
          std::tie(least, nearest) = std::pair(square, &point);
      }
      if (nearest == nullptr) continue;
      nearest->touch.force += last.force;
      nearest->reach = 10;
    }
    for (NearPoint& point : points) {
      if (IsStriking(point, lane)) {
        if ((times_.before_impact >> lane & 1U) != 0) continue;
        if ((times_.strikes >> lane & 1U) != 0) {
          point.reach = 2 * kArrived;
        } else if (!drifts && Square(point.touch.force) == 0 && point.gap > -SlopOf(point)) {
          continue;  // The next step locates its impact.
        }
      }
      if (!drifts && point.gap > point.reach * kLaneTuning.slop * model_.pairs[point.touch.pair].size)
        continue;
      Slots& slots = parameters_[lane]->frictions[point.touch.pair] > 0 ? rough_ : smooth_;
      if (slots.counts[lane] == kMostPoints) {
        outcome_->failed |= 1U << lane;
        return;
      }
      slots.points[lane][slots.counts[lane]++] = &point;
    }
  }

  HWY_INLINE void Solve(Flags<R> lanes) {
    outcome_->failed |=
        (lanes & !(rows_.Solve(lanes) * R::Of(precision_) < R::Of(kLaneTuning.max_slack))).Bits();
  }

  // Where a contact slides, its share of the load changes its friction, and so the velocities.
  HWY_INLINE void ShareLoads(Flags<R> lanes) {
    constexpr int kRounds = 3;
    for (int round = 0; round < kRounds && lanes.Any(); ++round) {
      lanes = sharing_.Share(lanes);
      if (lanes.Any()) Solve(lanes);
    }
  }

  // The drift was planned for the speeds before an impact. One that sets a link spinning must be located, so
  // that the next drift is planned anew.
  HWY_INLINE Flags<R> Flings(const R* change) const {
    return LargestTurn(change) * times_.drift > R::Of(2 * kLaneTuning.max_angle);
  }

  HWY_INLINE R LargestTurn(const R* motion) const {
    R turn = R::Of(0);
    for (uint32_t dof = 0; dof < tree_.count; ++dof) {
      if (model_.skeleton.dofs[dof].turns) turn = Max(turn, Abs(motion[dof]));
    }
    return turn;
  }

  // Contacts and limits do no work, but for a little through their bias. Where they wedge a link, that little
  // takes a huge impulse, which would give more energy than the motion has.
  HWY_INLINE Flags<R> IsJammed(const R* v) const {
    R energy = R::Of(0);
    for (uint32_t dof = 0; dof < tree_.count; ++dof)
      energy = MulAdd(forces_.gains[dof].inertia * v[dof], v[dof], energy);
    return rows_.WorkFrom(axis_rows_) > energy;
  }

  double SlopOf(const NearPoint& point) const {
    return kLaneTuning.slop * model_.pairs[point.touch.pair].size;
  }

  double SlowestImpact(const NearPoint& point, uint32_t lane) const {
    return InLane(slowest_impact_, lane) * model_.pairs[point.touch.pair].size;
  }

  bool IsStriking(const NearPoint& point, uint32_t lane) const {
    return point.closing > SlowestImpact(point, lane);
  }

  bool AreInOnePatch(const Touch& a, const Touch& b) const {
    return a.pair == b.pair && Square(a.position - b.position) < math::Squared(model_.pairs[a.pair].size / 2);
  }

  // Calls visit(point, row, has_friction).
  template <typename Visit>
  HWY_INLINE void ForPoints(uint32_t lane, const Visit& visit) const {
    for (uint32_t slot = 0; slot < smooth_.counts[lane]; ++slot)
      visit(*smooth_.points[lane][slot], smooth_.first_row + slot, false);
    for (uint32_t slot = 0; slot < rough_.counts[lane]; ++slot)
      visit(*rough_.points[lane][slot], rough_.first_row + 3 * slot, true);
  }

  // A kick spreads an impact over its span. That is of second order as long as the other contacts act as they
  // did, so the lane waits to locate an impact that lifts one of them, or makes it slip.
  //
  // It also waits for a piece that passes by. A contact is a plane that the piece must not cross, but unless
  // it is a wall's, that holds only near its point. So the piece may turn out to miss.
  HWY_INLINE void FindImpact(uint32_t lane) {
    const NearPoint* first = nullptr;
    double time = HUGE_VAL;
    ForPoints(lane, [&](const NearPoint& point, uint32_t row, bool /*has_friction*/) HWY_ATTR {
      if (!(InLane(rows_.impulses[row], lane) > 0) || !IsStriking(point, lane)) return;
      const double own = point.gap > kArrived * SlopOf(point) ? point.gap / point.closing : 0;
      if (own < time) std::tie(time, first) = std::pair(own, &point);
    });
    if (first == nullptr) return;
    outcome_->struck |= 1U << lane;
    const double drift = InLane(times_.drift, lane);
    if ((times_.may_wait >> lane & 1U) == 0 || time > drift) return;
    const double share = std::max(1 - time / drift, 0.05);  // Of the impact, that this kick has had.
    bool matters = first->touch.pair >= model_.wall_pairs && first->gap > SlopOf(*first) &&
                   first->square_slip * drift * drift > math::Squared(SlopOf(*first));
    ForPoints(lane, [&](const NearPoint& point, uint32_t row, bool has_friction) HWY_ATTR {
      if (point.gap > SlopOf(point) || IsStriking(point, lane) || AreInOnePatch(point.touch, first->touch))
        return;
      const auto rate = [&](uint32_t axis) { return InLane(rows_.rates[row + axis], lane); };
      const double least = share * SlowestImpact(point, lane);
      const double load = Dot(point.touch.force, point.touch.normal) * InLane(times_.span, lane);
      const bool lifts = load > 0 ? InLane(rows_.impulses[row], lane) <= (1 - share) * load
                                  : point.closing > -least && rate(0) > least + point.gap / drift;
      matters =
          matters || lifts ||
          (has_friction && rate(1) * rate(1) + rate(2) * rate(2) > least * least + 4 * point.square_slip);
    });
    locatable_ |= 1U << lane;
    if (matters) outcome_->waiting |= 1U << lane;
    outcome_->until_impacts[lane] = time;
  }

  // Whether statics may leave open how a lane's contacts share their loads: there are two on one link, or
  // more rows than degrees of freedom.
  bool IsRedundant(uint32_t lane) const {
    uint32_t patches = 0;
    for (uint32_t slot = 0; slot < rough_.counts[lane]; ++slot) {
      const Touch& own = rough_.points[lane][slot]->touch;
      if (slot > 0 && AreInOnePatch(own, rough_.points[lane][slot - 1]->touch)) continue;
      ++patches;
      for (uint32_t other = 0; other < slot; ++other) {
        const Touch& earlier = rough_.points[lane][other]->touch;
        if (LinksOf(own) == LinksOf(earlier) && !AreInOnePatch(own, earlier)) return true;
      }
    }
    return patches > 1 && 3 * patches > tree_.count;
  }

  std::pair<uint32_t, uint32_t> LinksOf(const Touch& touch) const {
    return {model_.pieces[model_.pairs[touch.pair].a].link, model_.pieces[model_.pairs[touch.pair].b].link};
  }

  HWY_INLINE void AddLaneRows() {
    smooth_.counts = rough_.counts = {};
    ForBits(times_.kicks.Bits(), [&](uint32_t lane) HWY_ATTR {
      if (collision_.near[lane].has_overflowed() || limits_[lane].has_overflowed())
        outcome_->failed |= 1U << lane;
      AddLimitRows(lane);
      ChoosePoints(lane);
      if (IsRedundant(lane)) redundant_ |= 1U << lane;
    });
    for (Slots* const slots : {&smooth_, &rough_}) {
      slots->first_row = rows_.count;
      for (uint32_t slot = 0; slot < std::ranges::max(slots->counts); ++slot)
        AddContactRows(*slots, slot, slots == &rough_);
    }
  }

  // Two unit vectors at right angles to a normal (Duff and others 2017).
  static std::array<Vec3, 2> TangentsOf(const Vec3& n) {
    const double sign = n.z < 0 ? -1 : 1, a = -1 / (sign + n.z), b = n.x * n.y * a;
    return {Vec3{1 + sign * n.x * n.x * a, sign * b, -sign * n.x}, Vec3{b, sign + n.y * n.y * a, -n.y}};
  }

  // How far a point is from the others of its pair that are close to it, or 0 if it has none.
  double PatchWidth(const Slots& slots, uint32_t lane, uint32_t slot) const {
    const Touch& own = slots.points[lane][slot]->touch;
    double square = 0;
    for (uint32_t i = std::max(slot, 3U) - 3; i < std::min(slot + 4, slots.counts[lane]); ++i) {
      const Touch& other = slots.points[lane][i]->touch;
      if (other.pair != own.pair || i == slot) continue;
      const double apart = Square(other.position - own.position);
      if (apart < math::Squared(model_.pairs[own.pair].size / 2)) square = std::max(square, apart);
    }
    return square > 0 ? std::sqrt(square) : 0;
  }

  HWY_NOINLINE void AddContactRows(const Slots& slots, uint32_t slot, bool has_friction) {
    const uint32_t first = rows_.count, count = has_friction ? 3 : 1;
    for (uint32_t i = 0; i < count; ++i) rows_.Add(/*is_plain=*/!has_friction);
    std::array<V, 3> directions = {V::Zero(), V::Zero(), V::Zero()};
    V position = V::Zero(), bias = V::Zero(), force = V::Zero();
    std::fill_n(signs_, tree_.count, R::Of(0));
    uint64_t support = 0;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      if (slot >= slots.counts[lane]) continue;
      const NearPoint& point = *slots.points[lane][slot];
      const LaneModel::Pair& pair = model_.pairs[point.touch.pair];
      const auto chain_of = [&](uint32_t piece) {
        return model_.pieces[piece].link == kNone ? 0 : model_.chains[model_.pieces[piece].link];
      };
      const uint64_t a = chain_of(pair.a), b = chain_of(pair.b);
      ForBits(b & ~a, [&](uint32_t dof) HWY_ATTR { SetLane(signs_[dof], lane, 1); });
      ForBits(a & ~b, [&](uint32_t dof) HWY_ATTR { SetLane(signs_[dof], lane, -1); });
      support |= a | b;
      SetBarrier(first, lane, point.gap, pair.size, parameters_[lane]->largest_size, 0);
      SetLane(rows_.rows[first].friction, lane, parameters_[lane]->frictions[point.touch.pair]);
      SetLane(position, lane, point.touch.position);
      SetLane(bias, lane, point.bias);
      SetLane(force, lane, point.touch.force);
      SetLane(directions[0], lane, point.touch.normal);
      if (const double width = PatchWidth(slots, lane, slot); width > 0) {
        SetLane(rows_.rows[first].slack, lane, kLaneTuning.speed_margin * width);
        rows_.has_slack = true;
      }
      if (!has_friction) continue;
      const auto [u, w] = TangentsOf(point.touch.normal);
      SetLane(directions[1], lane, u);
      SetLane(directions[2], lane, w);
    }
    for (uint32_t i = 0; i < count; ++i) {
      rows_.rows[first + i].support = support;
      rows_.rates[first + i] =
          MulAdd(R::Of(0.5) * times_.drift, Dot(directions[i], bias), rows_.rates[first + i]);
      rows_.impulses[first + i] = times_.span * Dot(directions[i], force);
    }
    ForBits(support, [&](uint32_t dof) HWY_ATTR {
      const V motion =
          signs_[dof] * tree_.motions[dof].At(position - tree_.OriginOf(model_.skeleton.dofs[dof].link));
      for (uint32_t i = 0; i < count; ++i) rows_.JacobianOf(first + i)[dof] = Dot(directions[i], motion);
    });
  }

  void KeepTouch(uint32_t lane, Touch touch, uint32_t row, bool has_friction, uint64_t& taken) {
    const double push = InLane(rows_.impulses[row], lane);
    if (!(push > 0)) return;
    Vec3 impulse = push * touch.normal;
    if (has_friction) {
      const auto [u, w] = TangentsOf(touch.normal);
      impulse += InLane(rows_.impulses[row + 1], lane) * u + InLane(rows_.impulses[row + 2], lane) * w;
    }
    touch.force = InLane(times_.inverse_span, lane) * impulse;
    collision_.touches[lane].Add(touch);
    outcome_->loaded |= 1U << lane;
    touch.force = impulse;
    AddImpulse(lane, touch, taken);
  }

  // It goes to the nearest point of its pair that has had none in this kick. Those have a bit in `taken`.
  void AddImpulse(uint32_t lane, const Touch& touch, uint64_t& taken) {
    const std::span<Touch> sums = impulses_[lane].all();
    size_t nearest = sums.size();
    double least = HUGE_VAL;
    for (size_t i = 0; i < sums.size(); ++i) {
      if (sums[i].pair != touch.pair || (taken >> i & 1U) != 0) continue;
      if (const double square = Square(sums[i].position - touch.position); square < least)
        std::tie(least, nearest) = std::pair(square, i);
    }
    taken |= uint64_t{1} << nearest;
    if (nearest == sums.size()) {
      impulses_[lane].Add(touch);
      if (impulses_[lane].has_overflowed()) outcome_->failed |= 1U << lane;
    } else {
      sums[nearest] = {touch.pair, touch.position, touch.normal, sums[nearest].force + touch.force};
    }
  }

  HWY_INLINE void KeepForces() {
    for (uint32_t row = 0; row < axis_rows_; ++row)
      *sources_[row] = Select(times_.kicks & (rows_.rows[row].tolerance > R::Of(0)),
                              rows_.impulses[row] * times_.inverse_span, *sources_[row]);
    for (const uint32_t axis : model_.limited) {
      kept_[axis].lower = Where(!times_.kicks, kept_[axis].lower);
      kept_[axis].upper = Where(!times_.kicks, kept_[axis].upper);
    }
    ForBits(times_.kicks.Bits(), [&](uint32_t lane) HWY_ATTR {
      for (const NearLimit& limit : limits_[lane].all()) {
        const double impulse = InLane(rows_.impulses[limit.row], lane);
        SetLane(KeptFor(limit), lane, impulse * InLane(times_.inverse_span, lane));
        if (impulse > 0) outcome_->loaded |= 1U << lane;
      }
      collision_.touches[lane].count = 0;
      uint64_t taken = 0;
      ForPoints(lane, [&](const NearPoint& point, uint32_t row, bool has_friction)
                          HWY_ATTR { KeepTouch(lane, point.touch, row, has_friction, taken); });
    });
  }

  // The move is cut to what the rows' linear model is good for.
  HWY_INLINE void Escape(R* escape) {
    rows_.Project(Flags<R>::Of(overlapping_));
    rows_.FindChange(escape);
    const R turn = Max(LargestTurn(escape), R::Of(kLaneTuning.max_angle));
    const R share = R::Of(kLaneTuning.max_angle) / turn;
    for (uint32_t dof = 0; dof < tree_.count; ++dof) escape[dof] = share * escape[dof];
  }

  const LaneModel& model_;
  const TreeLanes<R>& tree_;
  const ForceLanes<R>& forces_;
  const double precision_;
  CollisionLanes<R> collision_;
  RowLanes<R> rows_;
  LoadSharing<R> sharing_;
  Kept* const kept_;
  R** const sources_;  // For each of the first `axis_rows_` rows, where its force is kept.
  R* const signs_;     // For each degree of freedom: 1 if it moves only b of a contact, and -1 if only a.
  uint32_t axis_rows_ = 0;
  std::array<ShortList<NearLimit, kMostLimits>, kLanes> limits_;
  Slots smooth_, rough_;
  std::array<const Parameters*, kLanes> parameters_{};
  // The impulses of this step, in the place of the forces.
  std::array<ShortList<Touch, kMostNearPoints>, kLanes> impulses_;
  R least_mobility_ = R::Of(1), strictness_ = R::Of(0), least_span_ = R::Of(0), tolerance_;
  R slop_rate_ = R::Of(0),
    slowest_impact_;  // In sizes a second. The first covers a slop in the longest kick.
  KickTimes<R> times_;
  Outcome* outcome_ = nullptr;
  uint32_t overlapping_ = 0, redundant_ = 0, locatable_ = 0;  // These have a bit for each lane.
};

}  // namespace orrery::rigid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
