#include "server/physics/linear/multigrid.h"

#include <numeric>

#include "absl/container/fixed_array.h"
#include "server/physics/base/check.h"
#include "server/physics/linear/wavefront.h"
#include "server/physics/parallel/flush_denormals.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/linear/multigrid.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/simd_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::linear::HWY_NAMESPACE {

using namespace orrery::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

namespace {

// The smoother's half-sweeps, red and black in turn, before and after each coarse-grid correction.
constexpr int kSweeps = 4;

// A level with its unknowns x and its right-hand side b.
struct LevelArrays {
  HWY_INLINE ptrdiff_t At(int j, int k) const { return j * stride_y + k * stride_z; }

  const Level* level;
  float *x, *b;
  ptrdiff_t stride_y, stride_z;
};

// The stencil coefficients of a row, loaded from its record.
struct RecordTerms {
  HWY_INLINE V Of(Term term, ptrdiff_t i) const { return Load(record + term * pitch + i); }
  HWY_INLINE V Own(ptrdiff_t i) const { return hn::MulAdd(mass, Of(kVolume, i), Of(kSink, i)); }
  HWY_INLINE V IfSolved(V value, ptrdiff_t i) const {
    return hn::IfThenElseZero(Of(kVolume, i) > Splat(0), value);
  }
  HWY_INLINE V OverDiagonal(V value, ptrdiff_t i) const {
    const V diagonal = hn::MulAdd(mass, Of(kVolume, i), Of(kDiagonal, i));
    return hn::IfThenElseZero(diagonal > Splat(0), value / diagonal);
  }

  const float* record;
  size_t pitch;
  V mass;
};

// The stencil coefficients of a row's uniform range, which stay in registers.
struct UniformTerms {
  HWY_INLINE UniformTerms(const RecordTerms& all, int i)
      : own(all.Own(i)), inverse(all.OverDiagonal(Splat(1), i)) {
    for (int term = kLowX; term <= kHighZ; ++term) faces[term] = all.Of(static_cast<Term>(term), i);
  }

  HWY_INLINE V Of(Term term, ptrdiff_t /*i*/) const { return faces[term]; }
  HWY_INLINE V Own(ptrdiff_t /*i*/) const { return own; }
  HWY_INLINE static V IfSolved(V value, ptrdiff_t /*i*/) { return value; }
  HWY_INLINE V OverDiagonal(V value, ptrdiff_t /*i*/) const { return inverse * value; }

  V own, inverse, faces[kHighZ + 1];
};

// One row of x, and its neighbours.
template <bool kIsFlat>
struct Stencil {
  // Calls visit(i, terms) for each vector.
  template <typename Visit>
  HWY_INLINE void ForVectors(int count, const Visit& visit) const {
    ptrdiff_t i = 0;
    for (; i < uniform.begin; i += kWidth) visit(i, terms);
    if (i < uniform.end) {
      for (const UniformTerms same(terms, uniform.begin); i < uniform.end; i += kWidth) visit(i, same);
    }
    for (; i < count; i += kWidth) visit(i, terms);
  }

  // Returns `sum` plus each neighbour times its stencil coefficient. `left` is x[i - 1].
  template <typename Terms>
  HWY_INLINE V NeighborSum(ptrdiff_t i, const Terms& t, V left, V sum) const {
    sum = hn::MulAdd(t.Of(kLowX, i), left, hn::MulAdd(t.Of(kLowX, i + 1), Load(x + i + 1), sum));
    V across = hn::MulAdd(t.Of(kLowZ, i), Load(below + i), t.Of(kHighZ, i) * Load(above + i));
    if constexpr (!kIsFlat)
      across =
          hn::MulAdd(t.Of(kLowY, i), Load(before + i), hn::MulAdd(t.Of(kHighY, i), Load(after + i), across));
    return sum + across;
  }

  // Returns A x. It is computed from differences, which keep their digits where x is large and smooth.
  template <typename Terms>
  HWY_INLINE V Applied(ptrdiff_t i, const Terms& t) const {
    const V own = Load(x + i);
    const V sum = hn::MulAdd(t.Of(kLowX, i), own - Load(x + i - 1),
                             hn::MulAdd(t.Of(kLowX, i + 1), own - Load(x + i + 1), own * t.Own(i)));
    V across = hn::MulAdd(t.Of(kLowZ, i), own - Load(below + i), t.Of(kHighZ, i) * (own - Load(above + i)));
    if constexpr (!kIsFlat) {
      across = hn::MulAdd(t.Of(kLowY, i), own - Load(before + i),
                          hn::MulAdd(t.Of(kHighY, i), own - Load(after + i), across));
    }
    return sum + across;
  }

