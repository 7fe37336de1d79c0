// Nonlinear least squares, by Eigen's Levenberg-Marquardt method, and the errors of its result.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace orrery::cli {

struct Residuals {
  std::vector<double> values;
  std::vector<double> slopes;  // By each parameter in turn.
};

struct Estimate {
  std::vector<double> values;
  std::vector<double> standard_errors;  // One is infinite if the residuals do not decide its parameter.
  double sum_of_squares = 0;
  int runs = 0;
  bool has_converged = false;
};

// An ABORTED error from `evaluate` marks a point to step back from, except at the start. Any other ends the
// search. If `are_scaled`, the residuals are in units of their standard deviations. Otherwise their scatter
// estimates that.
absl::StatusOr<Estimate> LeastSquares(
    const std::vector<double>& start, bool are_scaled,
    absl::FunctionRef<absl::StatusOr<Residuals>(const std::vector<double>&)> evaluate);

}  // namespace orrery::cli
