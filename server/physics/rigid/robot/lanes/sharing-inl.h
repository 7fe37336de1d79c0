// Evens out the impulses of contacts that statics leaves open, such as the two rims of a wheel.
//
// Gauss-Seidel gives the first row all that it can take, so a symmetric robot would stand lopsided, and slip
// on one side first. Of all impulses that give the same velocities, this picks those of least norm, as equal
// springs would. The part of a contact's impulse that is shared is B x, where B has all three directions if
// it sticks, the normal if it slides, and none if it parts. With that part p0 of what the sweeps have found,
//
//   (B^T A B + e) x = B^T A p0,
//
// where e is just above rounding.
#if defined(ORRERY_ROBOT_SHARING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_ROBOT_SHARING_INL_H
#undef ORRERY_ROBOT_SHARING_INL_H
#else
#define ORRERY_ROBOT_SHARING_INL_H
#endif

#include "server/physics/rigid/robot/lanes/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::rigid::HWY_NAMESPACE {

template <typename R>
class LoadSharing {
 public:
  using V = Vector<R>;

  LoadSharing(RowLanes<R>& rows, size_t most_contacts, LaneScratch& scratch)
      : rows_(rows),
        bases_(scratch.Take<Basis>(most_contacts)),
        matrix_(scratch.Take<R>(9 * most_contacts * most_contacts)),
        effects_(scratch.Take<R>(3 * most_contacts)),
        shares_(scratch.Take<R>(3 * most_contacts)) {}

  // It goes only as far from the rows' impulses as the cones allow. Returns the lanes whose sliding friction
  // it has changed by enough that they must be solved again.
  HWY_NOINLINE Flags<R> Share(Flags<R> lanes) {
    constexpr int kRounds = 3;
    first_ = rows_.plain_count;
    count_ = rows_.count - first_;
    for (uint32_t i = 0; i < count_; i += 3) {
      Classify(i);
      PutVector(bases_[i / 3].Of(VectorFrom(rows_.impulses + first_ + i)), shares_ + i);
    }
    for (uint32_t i = 0; i < count_; ++i) effects_[i] = Effect(i, shares_);

    // A contact that would have to pull is taken to part. A lane that has none finds the same again.
    for (int round = 0; round < kRounds; ++round) {
      FindShares();
      Flags<R> any_pulls = Flags<R>::Of(0);
      for (uint32_t i = 0; i < count_; i += 3) {
        const Flags<R> pulls = shares_[i] < R::Of(0);
        bases_[i / 3].pushes = Where(!pulls, bases_[i / 3].pushes);
        bases_[i / 3].sticks = Where(!pulls, bases_[i / 3].sticks);
        any_pulls = any_pulls | pulls;
      }
      if (!(lanes & any_pulls).Any()) break;
    }

    for (uint32_t i = 0; i < count_; ++i) {
      const R tolerance = ToleranceOf(i - i % 3);
      lanes = lanes & ((Abs(Effect(i, shares_) - effects_[i]) < tolerance) | !(tolerance > R::Of(0)));
    }
    for (uint32_t i = 0; i < count_; i += 3) {
      shares_[i + 1] = MulAdd(bases_[i / 3].first_drag, shares_[i], shares_[i + 1]);
      shares_[i + 2] = MulAdd(bases_[i / 3].second_drag, shares_[i], shares_[i + 2]);
    }
    return Blend(lanes);
  }

 private:
  // A contact's B is diagonal, with 0 or 1 in each place.
  struct Basis {
    HWY_INLINE V Of(const V& a) const { return {pushes * a.x, sticks * a.y, sticks * a.z}; }

    R pushes, sticks;
    R first_drag, second_drag;  // The friction of one that slides, for a unit load.
  };

  // The sweeps leave a few tolerances.
  HWY_INLINE R ToleranceOf(uint32_t contact) const {
    return R::Of(5) * rows_.rows[first_ + contact].tolerance;
  }

  // The rate that some impulses of all contacts give one row.
  HWY_INLINE R Effect(uint32_t row, const R* impulses) const {
    const R* const entries = rows_.MatrixRow(first_ + row) + first_;
    R sum = R::Of(0);
    for (uint32_t i = 0; i < count_; ++i) sum = MulAdd(entries[i], impulses[i], sum);
    return sum;
  }

