// Calculus and linear algebra on formulas. Results are exact formulas, and zeros cost nothing when they run.
#pragma once

#include "server/physics/ode/formula/graph.h"

namespace orrery::ode {

using Matrix = std::vector<Exprs>;  // by columns

// The rates of change of `roots` when each of `inputs` changes at its rate in `rates`.
Exprs Derivatives(const Exprs& roots, const Exprs& inputs, const Exprs& rates);

// Column j holds the derivatives of `roots` by inputs[j].
Matrix Jacobian(const Exprs& roots, const Exprs& inputs);

// `roots` with each of `inputs` replaced.
Exprs Substitute(const Exprs& roots, const Exprs& inputs, const Exprs& replacements);

bool DependsOn(const Exprs& roots, const Exprs& inputs);

Matrix Transposed(const Matrix& matrix);
Expr Dot(const Exprs& a, const Exprs& b);
Exprs Times(const Matrix& matrix, const Exprs& vector);

// LU factors without pivoting, which a positive definite matrix does not need.
class Factors {
 public:
  explicit Factors(const Matrix& matrix);

  Exprs Solve(Exprs right) const;

  // Each pivot over its diagonal entry. A singular matrix has one that is all but 0, or not a number.
  const Exprs& health() const { return health_; }

 private:
  Matrix rows_;
  Exprs health_;
};

}  // namespace orrery::ode
