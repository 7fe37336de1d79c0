#include "server/physics/linear/sparse_lu.h"

#include <klu.h>

#include <algorithm>
#include <cmath>

#include "server/physics/math/random.h"
#include "server/physics/parallel/yield.h"

namespace orrery::linear {
namespace {

template <typename Scalar>
constexpr bool kIsReal = std::is_same_v<Scalar, double>;

Pattern WithBlocksOfTwo(const Pattern& pattern) {
  if (pattern.rows.size() > INT32_MAX / 4) throw TooDense();
  Pattern twice;
  twice.rows.reserve(4 * pattern.rows.size());
  twice.starts.reserve(2 * pattern.size() + 1);
  for (size_t column = 0; column < 2 * pattern.size(); ++column) {
    for (int index = pattern.starts[column / 2]; index < pattern.starts[column / 2 + 1]; ++index) {
      YieldPoint(5);
      twice.rows.push_back(2 * pattern.rows[index]);
      twice.rows.push_back(2 * pattern.rows[index] + 1);
    }
    twice.starts.push_back(static_cast<int>(twice.rows.size()));
  }
  return twice;
}

// Calls visit(row, column, value) for each entry.
template <typename Visit>
void ForValues(const Pattern& pattern, std::span<const double> values, const Visit& visit) {
  for (size_t column = 0; column < pattern.size(); ++column) {
    YieldPoint(2 * static_cast<size_t>(pattern.starts[column + 1] - pattern.starts[column]));
    for (int index = pattern.starts[column]; index < pattern.starts[column + 1]; ++index)
      visit(static_cast<size_t>(pattern.rows[index]), column, values[index]);
  }
}

}  // namespace

// It owns its matrix, since a factorisation that is abandoned runs to its end.
template <typename Scalar>
struct SparseLu<Scalar>::Pivoted {
  Pivoted(const Pattern& own, const MeteredVector<double>& entries)
      : pattern{CopyOf(own.starts), CopyOf(own.rows)}, values(CopyOf(entries)) {
    klu_defaults(&common);
  }
  Pivoted(const Pivoted&) = delete;
  ~Pivoted() {
    klu_free_numeric(&numeric, &common);
    klu_free_symbolic(&symbolic, &common);
  }

  Pattern pattern;
  MeteredVector<double> values;
  MemoryClaim claim;
  klu_common common{};
  klu_symbolic* symbolic = nullptr;
  klu_numeric* numeric = nullptr;
};

template <typename Scalar>
SparseLu<Scalar>::SparseLu(const Pattern& pattern, bool is_symmetric)
    : pattern_(kIsReal<Scalar> ? Pattern{CopyOf(pattern.starts), CopyOf(pattern.rows)}
                               : WithBlocksOfTwo(pattern)),
      frontal_(pattern_, is_symmetric) {
  Resize(values_, pattern_.rows.size());
  Resize(sums_, pattern_.size());
  Resize(trial_, pattern_.size());
}

template <typename Scalar>
bool SparseLu<Scalar>::IsDiagonallyDominant() {
  std::ranges::fill(sums_, 0);
  ForValues(pattern_, values_, [&](size_t row, size_t column, double value) {
    sums_[row] += (row == column ? 1.001 : -1) * std::abs(value);
  });
  return std::ranges::all_of(sums_, [](double margin) { return margin > 0; });
}

// It tests the backward error of one solution, row by row (Oettli and Prager 1964).
template <typename Scalar>
bool SparseLu<Scalar>::SolvesAccurately() {
  const auto exact = [](size_t i) { return 1 + static_cast<double>(Mix(i) >> 56U) / 256; };
  std::ranges::fill(trial_, 0);
  ForValues(pattern_, values_,
            [&](size_t row, size_t column, double value) { trial_[row] += value * exact(column); });
  frontal_.Solve(trial_.data());
  std::ranges::fill(sums_, 0);
  ForValues(pattern_, values_, [&](size_t row, size_t column, double value) {
    sums_[row] += value * (trial_[column] - exact(column));
  });
  for (double& residual : sums_) residual = std::abs(residual);
  ForValues(pattern_, values_, [&](size_t row, size_t column, double value) {
    sums_[row] -= 1e-9 * std::abs(value * trial_[column]);
  });
  return std::ranges::all_of(sums_, [](double excess) { return excess <= 0; });
}

template <typename Scalar>
void SparseLu<Scalar>::FactorOnDiagonal(std::span<const Scalar> values) {
  YieldPoint(2 * values_.size());
  if constexpr (kIsReal<Scalar>) {
    std::ranges::copy(values, values_.begin());
  } else {
    const Scalar* value = values.data();
    for (size_t column = 0; column < pattern_.size(); column += 2) {
      for (int left = pattern_.starts[column], right = pattern_.starts[column + 1];
           left < pattern_.starts[column + 1]; left += 2, right += 2, ++value) {
        values_[left] = values_[right + 1] = value->real();
        values_[left + 1] = value->imag();
        values_[right] = -value->imag();
      }
    }
  }
  pivoted_ = nullptr;
  frontal_.Factor(values_);
}

template <typename Scalar>
void SparseLu<Scalar>::Factor(std::span<const Scalar> values) {
  FactorOnDiagonal(values);
  if (IsDiagonallyDominant() || SolvesAccurately()) return;

  pivoted_ = std::make_shared<Pivoted>(pattern_, values_);
  pivoted_->claim.Resize(60 * frontal_.entries() + 100 * pattern_.size());
  RunUninterruptible(2 * frontal_.work() + 100.0 * static_cast<double>(values_.size()), [own = pivoted_] {
    int *const starts = own->pattern.starts.data(), *const rows = own->pattern.rows.data();
    own->symbolic = klu_analyze(static_cast<int>(own->pattern.size()), starts, rows, &own->common);
    own->numeric = klu_factor(starts, rows, own->values.data(), own->symbolic, &own->common);
  });
}

template <typename Scalar>
void SparseLu<Scalar>::Solve(Scalar* x) {
  auto* const reals = reinterpret_cast<double*>(x);
  if (!pivoted_) return frontal_.Solve(reals);
  YieldPoint(4 * frontal_.entries());
  const auto size = static_cast<int>(pattern_.size());
  if (klu_solve(pivoted_->symbolic, pivoted_->numeric, size, 1, reals, &pivoted_->common) == 0)
    std::fill_n(reals, size, NAN);
}

template class SparseLu<double>;
template class SparseLu<std::complex<double>>;

}  // namespace orrery::linear
