#include "server/physics/ode/points/rods.h"

#include <Eigen/SparseCholesky>

#include "server/physics/parallel/yield.h"

namespace orrery::ode {

// G W G^T, where G has the rods' gradients, and W the inverse masses.
struct Rods::Matrix {
  Eigen::SparseMatrix<double> lower;
  Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> factors;
  Eigen::VectorXd right, pulls;
  double factoring_time = 0;  // An estimate, ns.
  size_t factor_entries = 0;  // Known after the first factorisation.

  void Factor() {
    factors.factorize(lower);
    if (factor_entries > 0 || factors.info() != Eigen::Success) return;
    const auto& triangle = factors.matrixL().nestedExpression();
    factor_entries = triangle.nonZeros() + triangle.cols();
    factoring_time = 0;
    for (Eigen::Index column = 0; column < triangle.cols(); ++column) {
      const double height = triangle.outerIndexPtr()[column + 1] - triangle.outerIndexPtr()[column];
      factoring_time += 50 + height * height;
    }
  }
};

Rods::Rods(const PointMassesDef& def) : def_(def), ends_(def.points, def.rods), across_(def.rods.size()) {
  if (!empty()) MakeMatrix();
}

void Rods::MakeMatrix() {
  const auto count = static_cast<int>(def_.rods.size());
  std::vector<Eigen::Triplet<double>> pattern;
  for (size_t i = 0; i < def_.points.size(); ++i) {
    for (const Incidence::End row : ends_[i]) {
      YieldPoint(10 * ends_[i].size());
      MakeRoom(pattern, ends_[i].size());
      for (const Incidence::End column : ends_[i]) {
        if (column.link <= row.link) pattern.emplace_back(row.link, column.link, 0);
      }
    }
  }
  for (int k = 0; k < count; ++k) pattern.emplace_back(k, k, 0);
  const auto matrix = std::make_shared<Matrix>();
  matrix->factoring_time = 500 * static_cast<double>(pattern.size());
  RunUninterruptible(matrix->factoring_time, [matrix, count, pattern = std::move(pattern)] {
    matrix->lower.resize(count, count);
    matrix->lower.setFromTriplets(pattern.begin(), pattern.end());
    matrix->factors.analyzePattern(matrix->lower);
  });
  matrix->right.resize(count);
  matrix_ = matrix;
}

Rods::~Rods() = default;

void Rods::Prepare(const double* q, const std::vector<double>& weights) {
  if (empty()) return;
  if (!matrix_) MakeMatrix();
  weights_ = &weights;
  Eigen::SparseMatrix<double>& lower = matrix_->lower;
  lower.coeffs().setZero();
  for (int k = 0; k < lower.rows(); ++k) {
    YieldPoint(30);
    const Link& rod = def_.rods[k];
    across_[k] = Across(q, rod);
    // A trace of give shares the load among rods that repeat each other. Enforce takes its effect out again.
    const double weight = def_.points[rod.a].weight() + def_.points[rod.b].weight();
    lower.coeffRef(k, k) = weight > 0 ? 1e-13 * weight * rod.length * rod.length : 1;
  }
  for (size_t i = 0; i < def_.points.size(); ++i) {
    const Vec3 w = At(weights.data(), i);
    for (const Incidence::End row : ends_[i]) {
      YieldPoint(30 * ends_[i].size());
      const Vec3& d = across_[row.link];
      const Vec3 weighted = row.sign * Vec3{w.x * d.x, w.y * d.y, w.z * d.z};
      for (const Incidence::End column : ends_[i]) {
        if (column.link <= row.link)
          lower.coeffRef(row.link, column.link) += column.sign * Dot(weighted, across_[column.link]);
      }
    }
  }
  std::shared_ptr<Matrix> matrix = std::move(matrix_);
  RunUninterruptible(matrix->factoring_time, [matrix] { matrix->Factor(); });
  matrix_ = std::move(matrix);
}

void Rods::Enforce(const std::vector<double>& targets, double* x, std::vector<double>& multipliers) {
  const auto count = static_cast<int>(def_.rods.size());
  for (int pass = 0; pass < 2 && count > 0; ++pass) {
    for (int k = 0; k < count; ++k) matrix_->right[k] = Dot(across_[k], Across(x, def_.rods[k])) - targets[k];
    YieldPoint(4 * matrix_->factor_entries + 40 * def_.rods.size());
    matrix_->pulls = matrix_->factors.solve(matrix_->right);
    for (int k = 0; k < count; ++k) {
      const size_t a = size_t{3} * def_.rods[k].a, b = size_t{3} * def_.rods[k].b;
      multipliers[k] += matrix_->pulls[k];
      for (int axis = 0; axis < 3; ++axis) {
        x[a + axis] += (*weights_)[a + axis] * matrix_->pulls[k] * across_[k][axis];
        x[b + axis] -= (*weights_)[b + axis] * matrix_->pulls[k] * across_[k][axis];
      }
    }
  }
}

bool Rods::Project(double* q, const double* anchor, const std::vector<double>& weights, Executor& executor) {
  constexpr int kMaxIterations = 200;
  if (empty()) return true;
  std::vector<double> targets(def_.rods.size()), multipliers(def_.rods.size()), move(weights.size());
  double before = HUGE_VAL;
  for (int iteration = 0;; ++iteration) {
    double error = 0;  // in units of what rounding leaves
    for (size_t k = 0; k < targets.size(); ++k) {
      const Link& rod = def_.rods[k];
      const Vec3 across = Across(q, rod);
      targets[k] = (rod.length * rod.length - Dot(across, across)) / 2;
      if (!std::isfinite(targets[k])) return true;  // Whoever took the step names that fault.
      error =
          std::max(error, std::abs(targets[k]) / (1e-15 * rod.length * (rod.length + Norm(At(q, rod.a)))));
    }
    if (error <= 1 || (error >= before && error <= 1e4)) return true;
    if (iteration == kMaxIterations) return error <= 1e5;
    executor.Yield();
    if (iteration == 0 || (anchor == nullptr && error > 0.01 * before))
      Prepare(anchor != nullptr ? anchor : q, weights);
    before = error;
    std::ranges::fill(move, 0);
    Enforce(targets, move.data(), multipliers);
    for (size_t i = 0; i < move.size(); ++i) q[i] += move[i];
  }
}

double Rods::LargestError(const double* q) const {
  double error = 0;
  for (const Link& rod : def_.rods) error = std::max(error, std::abs(Norm(Across(q, rod)) - rod.length));
  return error;
}

}  // namespace orrery::ode
