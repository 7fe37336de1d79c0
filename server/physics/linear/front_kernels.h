// The dense arithmetic of a multifrontal factorisation. Matrices are stored by columns.
#pragma once

#include <cstddef>

namespace orrery::linear {

inline constexpr size_t kPanelColumns = 4;

// A column may be read and written this far beyond its last row.
inline constexpr size_t kFrontPadding = 24;

// c -= a b, where c has `rows` rows and kPanelColumns columns, and a has `depth` columns. Those of both are
// `stride` apart. b is stored by rows.
void SubtractProduct(size_t rows, size_t depth, size_t stride, const double* a, const double* b, double* c);

// The substitutions with the first `pivots` columns of a lower triangle W that has `rows` rows. They solve
// W D^-1 y = x and W^T y = x in place, where D is the diagonal of W.
void SubstituteForward(size_t rows, size_t pivots, const double* w, const double* reciprocals, double* x);
void SubstituteBackward(size_t rows, size_t pivots, const double* w, const double* reciprocals, double* x);

// Adds a lower triangle, packed by columns, to those rows and columns of a front.
void AddUpdate(size_t size, const int* rows, const double* values, size_t stride, double* front);

}  // namespace orrery::linear