  RecordTerms terms;
  UniformRange uniform;
  float* x;
  const float *before, *after, *below, *above;
};

template <bool kIsFlat>
class Mgpcg {
 public:
  Mgpcg(const System& system, const Strides& strides, float* coarse, Executor& executor)
      : system_(system), periodic_(system.laplacian.is_periodic), executor_(executor) {
    const std::vector<Level>& levels = system.laplacian.levels;
    levels_.push_back({levels.data(), system.scratch[0], system.right, strides[1], strides[2]});
    for (size_t index = 1; index < levels.size(); ++index) {
      const Level& level = levels[index];
      const auto row = static_cast<ptrdiff_t>(level.pitch), plane = row * level.n[1],
                 size = plane * level.n[2];
      levels_.push_back({&level, coarse + kMaxLanes, coarse + kMaxLanes + size, row, plane});
      coarse += 2 * size + kMaxLanes;
    }
    zeros_.resize(levels[0].pitch);
    per_plane_.resize(levels[0].n[2]);
    per_row_.resize(per_plane_.size() * levels[0].n[1]);
  }

  int Run() {
    double last_product = 0;
    for (int cycle = 1;; ++cycle) {
      VCycle(0);
      const double product = SumOfRows();
      UpdateDirection(cycle == 1 ? 0 : static_cast<float>(product / last_product));
      const double curvature = SumOfRows();
      // This fails only if the residual is too small for floats.
      const bool descends = product > 0 && curvature > 0;
      const float residual =
          UpdateSolution(descends ? static_cast<float>(product / curvature) : 0, cycle == 1);
      if (!descends || !(residual > system_.tolerance) || cycle == Multigrid::kMaxCycles) return cycle;
      last_product = product;
    }
  }

 private:
  double SumOfRows() const { return std::accumulate(per_row_.begin(), per_row_.end(), 0.0); }
  float& SumOfRow(int j, int k) { return per_row_[static_cast<size_t>(k) * levels_[0].level->n[1] + j]; }

  HWY_INLINE Stencil<kIsFlat> StencilAt(const LevelArrays& arrays, float* x, int j, int k) const {
    const Index3& n = arrays.level->n;
    float* const row = x + arrays.At(j, k);
    const auto next = [&](int axis, int index, ptrdiff_t stride, int step) -> const float* {
      if (index + step >= 0 && index + step < n[axis]) return row + step * stride;
      return periodic_[axis] ? row - step * stride * (n[axis] - 1) : zeros_.data();
    };
    return {{arrays.level->Record(j, k), arrays.level->pitch, Splat(system_.mass)},
            arrays.level->UniformRangeOf(j, k),
            row,
            next(1, j, arrays.stride_y, -1),
            next(1, j, arrays.stride_y, 1),
            next(2, k, arrays.stride_z, -1),
            next(2, k, arrays.stride_z, 1)};
  }

  // Sets the ghost cells at both ends of a row. Every stage that writes a row calls it.
  HWY_INLINE void SetGhostCells(float* row, int count) const {
    row[-1] = periodic_[0] ? row[count - 1] : 0;
    row[count] = periodic_[0] ? row[0] : 0;
  }

  // The smoother: a Gauss-Seidel half-sweep over the cells of one colour. With kWithProduct, it also stores
  // each row's part of the dot product of x and b.
  template <bool kFromZero, bool kWithProduct>
  HWY_NOINLINE void Smooth(const LevelArrays& arrays, const Strip& strip, int color, bool backwards) {
    static constexpr float kAlternate[] = {1, 0, 1, 0, 1, 0, 1, 0, 1};
    const int count = arrays.level->n[0], k = strip.k;
    const V zero = Splat(0);
    for (int step = 0; step < strip.end - strip.begin; ++step) {
      const int j = backwards ? strip.end - 1 - step : strip.begin + step;
      const Stencil<kIsFlat> s = StencilAt(arrays, arrays.x, j, k);
      const float* const b = arrays.b + arrays.At(j, k);
      V sum = zero, left = Load(s.x - 1);
      const float* const colors = kAlternate + ((j + k + color) & 1);
      const V every_other = Load(colors);
      s.ForVectors(count, [&](ptrdiff_t i, const auto& terms) HWY_ATTR {
        const auto has_color = (kWidth == 1 ? Load(colors + i % 2) : every_other) > zero;
        const V right = Load(b + i),
                solved = terms.OverDiagonal(kFromZero ? right : s.NeighborSum(i, terms, left, right), i);
        const V value = hn::IfThenElse(has_color, solved, kFromZero ? zero : Load(s.x + i));
        left = Load(s.x + i + kWidth - 1);  // A load that overlapped the store would have to wait for it.
        Store(value, s.x + i);
        if constexpr (kWithProduct) sum = hn::MulAdd(terms.IfSolved(value, i), right, sum);
      });
      SetGhostCells(s.x, count);
      if constexpr (kWithProduct) SumOfRow(j, k) = Sum(sum);
    }
  }

