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
HWY_EXPORT(SumWide);

void Combine(Shape shape, const double* base, const double* h, std::span<const Term> terms, double* out) {
  if (shape.lanes > 1) return HWY_DYNAMIC_DISPATCH(CombineWide)(shape, base, h, terms, out);
  constexpr size_t kPiece = 4096;
  for (size_t first = 0; first < shape.rows; first += kPiece) {
    const size_t end = std::min(first + kPiece, shape.rows);
    YieldPoint(2 * (end - first) * terms.size());
    for (size_t i = first; i < end; ++i) {
      double sum = terms[0].weight * terms[0].vector[i];
      for (const Term& term : terms.subspan(1)) sum += term.weight * term.vector[i];
      out[i] = base[i] + *h * sum;
    }
  }
}

bool AllFinite(const double* values, size_t count) {
  if (count % kLaneBlock == 0 && std::isfinite(HWY_DYNAMIC_DISPATCH(SumWide)(values, count))) return true;
  return std::all_of(values, values + count, [](double value) { return std::isfinite(value); });
}

}  // namespace orrery::ode
#endif
