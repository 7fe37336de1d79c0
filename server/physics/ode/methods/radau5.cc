// Radau IIA with three stages, of order 5. Hairer II, sections IV.5 and IV.8.
//
// The stages' offsets Z from y solve A^-1 Z / h = f(y + Z). In the eigenvectors of A^-1, a Newton iteration
// falls into one real and one complex linear system of the problem's own size.
#include <Eigen/Dense>
#include <array>

#include "server/physics/math/elementary.h"
#include "server/physics/ode/methods/one_stage.h"

namespace orrery::ode {
namespace {

using Complex = std::complex<double>;
using Stages = Eigen::Matrix<double, Eigen::Dynamic, 3>;

struct RadauCoefficients {
  RadauCoefficients() {
    const double r = std::sqrt(6.0);
    c = {(4 - r) / 10, (4 + r) / 10, 1};
    Eigen::Matrix3d a;
    a << (88 - 7 * r) / 360, (296 - 169 * r) / 1800, (-2 + 3 * r) / 225,  //
        (296 + 169 * r) / 1800, (88 + 7 * r) / 360, (-2 - 3 * r) / 225,   //
        (16 - r) / 36, (16 + r) / 36, 1.0 / 9;
    inverse = a.inverse();
    estimate << (-13 - 7 * r) / 3, (-13 + 7 * r) / 3, -1.0 / 3;

    const double p = math::Cbrt(3.0);
    real = 3 + p * p - p;
    complex = {3 + (p - p * p) / 2, std::sqrt(3.0) * (p * p + p) / 2};
    // An eigenvector is at right angles to the rows of A^-1 - lambda I.
    const std::array<Complex, 3> values = {real, complex, std::conj(complex)};
    for (int k = 0; k < 3; ++k) {
      const Eigen::Matrix3cd m = inverse.cast<Complex>() - values[k] * Eigen::Matrix3cd::Identity();
      for (int i = 0; i < 3; ++i)
        vectors(i, k) = m(0, (i + 1) % 3) * m(1, (i + 2) % 3) - m(0, (i + 2) % 3) * m(1, (i + 1) % 3);
    }
    duals = vectors.inverse();
  }

  std::array<double, 3> c;
  Eigen::Matrix3d inverse;
  Eigen::Vector3d estimate;
  double real;
  Complex complex;
  Eigen::Matrix3cd vectors, duals;
};

const RadauCoefficients& Radau() {
  static const RadauCoefficients kCoefficients;
  return kCoefficients;
}

class Radau5 final : public Method {
 public:
  using Method::Method;

  void Step(const Interval& step, const double* y, const double* /*rate*/, double* out) override {
    z_.setZero(n_, 3);
    Prepare(step.t, y, *step.h);
    const bool solved = tolerance_ == nullptr ? SolveFully(step, y) : SolveToTolerance(step, y);
    if (!solved && has_value_) system_.troubles[0] = Trouble::kNewton;
    for (Eigen::Index i = 0; i < n_; ++i) out[i] = y[i] + z_(i, 2);
  }

  // The estimate is filtered through the real system, which keeps it small for stiff components.
  void Error(const Interval& step, const double* y, const double* rate, const double* out,
             double* error) override {
    const auto estimate = [&](const double* f) {
      for (Eigen::Index i = 0; i < n_; ++i) real_[i] = f[i] + z_.row(i).dot(Radau().estimate) / *step.h;
      system_.Solve(real_.data());
      ErrorNorm(shape_, *tolerance_, real_.data(), y, out, error);
    };
    estimate(rate);
    if (!(*error > 1)) return;
    for (Eigen::Index i = 0; i < n_; ++i) point_[i] = y[i] + real_[i];
    system_.Rate(step.t, point_.data(), f_.data());
    estimate(f_.data());
  }

 private:
  void Prepare(const double* t, const double* y, double h) {
    system_.Linearize(t, y);
    system_.Factor(Radau().real / h);
    system_.Factor(Radau().complex / h);
  }

  const double* PointOf(int stage, const double* y) {
    for (Eigen::Index i = 0; i < n_; ++i) point_[i] = y[i] + z_(i, stage);
    return point_.data();
  }

