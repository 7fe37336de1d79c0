#include "client/cli/fit/least_squares.h"

#include <Eigen/Eigenvalues>
#include <unsupported/Eigen/NonLinearOptimization>

namespace orrery::cli {
namespace {

using Evaluate = absl::FunctionRef<absl::StatusOr<Residuals>(const std::vector<double>&)>;

// What Eigen's method calls. One run gives both the residuals and their slopes.
struct Objective {
  int values() const { return static_cast<int>(count); }

  int operator()(const Eigen::VectorXd& x, Eigen::VectorXd& out) {
    MoveTo(x);
    if (!last.ok() && !absl::IsAborted(last.status())) return -1;
    out = last.ok() ? Eigen::VectorXd(Eigen::VectorXd::Map(last->values.data(), count))
                    : Eigen::VectorXd::Constant(count, 1e150);
    return 0;
  }

  int df(const Eigen::VectorXd& x, Eigen::MatrixXd& out) {
    MoveTo(x);
    if (!last.ok()) return -1;
    out = Eigen::MatrixXd::Map(last->slopes.data(), count, x.size());
    return 0;
  }

  void MoveTo(const Eigen::VectorXd& x) {
    if (std::ranges::equal(x, point)) return;
    point.assign(x.begin(), x.end());
    last = evaluate(point);
    ++runs;
  }

  Evaluate evaluate;
  std::vector<double> point;
  absl::StatusOr<Residuals> last = Residuals();
  Eigen::Index count = 0;
  int runs = 0;
};

// The roots of the diagonal of (J^T J)^-1. A direction along which J is as small as its own errors is
// undecided.
Eigen::VectorXd Spreads(Eigen::MatrixXd slopes) {
  const Eigen::VectorXd scales = slopes.colwise().norm().cwiseMax(1e-300);
  slopes *= scales.cwiseInverse().asDiagonal();
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> axes(slopes.transpose() * slopes);
  Eigen::VectorXd variances = Eigen::VectorXd::Zero(scales.size());
  for (Eigen::Index k = 0; k < scales.size(); ++k) {
    for (Eigen::Index i = 0; i < scales.size(); ++i) {
      const double share = axes.eigenvectors()(i, k) * axes.eigenvectors()(i, k),
                   curvature = axes.eigenvalues()[k];
      variances[i] += curvature > 1e-13 ? share / curvature : share > 1e-8 ? HUGE_VAL : 0;
    }
  }
  return variances.cwiseSqrt().cwiseQuotient(scales);
}

}  // namespace

absl::StatusOr<Estimate> LeastSquares(const std::vector<double>& start, bool are_scaled, Evaluate evaluate) {
  Eigen::VectorXd x = Eigen::VectorXd::Map(start.data(), std::ssize(start));
  Objective objective{evaluate};
  objective.MoveTo(x);
  if (!objective.last.ok()) return objective.last.status();
  objective.count = std::ssize(objective.last->values);

  Eigen::LevenbergMarquardt<Objective> method(objective);
  method.parameters.ftol = method.parameters.xtol = 1e-10;
  method.parameters.maxfev = 200 * (x.size() + 1);
  method.useExternalScaling = true;
  // At first, steps are measured against the parameters' own sizes: by their slopes alone, one that hardly
  // matters yet would leap far away. A second search goes by the slopes, in case a first guess was far too
  // small.
  auto end = Eigen::LevenbergMarquardtSpace::NotStarted;
  for (const bool is_first : {true, false}) {
    objective.MoveTo(x);
    if (!objective.last.ok()) return objective.last.status();
    const double misfit = Eigen::VectorXd::Map(objective.last->values.data(), objective.count).norm();
    method.diag.resize(x.size());
    for (Eigen::Index p = 0; p < x.size(); ++p) {
      const double by_slope =
          Eigen::VectorXd::Map(&objective.last->slopes[p * objective.count], objective.count).norm() / misfit;
      method.diag[p] = is_first && std::isnormal(x[p]) ? 1 / std::abs(x[p])
                       : std::isnormal(by_slope)       ? by_slope
                                                       : 1;
    }
    const double size = method.diag.cwiseProduct(x).stableNorm();
    method.parameters.factor = 0.5 / (size > 0 ? size : 1);
    end = method.minimize(x);
    if (end == Eigen::LevenbergMarquardtSpace::UserAsked) break;
  }
  Eigen::MatrixXd slopes;
  if (end == Eigen::LevenbergMarquardtSpace::UserAsked || objective.df(x, slopes) < 0)
    return objective.last.status();

  Estimate estimate{.values = objective.point,
                    .sum_of_squares = method.fnorm * method.fnorm,
                    .runs = objective.runs,
                    .has_converged = end != Eigen::LevenbergMarquardtSpace::TooManyFunctionEvaluation};
  const double variance =
      are_scaled ? 1 : estimate.sum_of_squares / static_cast<double>(objective.count - x.size());
  for (const double spread : Spreads(slopes))
    estimate.standard_errors.push_back(std::isinf(spread) ? spread : spread * std::sqrt(variance));
  return estimate;
}

}  // namespace orrery::cli
