// Calculus and linear algebra on formulas. Results are exact formulas, and zeros cost nothing when they run.
#pragma once

#include "absl/functional/function_ref.h"
#include "server/physics/ode/formula/graph.h"

namespace orrery::ode {

using Matrix = std::vector<Exprs>;  // by columns

// The rates of change of `roots` when each of `inputs` changes at its rate in `rates`.
Exprs Derivatives(const Exprs& roots, const Exprs& inputs, const Exprs& rates);

// The like, where rate_of(node) gives the rate of each node that reads a bank. For one that reads the past,
// that is with its time held. A rate of 0 stays 0 where a slope is infinite, as that of sqrt(x) is at 0. Each
// result has the domain of its root.
Exprs Tangents(const Exprs& roots, absl::FunctionRef<Expr(const Graph::Node&)> rate_of);

// Gives each node that `roots` need an image, and returns theirs. The rule gets a node, and the images of its
// operands.
using Rule = absl::FunctionRef<Expr(Expr own, const Graph::Node& node, Expr a, Expr b)>;
Exprs Rewrite(const Exprs& roots, Rule rule);

Exprs Joined(const Matrix& parts);

// The number of values, with each element of an array.
size_t SizeOf(const Exprs& values);

// Column j holds the derivatives of `roots` by inputs[j].
Matrix Jacobian(const Exprs& roots, const Exprs& inputs);

// `roots` with each of `inputs` replaced.
Exprs Substitute(const Exprs& roots, const Exprs& inputs, const Exprs& replacements);

// Whether they read the present state in that row or a later one.
bool ReadsRowsFrom(const Exprs& roots, size_t row);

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