  // Leaves the change that it made to z_ in f_.
  void Iterate(const Interval& step, const double* y) {
    const RadauCoefficients& k = Radau();
    for (int stage = 0; stage < 3; ++stage)
      system_.Rate(At(step, k.c[stage]), PointOf(stage, y), f_.col(stage).data());
    if (z_.isZero(0)) has_value_ = f_.allFinite();
    for (Eigen::Index i = 0; i < n_; ++i) {
      const Eigen::Vector3d residual = f_.row(i).transpose() - k.inverse * z_.row(i).transpose() / *step.h;
      real_[i] = k.duals.row(0).real().dot(residual);
      complex_[i] = {k.duals.row(1).real().dot(residual), k.duals.row(1).imag().dot(residual)};
    }
    system_.Solve(real_.data());
    system_.Solve(complex_.data());
    for (int stage = 0; stage < 3; ++stage) {
      f_.col(stage) = k.vectors(stage, 0).real() * real_ + 2 * (k.vectors(stage, 1) * complex_).real();
    }
    z_ += f_;
  }

  // A fixed step cannot be shortened. If the iteration is slow, it starts again from implicit Euler steps to
  // the stages' times, which a sharp transient does not throw onto a false solution.
  bool SolveFully(const Interval& step, const double* y) {
    if (Converge(step, y, /*patient=*/false)) return true;
    if (!has_value_) return false;
    for (int stage = 0; stage < 3; ++stage) {
      const double h = Radau().c[stage] * *step.h;
      euler_.Step({step.t, &h, At(step, Radau().c[stage])}, y, nullptr, point_.data());
      for (Eigen::Index i = 0; i < n_; ++i) z_(i, stage) = point_[i] - y[i];
    }
    system_.troubles[0] = Trouble::kNone;
    Prepare(At(step, Radau().c[1]), PointOf(1, y), *step.h);
    return Converge(step, y, /*patient=*/true);
  }

  bool Converge(const Interval& step, const double* y, bool patient) {
    NewtonWatch watch;
    for (int iteration = 0; iteration < 2 * NewtonWatch::kMaxIterations && z_.allFinite(); ++iteration) {
      Iterate(step, y);
      for (Eigen::Index i = 0; i < z_.size(); ++i) watch.Add(y[i % n_] + z_(i), f_(i));
      if (watch.Converged()) return true;
      if (!patient && watch.contraction() > 0.5) break;
    }
    return false;
  }

  bool SolveToTolerance(const Interval& step, const double* y) {
    constexpr int kMaxIterations = 10;
    const double relative = std::max(tolerance_->relative, 1e-13);
    const double goal = std::max(2e-15 / relative, std::min(0.03, std::sqrt(relative)));
    double before = 0;
    for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
      Iterate(step, y);
      double norm = 0;
      for (Eigen::Index i = 0; i < n_; ++i)
        norm += (f_.row(i) / tolerance_->Scale(y[i], y[i] + z_(i, 2))).squaredNorm();
      norm = std::sqrt(norm / static_cast<double>(z_.size()));
      if (norm <= 0.1 * goal) return true;
      if (iteration > 0 && !(norm < before)) return norm <= 0.03;
      if (iteration > 0 && norm * norm / (before - norm) <= goal) return true;
      before = norm;
    }
    return false;
  }

  const Eigen::Index n_ = static_cast<Eigen::Index>(shape_.rows);
  OneStage euler_{system_, nullptr, 1};
  bool has_value_ = true;  // whether f is finite at the step's starting state
  Stages z_, f_ = Stages(n_, 3);
  Eigen::VectorXd point_ = Eigen::VectorXd(n_), real_ = Eigen::VectorXd(n_);
  Eigen::VectorXcd complex_ = Eigen::VectorXcd(n_);
};

}  // namespace

const MethodInfo kRadau5{
    .name = "radau5", .order = 5, .estimate_order = 4, .stages = 12, .implicit = true, .make = Make<Radau5>};

}  // namespace orrery::ode
