// Solves the constraints of a kick in all lanes, for their impulses p:
//
//   r = r0 + A p,   A = J M^-1 J^T,
//
// where r are the rows' rates. A plain row's impulse is bounded, and a contact's lies in Coulomb's cone. The
// method is projected Gauss-Seidel with a contact as one block, accelerated as a nonsmooth nonlinear
// conjugate gradient method (Silcowitz-Hansen, Niebe and Erleben 2010).
//
// A row may stand for another constraint in each lane, or for none. It then takes no impulse, and adds only
// zeros to that lane's sums, so a lane's result does not depend on the others.
#if defined(ORRERY_ROBOT_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_ROBOT_ROWS_INL_H
#undef ORRERY_ROBOT_ROWS_INL_H
#else
#define ORRERY_ROBOT_ROWS_INL_H
#endif

#include "server/physics/rigid/robot/lanes/tree-inl.h"
#include "server/physics/rigid/robot/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::rigid::HWY_NAMESPACE {

template <typename R>
class RowLanes {
 public:
  using V = Vector<R>;

  // A plain row obeys weight r + softness p = pull, as far as its bounds allow. A contact has three rows, of
  // which the first is the normal's. Their rates have their targets taken off.
  struct Row {
    R lower, upper, weight, softness, pull;
    R friction;        // Of a contact's first row.
    R tolerance;       // Of its rate. It is 0 in a lane where the row stands for nothing.
    R slack;           // A further tolerance for a contact that shares a small patch with others. See Solve.
    R is_barrier;      // 1 if it keeps something from a place, so that it takes part in a projection.
    R overlap;         // How far a projection must then move along it. It is negative if there is room.
    uint64_t support;  // As in TreeLanes::SolveInward.
  };

  RowLanes(const TreeLanes<R>& tree, size_t most, LaneScratch& scratch)
      : rows(scratch.Take<Row>(most)),
        rates(scratch.Take<R>(most)),
        impulses(scratch.Take<R>(most)),
        tree_(tree),
        jacobians_(scratch.Take<R>((most + 3) * tree.count)),
        matrix_(scratch.Take<R>(most * (most + 3))),
        updates_(scratch.Take<Update>(most)),
        inverses_(scratch.Take<Symmetric<R>>(most / 3)),
        momenta_(scratch.Take<Momentum>(most)),
        targets_(scratch.Take<R>(most)) {}

  void Clear() {
    count = plain_count = 0;
    has_slack = false;
  }

  // Adds a row that stands for nothing yet. The plain ones come first.
  HWY_INLINE uint32_t Add(bool is_plain) {
    const R zero = R::Of(0);
    rows[count] = {zero, zero, R::Of(1), zero, zero, zero, zero, zero, zero, zero, 0};
    rates[count] = impulses[count] = zero;
    std::fill_n(JacobianOf(count), tree_.count, zero);
    plain_count += is_plain ? 1 : 0;
    return count++;
  }

  HWY_INLINE R* JacobianOf(uint32_t row) const { return jacobians_ + size_t{row} * tree_.count; }

  // Adds what a change of one impulse does to the rates.
  HWY_INLINE void Spread(uint32_t i, R step) {
    const R* const row = MatrixRow(i);
    for (uint32_t j = 0; j < count; ++j) rates[j] = MulAdd(row[j], step, rates[j]);
  }

  // Of A, once it has been prepared.
  HWY_INLINE R* MatrixRow(uint32_t row) const { return matrix_ + size_t{row} * (count + 3); }

  // Adds J v to the rates, and finds A. A row whose diagonal is below `least` can move nothing, and is
  // dropped.
  HWY_NOINLINE void Prepare(const R* v, R least) {
    std::copy_n(rates, count, targets_);
    for (uint32_t i = 0; i < plain_count; ++i) Reduce<1>(i, v);
    for (uint32_t i = plain_count; i < count; i += 3) Reduce<3>(i, v);
    FindMatrix();
    for (uint32_t i = 0; i < count; i += i < plain_count ? 1 : 3) PrepareUpdate(i, least);
    for (uint32_t i = 0; i < count; ++i) Spread(i, impulses[i]);
  }

