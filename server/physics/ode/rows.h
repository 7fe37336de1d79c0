// The arithmetic of integrators, on a tile of copies. A vector of n components is n rows of `lanes` numbers.
#pragma once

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

bool AllFinite(const double* values, size_t count);

}  // namespace orrery::ode
