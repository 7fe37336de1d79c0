#include "server/physics/linear/sparse_system.h"

#include <algorithm>
#include <numeric>

namespace orrery::linear {

template <typename Scalar>
void SparseSystem<Scalar>::Analyze(size_t size) {
  std::vector<int> ends(size + 1), by_column;
  YieldPoint(5 * entries_.size());
  for (const Entry& entry : entries_) ++ends[entry.column + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Resize(by_column, entries_.size());
  for (size_t i = 0; i < entries_.size(); ++i) {
    YieldPoint(5);
    by_column[ends[entries_[i].column]++] = static_cast<int>(i);
  }

  Pattern pattern;
  Resize(slots_, entries_.size());
  for (size_t column = 0, first = 0; column < size; first = ends[column++]) {
    const auto own = std::span(by_column).subspan(first, ends[column] - first);
    YieldPoint(30 * own.size());
    std::ranges::sort(own, {}, [&](int i) { return entries_[i].row; });
    for (const int i : own) {
      MakeRoom(pattern.rows);
      if (i == own[0] || entries_[i].row != pattern.rows.back()) pattern.rows.push_back(entries_[i].row);
      slots_[i] = static_cast<int>(pattern.rows.size()) - 1;
    }
    pattern.starts.push_back(static_cast<int>(pattern.rows.size()));
  }
  Resize(values_, pattern.rows.size());
  for (size_t i = 0; i < entries_.size(); ++i) {
    YieldPoint(5);
    values_[slots_[i]] += entries_[i].value;
  }
  entries_ = decltype(entries_)();
  factors_.emplace(pattern, is_symmetric_);
}

template <typename Scalar>
void SparseSystem<Scalar>::Factor(size_t size) {
  if (!factors_) Analyze(size);
  factors_->FactorOnDiagonal(values_);
}

template class SparseSystem<double>;
template class SparseSystem<std::complex<double>>;

}  // namespace orrery::linear
