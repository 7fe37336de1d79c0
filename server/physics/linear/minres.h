// The minimum residual method for a symmetric system that may be indefinite, such as Stokes's (Paige and
// Saunders 1975; in the form of Elman, Silvester and Wathen 2014, "Finite Elements and Fast Iterative
// Solvers").
#pragma once

#include <span>

#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/executor.h"

namespace orrery::linear {

class Minres {
 public:
  // Writes the product of a matrix and its first argument to its second.
  using Product = absl::FunctionRef<void(std::span<const double>, std::span<double>)>;

  // The residual r is measured as sqrt(r . P r), for the preconditioner P.
  struct Goal {
    double reduction;  // It stops when the residual has fallen to this share,
    double residual;   // or to this,
    int iterations;    // or after so many iterations.
  };

  struct Outcome {
    int iterations;
    bool has_stalled;  // The residual is still most of what it was, or is not a number.
  };

  // Improves `x`, whose residual b - A x is given. The preconditioner must be symmetric and positive
  // definite.
  Outcome Solve(Product matrix, Product preconditioner, std::span<const double> residual, std::span<double> x,
                const Goal& goal, Executor& executor);

 private:
  // The last two Lanczos vectors, the latest after the preconditioner, and the last two search directions.
  MeteredVector<double> v_, last_v_, z_, product_, w_, last_w_;
};

}  // namespace orrery::linear