  // Returns the last sweep's largest change of a rate in each lane, in tolerances.
  //
  // Points that are close together pass their load back and forth for hundreds of sweeps, which hardly moves
  // anything. So for those, the tolerance is only for what a whole sweep changes.
  HWY_NOINLINE R Solve(Flags<R> lanes) {
    const R zero = R::Of(0), one = R::Of(1);
    Flags<R> is_open = lanes;
    R error = zero, last_progress = zero;
    for (int sweep = 0; sweep < kLaneTuning.max_sweeps; ++sweep) {
      const bool is_accelerated = sweep >= kPlainSweeps;
      for (uint32_t i = 0; i < count && (is_accelerated || has_slack); ++i) {
        momenta_[i].last_impulse = impulses[i];
        momenta_[i].last_rate = rates[i];
      }
      Change change = {zero, zero};
      for (uint32_t i = 0; i < plain_count; ++i) RelaxPlain(i, is_open, change);
      for (uint32_t i = plain_count; i < count; i += 3) RelaxContact(i, is_open, change);
      if (has_slack) change.largest = Max(change.largest, LargestNetChange());
      error = Select(is_open, change.largest, error);
      is_open = is_open & (change.largest > one);
      if (!is_open.Any() || sweep + 1 == kLaneTuning.max_sweeps) break;
      if (is_accelerated)
        Accelerate(sweep == kPlainSweeps, is_open & (change.square < last_progress),
                   change.square / last_progress);
      last_progress = change.square;
    }
    return error;
  }