  // Restriction: adds a strip's residuals to the right-hand side of the coarse cells that hold them.
  HWY_NOINLINE void Restrict(const LevelArrays& fine, const LevelArrays& coarse, const Strip& strip) const {
    const Level& level = *fine.level;
    const int count = level.n[0];
    absl::FixedArray<float, 1024> row(level.pitch);
    float* const HWY_RESTRICT residuals = row.data();
    for (int j = strip.begin, k = strip.k; j < strip.end; ++j) {
      const Stencil<kIsFlat> s = StencilAt(fine, fine.x, j, k);
      const float* const b = fine.b + fine.At(j, k);
      residuals[count] = 0;
      s.ForVectors(count, [&](ptrdiff_t i, const auto& terms) HWY_ATTR {
        Store(terms.IfSolved(Load(b + i) - s.Applied(i, terms), i), residuals + i);
      });
      float* const HWY_RESTRICT to = coarse.b + coarse.At(j >> level.shift[1], k >> level.shift[2]);
      if (level.shift[0] == 1) {
        for (ptrdiff_t i = 0; i < (count + 1) / 2; ++i) to[i] += residuals[2 * i] + residuals[2 * i + 1];
      } else {
        for (int i = 0; i < count; ++i) to[i] += residuals[i];
      }
    }
  }

  // Prolongation: adds each coarse cell's correction to its fine cells.
  HWY_NOINLINE void Prolong(const LevelArrays& fine, const LevelArrays& coarse, const Strip& strip) const {
    const Level& level = *fine.level;
    const int count = level.n[0];
    for (int j = strip.begin, k = strip.k; j < strip.end; ++j) {
      float* const HWY_RESTRICT to = fine.x + fine.At(j, k);
      const float* const HWY_RESTRICT from = coarse.x + coarse.At(j >> level.shift[1], k >> level.shift[2]);
      if (level.shift[0] == 1) {
        for (ptrdiff_t i = 0; i < (count + 1) / 2; ++i) {
          to[2 * i] += from[i];
          to[2 * i + 1] += from[i];
        }
      } else {
        for (int i = 0; i < count; ++i) to[i] += from[i];
      }
      SetGhostCells(to, count);
    }
  }

  // One V-cycle from this level down. Post-smoothing mirrors pre-smoothing, so the cycle is symmetric, as
  // conjugate gradients need. Only the rows at the two ends of an odd periodic y or z keep their order.
  void VCycle(size_t index) {
    const LevelArrays& fine = levels_[index];
    if (index + 1 == levels_.size()) {
      const Strip all = {0, 0, fine.level->n[1]};
      return index == 0 ? Smooth<true, true>(fine, all, 0, false) : Smooth<true, false>(fine, all, 0, false);
    }
    const LevelArrays& coarse = levels_[index + 1];
    executor_.ForRanges(coarse.At(0, coarse.level->n[2]), 1 << 16,
                        [&](size_t begin, size_t end) { std::fill(coarse.b + begin, coarse.b + end, 0.0f); });
    Wavefront(fine.level->n, kSweeps + 1, executor_, [&](int sweep, const Strip& strip) HWY_ATTR {
      if (sweep == kSweeps) return Restrict(fine, coarse, strip);
      if (sweep == 0) {
        Smooth<true, false>(fine, strip, 0, false);
      } else {
        Smooth<false, false>(fine, strip, sweep % 2, false);
      }
    });
    VCycle(index + 1);
    Wavefront(fine.level->n, kSweeps + 1, executor_, [&](int sweep, const Strip& strip) HWY_ATTR {
      if (sweep == 0) return Prolong(fine, coarse, strip);
      if (sweep == kSweeps && index == 0) {
        Smooth<false, true>(fine, strip, 0, true);
      } else {
        Smooth<false, false>(fine, strip, (kSweeps - sweep) % 2, true);
      }
    });
  }

