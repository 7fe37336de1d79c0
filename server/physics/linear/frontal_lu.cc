#include "server/physics/linear/frontal_lu.h"

#include <algorithm>

#include "server/physics/linear/front_kernels.h"
#include "server/physics/parallel/yield.h"

namespace orrery::linear {
namespace {

// Fronts up to this size are quicker without SIMD.
constexpr size_t kSmallFront = 8;

}  // namespace

FrontalLu::FrontalLu(const Pattern& pattern, bool is_symmetric)
    : tree_(pattern), sides_(is_symmetric ? 1 : 2) {
  size_t total = 0, largest = 0, top = 0, highest = 0;
  std::vector<size_t> starts;
  for (const AssemblyTree::Front& front : tree_.fronts) {
    YieldPoint(10);
    const size_t border = front.size - front.pivots;
    total += static_cast<size_t>(front.pivots) * front.size;
    largest = std::max<size_t>(largest, front.size);
    for (int child = 0; child < front.children; ++child, starts.pop_back()) top = starts.back();
    if (border > 0) starts.push_back(top);
    top += sides_ * border * (border + 1) / 2;
    highest = std::max(highest, top);
  }
  for (size_t side = 0; side < sides_; ++side) Resize(factors_[side], total);
  Resize(reciprocals_, pattern.size());
  Resize(permuted_, pattern.size());
  Resize(front_, sides_ * (largest + kFrontPadding) * (largest + kPanelColumns));
  Resize(stack_, highest);
  Resize(panel_, kPanelColumns * largest);
}

void FrontalLu::Assemble(const AssemblyTree::Front& front, const AssemblyTree::Entry* entries,
                         std::span<const double> values) {
  const size_t size = front.size;
  if (size <= kSmallFront) {
    stride_ = size;
    side_size_ = size * size;
    std::fill_n(front_.data(), sides_ * side_size_, 0.0);
  } else {
    stride_ = size + kFrontPadding;
    side_size_ = stride_ * (size + kPanelColumns);
    for (size_t side = 0; side < sides_; ++side) {
      for (size_t column = 0; column < size + kPanelColumns; ++column)
        std::fill(Column(side, column) + column / kPanelColumns * kPanelColumns,
                  Column(side, column) + stride_, 0.0);
    }
  }
  for (const AssemblyTree::Entry& entry : std::span(entries, front.entries)) {
    Column(entry.is_upper ? sides_ - 1 : 0, entry.column)[entry.row] = values[entry.index];
  }
  for (const Update& update : std::span(updates_).last(front.children)) {
    YieldPoint(update.size * update.size);
    const int* const rows = &tree_.in_parent[update.border];
    const double* value = &stack_[update.start];
    if (update.size > kSmallFront) {
      for (size_t side = 0; side < sides_; ++side)
        AddUpdate(update.size, rows, value + side * update.size * (update.size + 1) / 2, stride_,
                  Column(side, 0));
      continue;
    }
    for (size_t side = 0; side < sides_; ++side) {
      for (size_t j = 0; j < update.size; ++j) {
        double* const column = Column(side, rows[j]);
        for (size_t i = j; i < update.size; ++i) column[rows[i]] += *value++;
      }
    }
  }
}

// Only side 0 has the diagonal.
void FrontalLu::EliminateColumns(size_t first, size_t pivots_end, size_t columns_end, size_t size,
                                 double* reciprocals) {
  for (size_t p = first; p < pivots_end; ++p) {
    reciprocals[p] = 1 / Column(0, p)[p];
    for (size_t side = 0; side < sides_; ++side) {
      const double* const source = Column(side, p);
      for (size_t j = p + 1; j < columns_end; ++j) {
        const double factor = Column(sides_ - 1 - side, p)[j] * reciprocals[p];
        double* const column = Column(side, j);
        for (size_t i = j; i < size; ++i) column[i] -= factor * source[i];
      }
    }
  }
}

// Each panel of columns first takes the effect of all earlier pivots at once.
void FrontalLu::Eliminate(size_t pivots, size_t size, double* reciprocals) {
  if (size <= kSmallFront) return EliminateColumns(0, pivots, size, size, reciprocals);
  for (size_t first = 0; first < size; first += kPanelColumns) {
    const size_t depth = std::min(first, pivots), end = std::min(first + kPanelColumns, size);
    YieldPoint(depth * (size - first));
    for (size_t side = 0; side < sides_ && depth > 0; ++side) {
      for (size_t p = 0; p < depth; ++p) {
        const double* const other = Column(sides_ - 1 - side, p) + first;
        for (size_t j = 0; j < kPanelColumns; ++j) panel_[kPanelColumns * p + j] = other[j] * reciprocals[p];
      }
      SubtractProduct(size - first, depth, stride_, Column(side, 0) + first, panel_.data(),
                      Column(side, first) + first);
    }
    EliminateColumns(first, std::min(end, pivots), end, size, reciprocals);
  }
}

void FrontalLu::Factor(std::span<const double> values) {
  updates_.clear();
  size_t first = 0, entry = 0, border = 0, stored = 0, top = 0;
  for (const AssemblyTree::Front& front : tree_.fronts) {
    const size_t pivots = front.pivots, size = front.size;
    YieldPoint(30 + size * size);
    Assemble(front, tree_.entries.data() + entry, values);
    for (int child = 0; child < front.children; ++child, updates_.pop_back()) top = updates_.back().start;
    Eliminate(pivots, size, &reciprocals_[first]);

    if (size > pivots) updates_.push_back({top, border, size - pivots});
    for (size_t side = 0; side < sides_; ++side) {
      for (size_t j = 0; j < size; ++j) {
        double* const to = j < pivots ? &factors_[side][stored + j * size + j] : &stack_[top];
        const double* const from = Column(side, j) + j;
        if (size <= kSmallFront) {
          for (size_t i = 0; i < kSmallFront && i < size - j; ++i) to[i] = from[i];
        } else {
          std::copy_n(from, size - j, to);
        }
        top += j < pivots ? 0 : size - j;
      }
    }
    first += pivots;
    entry += front.entries;
    border += size - pivots;
    stored += pivots * size;
  }
}

void FrontalLu::Solve(double* x) {
  YieldPoint(2 * factors_[0].size() + 10 * permuted_.size());
  for (size_t i = 0; i < permuted_.size(); ++i) permuted_[i] = x[tree_.order[i]];
  double *const all = permuted_.data(), *const dense = panel_.data();
  double* own = all;
  const double *reciprocals = reciprocals_.data(), *w = factors_[0].data();
  const int* border = tree_.borders.data();

  for (const AssemblyTree::Front& front : tree_.fronts) {
    const size_t pivots = front.pivots, size = front.size, rest = size - pivots;
    if (size <= 2 * kSmallFront) {
      for (size_t p = 0; p < pivots; ++p) {
        const double factor = own[p] * reciprocals[p];
        for (size_t i = p + 1; i < pivots; ++i) own[i] -= factor * w[p * size + i];
        for (size_t i = 0; i < rest; ++i) all[border[i]] -= factor * w[p * size + pivots + i];
      }
    } else {
      YieldPoint(pivots * size);
      std::fill_n(std::copy_n(own, pivots, dense), rest, 0.0);
      SubstituteForward(size, pivots, w, reciprocals, dense);
      std::copy_n(dense, pivots, own);
      for (size_t i = 0; i < rest; ++i) all[border[i]] += dense[pivots + i];
    }
    own += pivots;
    reciprocals += pivots;
    border += rest;
    w += pivots * size;
  }

  w = factors_[sides_ - 1].data() + factors_[0].size();
  for (auto front = tree_.fronts.rbegin(); front != tree_.fronts.rend(); ++front) {
    const size_t pivots = front->pivots, size = front->size, rest = size - pivots;
    own -= pivots;
    reciprocals -= pivots;
    border -= rest;
    w -= pivots * size;
    if (size <= 2 * kSmallFront) {
      for (size_t p = pivots; p-- > 0;) {
        double value = own[p];
        for (size_t i = rest; i-- > 0;) value -= w[p * size + pivots + i] * all[border[i]];
        for (size_t i = pivots - 1; i > p; --i) value -= w[p * size + i] * own[i];
        own[p] = value * reciprocals[p];
      }
    } else {
      YieldPoint(pivots * size);
      std::copy_n(own, pivots, dense);
      for (size_t i = 0; i < rest; ++i) dense[pivots + i] = all[border[i]];
      SubstituteBackward(size, pivots, w, reciprocals, dense);
      std::copy_n(dense, pivots, own);
    }
  }
  for (size_t i = 0; i < permuted_.size(); ++i) x[tree_.order[i]] = permuted_[i];
}

}  // namespace orrery::linear