  // Replaces the impulses by those that move the given lanes out of their overlaps, as if for a second.
  HWY_NOINLINE void Project(Flags<R> moves) {
    constexpr int kSweeps = 4;
    const R zero = R::Of(0);
    for (uint32_t i = 0; i < count; ++i) {
      impulses[i] = zero;
      rates[i] = -rows[i].overlap;
    }
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (uint32_t i = 0; i < count; i += i < plain_count ? 1 : 3) {
        const Flags<R> acts = moves & (rows[i].is_barrier > zero);
        if (!acts.Any()) continue;
        const R step = Where(acts, Max(-rates[i] * updates_[i].by_rate, rows[i].lower - impulses[i]));
        impulses[i] = impulses[i] + step;
        Spread(i, step);
      }
    }
  }

  // The impulses of the rows from `first` on times their J v, less what the tolerances allow.
  HWY_INLINE R WorkFrom(uint32_t first) const {
    R work = R::Of(0);
    for (uint32_t i = first; i < count; ++i) {
      const R allowance = R::Of(kLaneTuning.max_slack) * (rows[i].tolerance + rows[i].slack);
      work = MulAdd(impulses[i], rates[i] - targets_[i] - allowance, work);
    }
    return work;
  }

  // Sets `change` to M^-1 J^T p.
  HWY_NOINLINE void FindChange(R* change) const {
    std::fill_n(change, tree_.count, R::Of(0));
    for (uint32_t i = 0; i < count; ++i) {
      const R* const factor = JacobianOf(i);
      const R impulse = impulses[i];
      ForBits(rows[i].support,
              [&](uint32_t dof) HWY_ATTR { change[dof] = MulAdd(impulse, factor[dof], change[dof]); });
    }
    tree_.SolveOutward(change);
  }

  uint32_t count = 0, plain_count = 0;
  bool has_slack = false;  // Whether any row has.
  Row* const rows;
  R* const rates;
  R* const impulses;  // A first guess, and then the result.

 private:
  static constexpr int kPlainSweeps = 2;

  // A plain row's next impulse is by_impulse p - by_rate r + offset.
  struct Update {
    R by_impulse, by_rate, offset;
    R strictness;  // What a unit impulse does to its rate, in tolerances. It is 0 if the row is dropped.
  };

  struct Momentum {
    R impulse, rate, last_impulse, last_rate;
  };

  struct Change {
    R largest, square;
  };

  // Adds J v to the rates of some rows that have one support, and turns their J into Y.
  template <size_t kRows>
  HWY_INLINE void Reduce(uint32_t first, const R* v) {
    for (uint32_t i = first; i < first + kRows; ++i) {
      const R* const jacobian = JacobianOf(i);
      R rate = rates[i];
      ForBits(rows[first].support,
              [&](uint32_t dof) HWY_ATTR { rate = MulAdd(jacobian[dof], v[dof], rate); });
      rates[i] = rate;
    }
    tree_.template SolveInward<kRows>(JacobianOf(first), rows[first].support);
  }

  // A = Y^T D^-1 Y, where Y = L^-T J^T, four entries at a time.
  HWY_INLINE void FindMatrix() {
    const R zero = R::Of(0);
    const size_t pitch = tree_.count;
    std::fill_n(JacobianOf(count), 3 * pitch, zero);
    std::array<R, kMostLaneDofs> scaled;
    for (uint32_t i = 0; i < count; ++i) {
      ForBits(rows[i].support,
              [&](uint32_t dof) HWY_ATTR { scaled[dof] = JacobianOf(i)[dof] * tree_.inverse_pivots[dof]; });
      R* const row = MatrixRow(i);
      for (uint32_t j = i; j < count; j += 4) {
        const R* const others = JacobianOf(j);
        R first = zero, second = zero, third = zero, fourth = zero;
        ForBits(rows[i].support, [&](uint32_t dof) HWY_ATTR {
          first = MulAdd(scaled[dof], others[dof], first);
          second = MulAdd(scaled[dof], others[pitch + dof], second);
          third = MulAdd(scaled[dof], others[2 * pitch + dof], third);
          fourth = MulAdd(scaled[dof], others[3 * pitch + dof], fourth);
        });
        row[j] = first;
        row[j + 1] = second;
        row[j + 2] = third;
        row[j + 3] = fourth;
      }
      for (uint32_t j = 0; j < i; ++j) row[j] = MatrixRow(j)[i];
    }
  }

  HWY_INLINE Symmetric<R> BlockAt(uint32_t i) const {
    const R *const first = MatrixRow(i) + i, *const second = MatrixRow(i + 1) + i;
    return {first[0], second[1], MatrixRow(i + 2)[i + 2], first[1], first[2], second[2]};
  }

  HWY_INLINE void PrepareUpdate(uint32_t i, R least) {
    Row& row = rows[i];
    const R zero = R::Of(0), one = R::Of(1), diagonal = MatrixRow(i)[i];
    const Flags<R> is_live = (diagonal > least) & (row.tolerance > zero);
    const R inverse = Where(is_live, one / MulAdd(row.weight, diagonal, row.softness));
    updates_[i] = {Where(is_live, NegMulAdd(row.softness, inverse, one)), row.weight * inverse,
                   row.pull * inverse, Where(is_live, diagonal / (row.tolerance + row.slack))};
    impulses[i] = Where(is_live, Clamp(impulses[i], row.lower, row.upper));
    if (i < plain_count) return;

    // A point that can move in only one or two directions has a singular block.
    Symmetric<R> block = BlockAt(i);
    const R little = MulAdd(R::Of(1e-9), block.Trace(), least), sliding = block.yy + block.zz + little;
    inverses_[(i - plain_count) / 3] =
        (block + Symmetric<R>{little, little, little, zero, zero, zero}).Inverse();
    updates_[i + 1].by_rate = R::Of(1.4) / sliding;
    for (uint32_t j = i + 1; j < i + 3; ++j) {
      updates_[j].strictness = Where(is_live, MatrixRow(j)[j] / (row.tolerance + row.slack));
      impulses[j] = Where(is_live, impulses[j]);
    }
  }

  HWY_INLINE R LargestNetChange() const {
    R largest = R::Of(0);
    for (uint32_t i = 0; i < count; ++i) {
      const Row& row = rows[i < plain_count ? i : i - (i - plain_count) % 3];
      largest =
          Max(largest, Where(row.slack > R::Of(0), Abs(rates[i] - momenta_[i].last_rate) / row.tolerance));
    }
    return largest;
  }

  HWY_INLINE void Take(uint32_t i, R step, Change& change) {
    impulses[i] = impulses[i] + step;
    const R size = Abs(step) * updates_[i].strictness;
    change = {Max(change.largest, size), MulAdd(step * step, MatrixRow(i)[i], change.square)};
  }

  HWY_INLINE void RelaxPlain(uint32_t i, Flags<R> is_open, Change& change) {
    const Update& update = updates_[i];
    const R wanted =
        NegMulAdd(update.by_rate, rates[i], MulAdd(update.by_impulse, impulses[i], update.offset));
    const R step = Where(is_open, Clamp(wanted, rows[i].lower, rows[i].upper) - impulses[i]);
    Take(i, step, change);
    Spread(i, step);
  }

  // A contact sticks if the impulse that stops it lies in the cone. Otherwise its friction turns against the
  // slip, and the normal impulse is solved for with friction in that proportion to it.
  HWY_INLINE void RelaxContact(uint32_t i, Flags<R> is_open, Change& change) {
    const R zero = R::Of(0), friction = rows[i].friction;
    const V impulse = VectorFrom(impulses + i), rate = VectorFrom(rates + i);
    const Symmetric<R> block = BlockAt(i);
    const V stuck = impulse - inverses_[(i - plain_count) / 3] * rate;
    const R bound = friction * stuck.x;
    const Flags<R> sticks = (bound > zero) & (MulAdd(stuck.y, stuck.y, stuck.z * stuck.z) < bound * bound);

    const R gain = updates_[i + 1].by_rate;
    const R first = NegMulAdd(gain, rate.y, impulse.y), second = NegMulAdd(gain, rate.z, impulse.z);
    const R scale = friction / Max(Sqrt(MulAdd(first, first, second * second)),
                                   MulAdd(friction, impulse.x, R::Of(1e-100)));
    const V direction = {R::Of(1), scale * first, scale * second};
    const V coupling = {block.xx, block.xy, block.xz};
    const R excess = rate.x + Dot(coupling, MulAdd(impulse.x, direction, -impulse));
    const R normal = Max(impulse.x - excess / Max(Dot(coupling, direction), R::Of(0.2) * block.xx), zero);
    const Flags<R> parts = rate.x > Dot(coupling, impulse);

    const V next = Select(parts, V::Zero(), Select(sticks, stuck, normal * direction));
    const V step = Select(is_open & (updates_[i].strictness > zero), next - impulse, V::Zero());
    Take(i, step.x, change);
    Take(i + 1, step.y, change);
    Take(i + 2, step.z, change);
    const R *const x = MatrixRow(i), *const y = MatrixRow(i + 1), *const z = MatrixRow(i + 2);
    for (uint32_t j = 0; j < count; ++j)
      rates[j] = MulAdd(x[j], step.x, MulAdd(y[j], step.y, MulAdd(z[j], step.z, rates[j])));
  }

  // Lanes whose last sweep changed less than the one before go on along the sum of their changes. The others
  // start that sum anew.
  HWY_INLINE void Accelerate(bool is_first, Flags<R> goes_on, R ratio) {
    const R zero = R::Of(0), share = Where(goes_on, ratio);
    for (uint32_t i = 0; i < count; ++i) {
      Momentum& own = momenta_[i];
      impulses[i] = MulAdd(share, is_first ? zero : own.impulse, impulses[i]);
      rates[i] = MulAdd(share, is_first ? zero : own.rate, rates[i]);
      own.impulse = Where(goes_on, impulses[i] - own.last_impulse);
      own.rate = Where(goes_on, rates[i] - own.last_rate);
    }
  }

  const TreeLanes<R>& tree_;
  R* const jacobians_;  // Prepare turns them into Y.
  R* const matrix_;
  Update* const updates_;
  Symmetric<R>* const inverses_;
  Momentum* const momenta_;
  R* const targets_;  // What the rates have beside J v.
};

}  // namespace orrery::rigid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
