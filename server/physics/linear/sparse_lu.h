// Solves sparse linear systems whose pattern never changes.
//
// Pivots on the diagonal suit nearly all matrices of implicit steps, and are much the quickest. Where they
// lose accuracy, KLU (Davis and Palamadai Natarajan 2010) factors the matrix with partial pivoting. The
// result depends only on the matrix, and not on those before it.
#pragma once

#include <complex>

#include "server/physics/linear/frontal_lu.h"

namespace orrery::linear {

template <typename Scalar>
class SparseLu {
 public:
  // The pattern must have the diagonal. A symmetric matrix is given by one triangle, to FactorOnDiagonal.
  // Throws TooDense.
  SparseLu(const Pattern& pattern, bool is_symmetric);

  // The values are those of the pattern's entries.
  void Factor(std::span<const Scalar> values);

  // For a matrix that is known to need no pivoting.
  void FactorOnDiagonal(std::span<const Scalar> values);

  // Replaces x by the solution, which is not finite if the matrix is singular.
  void Solve(Scalar* x);

 private:
  struct Pivoted;

  bool IsDiagonallyDominant();
  bool SolvesAccurately();

  // A complex entry a + b i is the block [a, -b; b, a] of a real matrix.
  const Pattern pattern_;
  FrontalLu frontal_;
  MeteredVector<double> values_, sums_, trial_;
  std::shared_ptr<Pivoted> pivoted_;  // Set while it has the factors.
};

}  // namespace orrery::linear
