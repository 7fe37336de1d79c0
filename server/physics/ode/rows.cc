#include "server/physics/ode/rows.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "server/physics/ode/formula/program.h"
#include "server/physics/parallel/yield.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/ode/rows.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::ode::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<double, kLaneBlock / 2> kDoubles;
constexpr size_t kWidth = hn::MaxLanes(kDoubles);

// With a fixed number of terms, their weights stay in registers.
template <size_t kExtent>
HWY_INLINE void CombineTerms(Shape shape, const double* base, const double* h,
                             std::span<const Term, kExtent> terms, double* out) {
  for (size_t row = 0; row < shape.size(); row += shape.lanes) {
#pragma GCC unroll 2
    for (size_t lane = 0; lane < shape.lanes; lane += kWidth) {
      const size_t i = row + lane;
      auto sum = hn::Set(kDoubles, terms[0].weight) * hn::LoadU(kDoubles, terms[0].vector + i);
      for (size_t j = 1; j < terms.size(); ++j)
        sum = sum + hn::Set(kDoubles, terms[j].weight) * hn::LoadU(kDoubles, terms[j].vector + i);
      hn::StoreU(hn::LoadU(kDoubles, base + i) + hn::LoadU(kDoubles, h + lane) * sum, kDoubles, out + i);
    }
  }
}

void CombineWide(Shape shape, const double* base, const double* h, std::span<const Term> terms, double* out) {
  if (terms.size() == 1) {
    const std::array<Term, 1> own = {terms[0]};
    CombineTerms(shape, base, h, std::span(own), out);
  } else if (terms.size() == 4) {
    const std::array<Term, 4> own = {terms[0], terms[1], terms[2], terms[3]};
    CombineTerms(shape, base, h, std::span(own), out);
  } else {
    CombineTerms(shape, base, h, terms, out);
  }
}

HWY_INLINE auto SumAt(std::span<const Term> terms, size_t i) {
  auto sum = hn::Set(kDoubles, terms[0].weight) * hn::LoadU(kDoubles, terms[0].vector + i);
  for (const Term& term : terms.subspan(1))
    sum = sum + hn::Set(kDoubles, term.weight) * hn::LoadU(kDoubles, term.vector + i);
  return sum;
}

// For one lane, and numbers from `first` to `end`, which are whole blocks. `base` may be null.
void CombineLong(size_t first, size_t end, const double* base, double h, std::span<const Term> terms,
                 double* out) {
  for (size_t i = first; i < end; i += kWidth) {
    const auto sum = SumAt(terms, i);
    hn::StoreU(base != nullptr ? hn::LoadU(kDoubles, base + i) + hn::Set(kDoubles, h) * sum : sum, kDoubles,
               out + i);
  }
}

// Adds the squares of term(place) to the sum of each lane.
template <typename Value>
HWY_INLINE void AddSquares(Shape shape, double* sums, const Value& term) {
  for (size_t row = 0; row < shape.size(); row += shape.lanes) {
    for (size_t lane = 0; lane < shape.lanes; lane += kWidth) {
      const auto value = term(row + lane);
      hn::StoreU(hn::LoadU(kDoubles, sums + lane) + value * value, kDoubles, sums + lane);
    }
  }
}

void AddErrorsWide(Shape shape, Tolerance tolerance, const double* difference, const double* y,
                   const double* out, double* sums) {
  AddSquares(shape, sums, [&](size_t i) HWY_ATTR {
    const auto size = hn::Max(hn::Abs(hn::LoadU(kDoubles, y + i)), hn::Abs(hn::LoadU(kDoubles, out + i)));
    return hn::LoadU(kDoubles, difference + i) /
           (hn::Set(kDoubles, tolerance.absolute) + hn::Set(kDoubles, tolerance.relative) * size);
  });
}

void AddDistancesWide(Shape shape, const double* a, const double* b, double* sums) {
  AddSquares(shape, sums,
             [&](size_t i) HWY_ATTR { return hn::LoadU(kDoubles, a + i) - hn::LoadU(kDoubles, b + i); });
}

void CopyLanesWide(Shape shape, const double* is_taken, const double* from, double* to) {
  for (size_t lane = 0; lane < shape.lanes; lane += kWidth) {
    const auto stays = hn::LoadU(kDoubles, is_taken + lane) == hn::Zero(kDoubles);
    for (size_t i = lane; i < shape.size(); i += shape.lanes)
      hn::StoreU(hn::IfThenElse(stays, hn::LoadU(kDoubles, to + i), hn::LoadU(kDoubles, from + i)), kDoubles,
                 to + i);
  }
}

// A sum is not finite if a term is not, and seldom otherwise.
double SumWide(const double* values, size_t count) {
  auto even = hn::Zero(kDoubles), odd = even;
  for (size_t i = 0; i < count; i += 2 * kWidth) {
    even = even + hn::LoadU(kDoubles, values + i);
    odd = odd + hn::LoadU(kDoubles, values + i + kWidth);
  }
  return hn::GetLane(hn::SumOfLanes(kDoubles, even + odd));
}

}  // namespace orrery::ode::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::ode {

