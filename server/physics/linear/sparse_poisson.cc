#include "server/physics/linear/sparse_poisson.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "server/physics/parallel/flush_denormals.h"
#include "server/physics/parallel/yield.h"

namespace orrery::linear {
namespace {

using PoissonRow = SparsePoisson::Row;

constexpr size_t kRowsPerChunk = 2048;
constexpr size_t kCoarsestRows = 16;
constexpr int kCoarsestSweeps = 8;
constexpr float kCoarseScale = 0.5f;

float NeighborSum(const PoissonRow& row, const float* x) {
  const auto term = [&](int way) { return row.weight[way] * x[row.neighbor[way]]; };
  return (term(0) + term(1)) + (term(2) + term(3)) + (term(4) + term(5));
}

// Differences keep their digits where x is large and smooth.
float RowProduct(const PoissonRow& row, float own, const float* x) {
  const auto term = [&](int way) { return row.weight[way] * (own - x[row.neighbor[way]]); };
  return row.anchor * own + (term(0) + term(1)) + (term(2) + term(3)) + (term(4) + term(5));
}

template <typename Visit>
void ForRows(size_t count, Executor& executor, const Visit& visit) {
  executor.ForRanges(count, kRowsPerChunk, [&](size_t begin, size_t end) {
    const FlushDenormals flush;
    for (size_t i = begin; i < end; ++i) visit(i);
  });
}

template <typename TermOf>
double SumOverRows(size_t count, Executor& executor, const TermOf& term_of) {
  struct Sum {
    void Add(const Sum& part) { value += part.value; }
    double value = 0;
  };
  const auto sum_of = [&](size_t begin, size_t end) {
    const FlushDenormals flush;
    Sum sum;
    for (size_t i = begin; i < end; ++i) sum.value += term_of(i);
    return sum;
  };
  return executor.Reduce(count, kRowsPerChunk, Sum(), sum_of).value;
}

}  // namespace

void SparsePoisson::Resize(size_t rows) {
  ResizeScratch(levels_[0].rows, rows);
  ResizeScratch(levels_[0].keys, rows);
}

// The children of a coarse cell are consecutive, since their keys differ only in the last three bits.
void SparsePoisson::ListRows(Level& level) {
  for (auto* list : {&level.colors[0], &level.colors[1], &level.first_child, &level.first_red_child})
    list->clear();
  ResizeScratch(level.parent, level.rows.size());
  const auto mark = [&](uint32_t row) {
    level.first_child.push_back(row);
    level.first_red_child.push_back(static_cast<uint32_t>(level.colors[0].size()));
  };
  for (uint32_t row = 0; row < level.rows.size(); ++row) {
    if (row % 1024 == 0) YieldPoint(4096);
    if (row == 0 || level.keys[row] / 8 != level.keys[row - 1] / 8) mark(row);
    level.parent[row] = static_cast<uint32_t>(level.first_child.size() - 1);
    level.colors[0x96U >> level.keys[row] % 8 & 1U].push_back(row);
  }
  mark(static_cast<uint32_t>(level.rows.size()));
}

void SparsePoisson::Coarsen(const Level& fine, Level& coarse, Executor& executor) {
  const size_t count = fine.first_child.size() - 1;
  ResizeScratch(coarse.rows, count);
  ResizeScratch(coarse.keys, count);
  ResizeScratch(coarse.b, count);
  ResizeScratch(coarse.x, count);
  ForRows(count, executor, [&](size_t parent) {
    Row sum{};
    sum.neighbor.fill(static_cast<uint32_t>(parent));
    for (uint32_t child = fine.first_child[parent]; child < fine.first_child[parent + 1]; ++child) {
      const Row& row = fine.rows[child];
      sum.anchor += kCoarseScale * row.anchor;
      for (unsigned axis = 0; axis < 3; ++axis) {
        const size_t outward = size_t{2} * axis + (fine.keys[child] >> axis & 1U);
        if (row.weight[outward] == 0) continue;
        sum.neighbor[outward] = fine.parent[row.neighbor[outward]];
        sum.weight[outward] += kCoarseScale * row.weight[outward];
      }
    }
    coarse.rows[parent] = sum;
    coarse.keys[parent] = fine.keys[fine.first_child[parent]] / 8;
  });
}

void SparsePoisson::Prepare(Executor& executor) {
  for (depth_ = 1;; ++depth_) {
    if (levels_.size() == depth_) levels_.emplace_back();
    Level& level = levels_[depth_ - 1];
    ForRows(level.rows.size(), executor, [&](size_t i) {
      Row& row = level.rows[i];
      float diagonal = row.anchor;
      for (const float weight : row.weight) diagonal += weight;
      row.inverse_diagonal = diagonal > 0 ? 1 / diagonal : 0;
    });
    ListRows(level);
    if (level.rows.size() <= kCoarsestRows) return;
    Coarsen(level, levels_[depth_], executor);
  }
}

// The sweeps after the correction mirror those before it, which makes the cycle symmetric.
void SparsePoisson::Cycle(size_t depth, const float* b, float* x, Executor& executor) {
  const Level& level = levels_[depth];
  const Row* const rows = level.rows.data();
  const auto relax = [&](int color) {
    const uint32_t* const own = level.colors[color].data();
    ForRows(level.colors[color].size(), executor, [=](size_t k) {
      const uint32_t i = own[k];
      x[i] = (b[i] + NeighborSum(rows[i], x)) * rows[i].inverse_diagonal;
    });
  };
  const bool is_coarsest = depth + 1 == depth_;
  const int sweeps = is_coarsest ? kCoarsestSweeps : depth == 0 ? 1 : 2;

  // From a start of 0, this is the first red sweep. The black one overwrites the rest.
  ForRows(level.rows.size(), executor, [=](size_t i) { x[i] = b[i] * rows[i].inverse_diagonal; });
  for (int half = 1; half < 2 * sweeps; ++half) relax(half % 2);

  // Only red rows have a residual now, and only they need the correction, since a black sweep comes next.
  if (!is_coarsest) {
    Level& coarse = levels_[depth + 1];
    const uint32_t* const red = level.colors[0].data();
    ForRows(coarse.rows.size(), executor, [&](size_t parent) {
      float sum = 0;
      for (uint32_t k = level.first_red_child[parent]; k < level.first_red_child[parent + 1]; ++k)
        sum += b[red[k]] - RowProduct(rows[red[k]], x[red[k]], x);
      coarse.b[parent] = sum;
    });
    Cycle(depth + 1, coarse.b.data(), coarse.x.data(), executor);
    ForRows(level.colors[0].size(), executor, [&](size_t k) { x[red[k]] += coarse.x[level.parent[red[k]]]; });
  }
  for (int half = 2 * sweeps - 1; half >= 0; --half) relax(half % 2);
}

SparsePoisson::Outcome SparsePoisson::Solve(std::span<float> b, std::span<float> x, const Goal& goal,
                                            Term term, Executor& executor) {
  const size_t count = levels_[0].rows.size();
  ORRERY_DCHECK(depth_ > 0 && b.size() == count && x.size() == count);
  ResizeScratch(direction_, count);
  ResizeScratch(product_, count);
  const Row* const rows = levels_[0].rows.data();
  float *const direction = direction_.data(), *const product = product_.data();

  double square = SumOverRows(count, executor, [=](size_t i) {
    x[i] = direction[i] = 0;
    return double{b[i]} * b[i];
  });
  const double enough = std::max(goal.reduction * goal.reduction * square,
                                 goal.residual * goal.residual * static_cast<double>(count));
  int iterations = 0;
  for (double last = HUGE_VAL; square > enough && iterations < goal.iterations; ++iterations) {
    Cycle(0, b.data(), product, executor);
    const double rho = SumOverRows(count, executor, [=](size_t i) { return double{b[i]} * product[i]; });
    const auto beta = static_cast<float>(rho / last);
    last = rho;
    ForRows(count, executor, [=](size_t i) { direction[i] = product[i] + beta * direction[i]; });
    ForRows(count, executor, [=](size_t i) { product[i] = RowProduct(rows[i], direction[i], direction); });
    term(direction_, product_);
    const double curvature =
        SumOverRows(count, executor, [=](size_t i) { return double{direction[i]} * product[i]; });
    if (!(rho > 0 && curvature > 0)) break;
    const auto alpha = static_cast<float>(rho / curvature);
    square = SumOverRows(count, executor, [=](size_t i) {
      x[i] += alpha * direction[i];
      b[i] -= alpha * product[i];
      return double{b[i]} * b[i];
    });
  }
  return {iterations, std::sqrt(square / static_cast<double>(std::max<size_t>(count, 1))), square <= enough};
}

}  // namespace orrery::linear