  HWY_INLINE void Classify(uint32_t i) {
    const R tolerance = ToleranceOf(i), zero = R::Of(0), friction = rows_.rows[first_ + i].friction;
    const V rate = VectorFrom(rows_.rates + first_ + i), impulse = VectorFrom(rows_.impulses + first_ + i);
    const R slip = Sqrt(MulAdd(rate.y, rate.y, rate.z * rate.z));
    const Flags<R> touches = (tolerance > zero) & ((rate.x < tolerance) | (impulse.x > zero)),
                   sticks = slip < tolerance;
    const R drag = Where(!sticks, -friction / Max(slip, R::Of(1e-100))), one = R::Of(1);
    bases_[i / 3] = {Where(touches, one), Where(touches & sticks, one), drag * rate.y, drag * rate.z};
  }

  HWY_INLINE R* Row(uint32_t row) const { return matrix_ + size_t{row} * count_; }

  // Fills the blocks on and below the diagonal.
  HWY_INLINE void FindMatrix() {
    for (uint32_t i = 0; i < count_; i += 3) {
      for (uint32_t j = 0; j <= i; j += 3) {
        const auto part = [&](uint32_t row) HWY_ATTR {
          return bases_[j / 3].Of(VectorFrom(rows_.MatrixRow(first_ + i + row) + first_ + j));
        };
        const V x = part(0), y = part(1), z = part(2);
        const Basis& own = bases_[i / 3];
        PutVector(own.pushes * x, Row(i) + j);
        PutVector(own.sticks * y, Row(i + 1) + j);
        PutVector(own.sticks * z, Row(i + 2) + j);
      }
    }
  }

  // By L D L^T. The diagonal is left with the inverse of D.
  HWY_INLINE void FindShares() {
    FindMatrix();
    R trace = R::Of(1e-90);
    for (uint32_t i = 0; i < count_; ++i) trace = trace + Row(i)[i];
    const R little = R::Of(1e-10) * trace;
    R* const x = shares_;
    for (uint32_t i = 0; i < count_; i += 3) PutVector(bases_[i / 3].Of(VectorFrom(effects_ + i)), x + i);
    for (uint32_t i = 0; i < count_; ++i) {
      R* const row = Row(i);
      for (uint32_t j = 0; j < i; ++j) {
        const R* const other = Row(j);
        R entry = row[j];
        for (uint32_t k = 0; k < j; ++k) entry = NegMulAdd(row[k], other[k], entry);
        row[j] = entry;
      }
      R pivot = row[i] + little;
      for (uint32_t j = 0; j < i; ++j) {
        const R factor = row[j] * Row(j)[j];
        pivot = NegMulAdd(factor, row[j], pivot);
        x[i] = NegMulAdd(factor, x[j], x[i]);
        row[j] = factor;
      }
      row[i] = R::Of(1) / Max(pivot, little);
    }
    for (uint32_t i = 0; i < count_; ++i) x[i] = x[i] * Row(i)[i];
    for (uint32_t i = count_; i-- > 0;) {
      for (uint32_t j = 0; j < i; ++j) x[j] = NegMulAdd(Row(i)[j], x[i], x[j]);
    }
    for (uint32_t i = 0; i < count_; i += 3) PutVector(bases_[i / 3].Of(VectorFrom(x + i)), x + i);
  }

  HWY_INLINE Flags<R> Blend(Flags<R> lanes) {
    const R zero = R::Of(0);
    R* const impulses = rows_.impulses + first_;
    R taken = zero;
    for (const double share : {0.25, 0.5, 1.0}) {
      for (uint32_t i = 0; i < count_; i += 3) {
        const V old = VectorFrom(impulses + i),
                own = MulAdd(R::Of(share), VectorFrom(shares_ + i) - old, old);
        const R bound = R::Of(1.001) * rows_.rows[first_ + i].friction * own.x;
        lanes = lanes & !(own.x < zero) & !(MulAdd(own.y, own.y, own.z * own.z) > bound * bound);
      }
      taken = Select(lanes, R::Of(share), taken);
    }
    std::copy_n(rows_.rates + first_, count_, effects_);
    for (uint32_t i = 0; i < count_; ++i) {
      const R step = Where(taken > zero, taken * (shares_[i] - impulses[i]));
      impulses[i] = impulses[i] + step;
      rows_.Spread(first_ + i, step);
    }
    Flags<R> has_changed = Flags<R>::Of(0);
    for (uint32_t i = 0; i < count_; ++i) {
      const R tolerance = ToleranceOf(i - i % 3);
      has_changed =
          has_changed | ((tolerance > zero) & (Abs(rows_.rates[first_ + i] - effects_[i]) > tolerance));
    }
    return has_changed;
  }

  RowLanes<R>& rows_;
  Basis* const bases_;
  R* const matrix_;
  R* const effects_;  // A p0.
  R* const shares_;
  uint32_t first_ = 0, count_ = 0;  // Of the contacts' rows.
};

}  // namespace orrery::rigid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
