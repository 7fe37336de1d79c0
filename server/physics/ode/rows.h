// The arithmetic of integrators, on a tile of copies. A vector of n components is n rows of `lanes` numbers.
#pragma once

#include <cstddef>
#include <span>

namespace orrery::ode {

struct Shape {
  size_t rows = 0, lanes = 1;

  size_t size() const { return rows * lanes; }
};

struct Term {
  double weight;
  const double* vector;
};

// out = base + h * (the sum of the terms), with an h for each lane. `out` may be any of the inputs.
void Combine(Shape shape, const double* base, const double* h, std::span<const Term> terms, double* out);

inline void Combine(Shape shape, const double* base, const double* h, Term term, double* out) {
  Combine(shape, base, h, std::span(&term, 1), out);
}

bool AllFinite(const double* values, size_t count);

}  // namespace orrery::ode