  // Updates the search direction, p = z + beta p, where z is the V-cycle's result. Then overwrites z with A
  // p, and stores each row's part of the dot product of p and A p.
  void UpdateDirection(float beta) {
    const LevelArrays& arrays = levels_[0];
    const Index3& n = arrays.level->n;
    Wavefront(n, 2, executor_, [&](int sweep, const Strip& strip) HWY_ATTR {
      const V share = Splat(beta);
      for (int j = strip.begin, k = strip.k; j < strip.end; ++j) {
        const Stencil<kIsFlat> s = StencilAt(arrays, system_.scratch[1], j, k);
        float* const z = arrays.x + arrays.At(j, k);
        if (sweep == 0) {
          for (int i = 0, count = n[0]; i < count; i += kWidth)
            Store(hn::MulAdd(share, Load(s.x + i), Load(z + i)), s.x + i);
          SetGhostCells(s.x, n[0]);
          continue;
        }
        V sum = Splat(0);
        s.ForVectors(n[0], [&](ptrdiff_t i, const auto& terms) HWY_ATTR {
          const V applied = terms.IfSolved(s.Applied(i, terms), i);
          Store(applied, z + i);
          sum = hn::MulAdd(applied, Load(s.x + i), sum);
        });
        SumOfRow(j, k) = Sum(sum);
      }
    });
  }

  // Adds alpha p to the solution, and subtracts alpha A p from the residual. Returns the largest residual.
  float UpdateSolution(float alpha, bool is_first) {
    const LevelArrays& arrays = levels_[0];
    const Index3& n = arrays.level->n;
    executor_.ForRanges(n[2], 1 + (1 << 15) / n[0] / n[1], [&](size_t begin, size_t end) HWY_ATTR {
      const FlushDenormals flush;
      float *const x = system_.solution, *const r = arrays.b;
      const float *const direction = system_.scratch[1], *const applied = arrays.x;
      const V step = Splat(alpha), kept = Splat(is_first ? 0 : 1);
      for (int k = static_cast<int>(begin); k < static_cast<int>(end); ++k) {
        V largest = Splat(0);
        for (int j = 0; j < n[1]; ++j) {
          ForVectors(arrays.At(j, k), n[0], [&](ptrdiff_t at, auto part) HWY_ATTR {
            const V residual = part.Keep(hn::NegMulAdd(step, Load(applied + at), Load(r + at)));
            part.Put(hn::MulAdd(step, Load(direction + at), kept * Load(x + at)), x + at);
            Store(residual, r + at);
            largest = hn::Max(largest, hn::Abs(residual));
          });
        }
        per_plane_[k] = Largest(largest);
      }
    });
    return std::ranges::max(per_plane_);
  }

  const System& system_;
  const std::array<bool, 3> periodic_;
  Executor& executor_;
  std::vector<LevelArrays> levels_;
  std::vector<float> zeros_;
  std::vector<float> per_row_, per_plane_;
};

}  // namespace

int SolveSystem(const System& system, const Strides& strides, float* coarse, Executor& executor) {
  return strides[1] == 0 ? Mgpcg<true>(system, strides, coarse, executor).Run()
                         : Mgpcg<false>(system, strides, coarse, executor).Run();
}

}  // namespace orrery::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::linear {

HWY_EXPORT(SolveSystem);

size_t Multigrid::Floats(const std::vector<Index3>& sizes) {
  size_t floats = kMaxLanes;
  for (size_t index = 1; index < sizes.size(); ++index) {
    const auto [x, y, z] = sizes[index];
    floats += 2 * (Padded(x) + kMaxLanes) * y * z + kMaxLanes;
  }
  return floats;
}

int Multigrid::Solve(const System& system, Executor& executor) {
  ORRERY_DCHECK(!system.laplacian.levels.empty());
  ORRERY_DCHECK(system.solution != system.right && system.scratch[0] != system.scratch[1]);
  std::vector<Index3> sizes;
  for (const Level& level : system.laplacian.levels) sizes.push_back(level.n);
  coarse_.resize(std::max(coarse_.size(), Floats(sizes)));
  return HWY_DYNAMIC_DISPATCH(SolveSystem)(system, strides_, coarse_.data(), executor);
}

}  // namespace orrery::linear
#endif