HWY_EXPORT(CombineWide);
HWY_EXPORT(CombineLong);
HWY_EXPORT(AddErrorsWide);
HWY_EXPORT(AddDistancesWide);
HWY_EXPORT(CopyLanesWide);
HWY_EXPORT(SumWide);

namespace {

HWY_NOINLINE void CombineBlocks(size_t count, const double* base, double h, std::span<const Term> terms,
                                double* out) {
  constexpr size_t kPiece = 4096;
  for (size_t first = 0; first < count; first += kPiece) {
    const size_t end = std::min(first + kPiece, count);
    YieldPoint((end - first) * terms.size() / 2);
    HWY_DYNAMIC_DISPATCH(CombineLong)(first, end, base, h, terms, out);
  }
}

// A few numbers go through the terms together, which spares loading those for each.
template <size_t kCount>
HWY_INLINE void CombineFew(size_t first, const double* base, double h, std::span<const Term> terms,
                           double* out) {
  std::array<double, kCount> sums;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (size_t i = 0; i < kCount; ++i) sums[i] = terms[0].weight * terms[0].vector[first + i];
  for (const Term& term : terms.subspan(1)) {
    for (size_t i = 0; i < kCount; ++i) sums[i] += term.weight * term.vector[first + i];
  }
  for (size_t i = 0; i < kCount; ++i)
    out[first + i] = base != nullptr ? base[first + i] + h * sums[i] : sums[i];
}

HWY_INLINE void CombineOne(size_t count, const double* base, double h, std::span<const Term> terms,
                           double* out) {
  size_t first = count / kLaneBlock * kLaneBlock;
  if (first > 0) CombineBlocks(first, base, h, terms, out);
  for (; first + 3 <= count; first += 3) CombineFew<3>(first, base, h, terms, out);
  if (first + 2 == count) CombineFew<2>(first, base, h, terms, out);
  if (first + 1 == count) CombineFew<1>(first, base, h, terms, out);
}

// The sum of the squares of term(i) for each lane. One long lane is taken as rows of a block, for add_wide.
template <typename Wide, typename Value>
void SumSquares(Shape shape, double* sums, const Wide& add_wide, const Value& term) {
  YieldPoint(shape.size());
  std::fill_n(sums, shape.lanes, 0.0);
  if (shape.lanes > 1) return add_wide(shape, sums);
  const size_t blocks = shape.rows < 4 * kLaneBlock ? 0 : shape.rows / kLaneBlock;
  double sum = 0;
  if (blocks > 0) {
    std::array<double, kLaneBlock> parts = {};
    add_wide({blocks, kLaneBlock}, parts.data());
    for (const double part : parts) sum += part;
  }
  for (size_t i = blocks * kLaneBlock; i < shape.rows; ++i) sum += term(i) * term(i);
  *sums = sum;
}

}  // namespace

void Combine(Shape shape, const double* base, const double* h, std::span<const Term> terms, double* out) {
  if (shape.lanes > 1) return HWY_DYNAMIC_DISPATCH(CombineWide)(shape, base, h, terms, out);
  CombineOne(shape.rows, base, *h, terms, out);
}

void AddUp(size_t count, std::span<const Term> terms, double* out) {
  CombineOne(count, nullptr, 1, terms, out);
}

void ErrorNorm(Shape shape, const Tolerance& tolerance, const double* difference, const double* y,
               const double* out, double* norm) {
  SumSquares(
      shape, norm,
      [&](Shape wide, double* sums) {
        HWY_DYNAMIC_DISPATCH(AddErrorsWide)(wide, tolerance, difference, y, out, sums);
      },
      [&](size_t i) { return difference[i] / tolerance.Scale(y[i], out[i]); });
  for (size_t lane = 0; lane < shape.lanes; ++lane)
    norm[lane] = std::sqrt(norm[lane] / static_cast<double>(shape.rows));
}

void SquareDistances(Shape shape, const double* a, const double* b, double* squares) {
  SumSquares(
      shape, squares,
      [&](Shape wide, double* sums) {
        HWY_DYNAMIC_DISPATCH(AddDistancesWide)
        (wide, a, b, sums);
      },
      [&](size_t i) { return a[i] - b[i]; });
}

void CopyLanes(Shape shape, const double* is_taken, const double* from, double* to) {
  if (shape.lanes > 1) return HWY_DYNAMIC_DISPATCH(CopyLanesWide)(shape, is_taken, from, to);
  if (*is_taken != 0) std::copy_n(from, shape.rows, to);
}

bool AllFinite(const double* values, size_t count) {
  const size_t whole = count / kLaneBlock * kLaneBlock;
  const bool has_finite_sum = whole > 0 && std::isfinite(HWY_DYNAMIC_DISPATCH(SumWide)(values, whole));
  return std::all_of(values + (has_finite_sum ? whole : 0), values + count,
                     [](double value) { return std::isfinite(value); });
}

}  // namespace orrery::ode
#endif
