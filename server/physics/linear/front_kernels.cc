#include "server/physics/linear/front_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/linear/front_kernels.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::linear::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<double, kFrontPadding / 3> kDoubles;
constexpr size_t kWidth = hn::MaxLanes(kDoubles);
using Doubles = decltype(hn::Zero(kDoubles));

template <size_t kVectors>
HWY_INLINE void SubtractFromTile(size_t depth, size_t stride, const double* a, const double* b, double* c) {
  Doubles sums[kPanelColumns * kVectors];
#pragma GCC unroll 12
  for (size_t i = 0; i < kPanelColumns * kVectors; ++i)
    sums[i] = hn::LoadU(kDoubles, c + i / kVectors * stride + i % kVectors * kWidth);
  for (size_t p = 0; p < depth; ++p, a += stride, b += kPanelColumns) {
#pragma GCC unroll 12
    for (size_t i = 0; i < kPanelColumns * kVectors; ++i)
      sums[i] = hn::NegMulAdd(hn::LoadU(kDoubles, a + i % kVectors * kWidth),
                              hn::Set(kDoubles, b[i / kVectors]), sums[i]);
  }
#pragma GCC unroll 12
  for (size_t i = 0; i < kPanelColumns * kVectors; ++i)
    hn::StoreU(sums[i], kDoubles, c + i / kVectors * stride + i % kVectors * kWidth);
}

void SubtractProductWide(size_t rows, size_t depth, size_t stride, const double* a, const double* b,
                         double* c) {
  size_t row = 0;
  for (; row + 2 * kWidth < rows; row += 3 * kWidth) SubtractFromTile<3>(depth, stride, a + row, b, c + row);
  if (row + kWidth < rows) {
    SubtractFromTile<2>(depth, stride, a + row, b, c + row);
  } else if (row < rows) {
    SubtractFromTile<1>(depth, stride, a + row, b, c + row);
  }
}

// The rows rise, and most come in runs.
void AddUpdateWide(size_t size, const int* rows, const double* values, size_t stride, double* front) {
  const hn::CappedTag<double, 4> tag;
  constexpr size_t kRun = hn::MaxLanes(tag);
  for (size_t j = 0; j < size; values += size - ++j) {
    double* const column = front + rows[j] * stride;
    for (size_t i = j; i < size;) {
      if (i + kRun <= size && rows[i + kRun - 1] - rows[i] == kRun - 1) {
        hn::StoreU(hn::LoadU(tag, column + rows[i]) + hn::LoadU(tag, values + i), tag, column + rows[i]);
        i += kRun;
      } else {
        column[rows[i]] += values[i];
        ++i;
      }
    }
  }
}

void ForwardWide(size_t rows, size_t pivots, const double* w, const double* reciprocals, double* x) {
  for (size_t p = 0; p < pivots; ++p, w += rows) {
    const double factor = x[p] * reciprocals[p];
    size_t i = p + 1;
    for (; (rows - i) % kWidth != 0; ++i) x[i] -= factor * w[i];
    for (; i < rows; i += kWidth)
      hn::StoreU(
          hn::NegMulAdd(hn::Set(kDoubles, factor), hn::LoadU(kDoubles, w + i), hn::LoadU(kDoubles, x + i)),
          kDoubles, x + i);
  }
}

void BackwardWide(size_t rows, size_t pivots, const double* w, const double* reciprocals, double* x) {
  for (size_t p = pivots; p-- > 0;) {
    const double* const column = w + p * rows;
    Doubles even = hn::Zero(kDoubles), odd = even;
    size_t end = rows;
    for (; end > p + 2 * kWidth; end -= 2 * kWidth) {
      even =
          hn::MulAdd(hn::LoadU(kDoubles, column + end - kWidth), hn::LoadU(kDoubles, x + end - kWidth), even);
      odd = hn::MulAdd(hn::LoadU(kDoubles, column + end - 2 * kWidth),
                       hn::LoadU(kDoubles, x + end - 2 * kWidth), odd);
    }
    double sum = hn::GetLane(hn::SumOfLanes(kDoubles, even + odd));
    for (; end > p + 1; --end) sum += column[end - 1] * x[end - 1];
    x[p] = (x[p] - sum) * reciprocals[p];
  }
}

}  // namespace orrery::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::linear {

HWY_EXPORT(SubtractProductWide);
HWY_EXPORT(AddUpdateWide);
HWY_EXPORT(ForwardWide);
HWY_EXPORT(BackwardWide);

void SubtractProduct(size_t rows, size_t depth, size_t stride, const double* a, const double* b, double* c) {
  HWY_DYNAMIC_DISPATCH(SubtractProductWide)(rows, depth, stride, a, b, c);
}

void AddUpdate(size_t size, const int* rows, const double* values, size_t stride, double* front) {
  HWY_DYNAMIC_DISPATCH(AddUpdateWide)(size, rows, values, stride, front);
}

void SubstituteForward(size_t rows, size_t pivots, const double* w, const double* reciprocals, double* x) {
  HWY_DYNAMIC_DISPATCH(ForwardWide)(rows, pivots, w, reciprocals, x);
}

void SubstituteBackward(size_t rows, size_t pivots, const double* w, const double* reciprocals, double* x) {
  HWY_DYNAMIC_DISPATCH(BackwardWide)(rows, pivots, w, reciprocals, x);
}

}  // namespace orrery::linear
#endif
