// The arithmetic of integrators, on a tile of copies. A vector of n components is n rows of `lanes` numbers.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <new>
#include <span>
#include <vector>

namespace orrery::ode {

template <typename T>
struct CacheLineAllocator {
  using value_type = T;

  T* allocate(size_t count) {
    return static_cast<T*>(::operator new (count * sizeof(T), std::align_val_t{64}));
  }
  void deallocate(T* data, size_t /*count*/) { ::operator delete (data, std::align_val_t{64}); }
  bool operator==(const CacheLineAllocator&) const = default;
};

// SIMD vectors that straddle two cache lines take twice as long.
using Numbers = std::vector<double, CacheLineAllocator<double>>;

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

// out = the sum of the terms, for so many numbers. `out` may be any of the inputs.
void AddUp(size_t count, std::span<const Term> terms, double* out);

inline void AddUp(size_t count, std::initializer_list<Term> terms, double* out) {
  AddUp(count, std::span(terms), out);
}

struct Tolerance {
  double relative = 1e-8, absolute = 1e-10;

  double Scale(double before, double after) const {
    return absolute + relative * std::max(std::abs(before), std::abs(after));
  }
};

// For each lane, the root mean square of `difference` over the tolerance at `y` and `out`.
void ErrorNorm(Shape shape, const Tolerance& tolerance, const double* difference, const double* y,
               const double* out, double* norm);

// For each lane, the square of the distance between two vectors.
void SquareDistances(Shape shape, const double* a, const double* b, double* squares);

// Copies the lanes in which `is_taken` is not 0.
void CopyLanes(Shape shape, const double* is_taken, const double* from, double* to);

bool AllFinite(const double* values, size_t count);

}  // namespace orrery::ode
