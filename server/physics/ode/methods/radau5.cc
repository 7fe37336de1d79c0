// Radau IIA with three stages, of order 5. Hairer II, sections IV.5 and IV.8.
//
// The stages' offsets Z from y solve A^-1 Z / h = f(y + Z). In the eigenvectors of A^-1, a Newton iteration
// falls into one real and one complex linear system of the problem's own size.
#include <Eigen/Dense>
#include <array>

#include "server/physics/math/elementary.h"
#include "server/physics/ode/methods/kept_jacobian.h"
#include "server/physics/ode/methods/one_stage.h"
#include "server/physics/ode/rough_power.h"

namespace orrery::ode {
namespace {

using Complex = std::complex<double>;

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
    Eigen::Matrix3cd vectors;
    // An eigenvector is at right angles to the rows of A^-1 - lambda I.
    const std::array<Complex, 3> values = {real, complex, std::conj(complex)};
    for (int k = 0; k < 3; ++k) {
      const Eigen::Matrix3cd m = inverse.cast<Complex>() - values[k] * Eigen::Matrix3cd::Identity();
      for (int i = 0; i < 3; ++i)
        vectors(i, k) = m(0, (i + 1) % 3) * m(1, (i + 2) % 3) - m(0, (i + 2) % 3) * m(1, (i + 1) % 3);
    }
    const Eigen::Matrix3cd duals = vectors.inverse();
    into << duals.row(0).real(), duals.row(1).real(), duals.row(1).imag();
    back << vectors.col(0).real(), 2 * vectors.col(1).real(), -2 * vectors.col(1).imag();
    into_of_inverse = into * inverse;
  }

  std::array<double, 3> c;
  Eigen::Matrix3d inverse;
  Eigen::Vector3d estimate;
  double real;
  Complex complex;

  // From the stages to the real part and the two halves of the complex one, and back.
  Eigen::Matrix3d into, into_of_inverse, back;
};

const RadauCoefficients& Radau() {
  static const RadauCoefficients kCoefficients;
  return kCoefficients;
}

class Radau5 final : public Method {
 public:
  using Method::Method;

  void Step(const Interval& step, const double* y, const double* /*rate*/, double* out) override {
    has_value_ = true;
    const bool solved = tolerance_ == nullptr ? SolveFully(step, y) : SolveToTolerance(step, y);
    if (!solved && has_value_) system_.troubles[0] = Trouble::kNewton;
    AddUp(n_, {{1, y}, {1, Z(2)}}, out);
  }

  // The estimate is filtered through the real system, which keeps it small for stiff components.
  void Error(const Interval& step, const double* y, const double* rate, const double* out,
             double* error) override {
    std::copy_n(z_.data(), 3 * n_, attempt_.data());
    attempt_contraction_ = contraction_;
    const auto estimate = [&](const double* f) {
      const Eigen::Vector3d weights = Radau().estimate / *step.h;
      AddUp(n_, {{weights[0], Z(0)}, {weights[1], Z(1)}, {weights[2], Z(2)}}, real_.data());
      system_.ApplyMass(real_.data());
      AddUp(n_, {{1, real_.data()}, {1, f}}, real_.data());
      system_.Solve(real_.data());
      ErrorNorm(shape_, *tolerance_, real_.data(), y, out, error);
    };
    estimate(rate);
    if (!(*error > 1)) return;
    AddUp(n_, {{1, y}, {1, real_.data()}}, point_.data());
    system_.Rate(step.t, point_.data(), f_.data());
    estimate(f_.data());
  }

  // A large system keeps a step that would not double, and so keeps its factors.
  std::optional<double> Conclude(const Interval& step, bool is_accepted, double error) override {
    if (memory_ == nullptr) return std::nullopt;
    memory_[kContraction] = is_accepted ? attempt_contraction_ : 1;
    if (!is_accepted) return std::nullopt;
    ++memory_[KeptJacobian::kAge];
    memory_[kLastStep] = *step.h;
    std::copy_n(attempt_.data(), 3 * n_, LastZ(0));
    const bool holds =
        n_ > kLargeSystem && attempt_contraction_ < QuickContraction() && error > 0.04 && error < 0.8;
    return holds ? std::optional(1.0) : std::nullopt;
  }

 private:
  enum : size_t { kIsStarted = 0, kLastStep = KeptJacobian::kFirstFree, kFactoredStep, kContraction };

  static constexpr size_t kLargeSystem = 32;

  // The Jacobian is kept while each iteration gains this much (Hairer II, section IV.8).
  double QuickContraction() const { return n_ > kLargeSystem ? 0.05 : 1e-3; }

  double* Z(size_t stage) { return &z_[stage * n_]; }
  double* F(size_t stage) { return &f_[stage * n_]; }
  double* LastZ(size_t stage) const { return memory_ + kMemoryNumbers + (1 + stage) * n_; }

  void Factor(double h) {
    system_.Factor(Radau().real / h);
    system_.Factor(Radau().complex / h);
  }

  const double* PointOf(int stage, const double* y) {
    AddUp(n_, {{1, y}, {1, Z(stage)}}, point_.data());
    return point_.data();
  }

  // Leaves the change that it made to z_ in f_.
  void Iterate(const Interval& step, const double* y) {
    const RadauCoefficients& k = Radau();
    for (int stage = 0; stage < 3; ++stage) system_.Rate(At(step, k.c[stage]), PointOf(stage, y), F(stage));
    const double* z = z_.data();
    if (system_.traits.has_residuals) {
      std::copy_n(z_.data(), 3 * n_, masked_.data());
      for (size_t stage = 0; stage < 3; ++stage) system_.ApplyMass(&masked_[stage * n_]);
      z = masked_.data();
    }
    const Eigen::Matrix3d of_z = k.into_of_inverse / *step.h;
    for (size_t i = 0; i < n_; ++i) {
      const auto part = [&](int row) {
        return k.into(row, 0) * f_[i] + k.into(row, 1) * f_[n_ + i] + k.into(row, 2) * f_[2 * n_ + i] -
               (of_z(row, 0) * z[i] + of_z(row, 1) * z[n_ + i] + of_z(row, 2) * z[2 * n_ + i]);
      };
      real_[i] = part(0);
      complex_[i] = {part(1), part(2)};
    }
    system_.Solve(real_.data());
    system_.Solve(complex_.data());
    for (int stage = 0; stage < 3; ++stage) {
      const double of_real = k.back(stage, 0), of_first = k.back(stage, 1), of_second = k.back(stage, 2);
      double *const change = F(stage), *const offset = Z(stage);
      for (size_t i = 0; i < n_; ++i) {
        change[i] = of_real * real_[i] + of_first * complex_[i].real() + of_second * complex_[i].imag();
        offset[i] += change[i];
      }
    }
  }

  // Whether f is finite at the step's starting state. If not, the formulas are at fault and Newton's method
  // is not.
  bool HasValue(const Interval& step, const double* y) {
    for (int stage = 0; stage < 3; ++stage) system_.Rate(At(step, Radau().c[stage]), y, F(stage));
    has_value_ = AllFinite(f_.data(), 3 * n_);
    if (!has_value_) AddUp(n_, {{1, F(0)}, {1, F(1)}, {1, F(2)}}, Z(2));
    return has_value_;
  }

  // A fixed step cannot be shortened. If the iteration is slow, it starts again from implicit Euler steps to
  // the stages' times, which a sharp transient does not throw onto a false solution.
  bool SolveFully(const Interval& step, const double* y) {
    std::fill_n(z_.data(), 3 * n_, 0.0);
    system_.Linearize(step.t, y);
    Factor(*step.h);
    if (Converge(step, y, /*patient=*/false)) return true;
    if (!HasValue(step, y)) return false;
    for (int stage = 0; stage < 3; ++stage) {
      const double h = Radau().c[stage] * *step.h;
      euler_.Step({step.t, &h, At(step, Radau().c[stage])}, y, nullptr, point_.data());
      AddUp(n_, {{1, point_.data()}, {-1, y}}, Z(stage));
    }
    system_.troubles[0] = Trouble::kNone;
    system_.Linearize(At(step, Radau().c[1]), PointOf(1, y));
    Factor(*step.h);
    return Converge(step, y, /*patient=*/true);
  }

  bool Converge(const Interval& step, const double* y, bool patient) {
    NewtonWatch watch;
    for (int iteration = 0; iteration < 2 * NewtonWatch::kMaxIterations && AllFinite(z_.data(), 3 * n_);
         ++iteration) {
      Iterate(step, y);
      for (size_t i = 0; i < 3 * n_; ++i) watch.Add(y[i % n_] + z_[i], f_[i]);
      if (watch.Converged()) return true;
      if (!patient && watch.contraction() > 0.5) break;
    }
    return false;
  }

  // The first guess extends the last step's collocation polynomial, which is 0 at that step's start.
  void Predict(double h) {
    const double ratio = memory_ != nullptr && memory_[kIsStarted] != 0 ? h / memory_[kLastStep] : HUGE_VAL;
    if (!(ratio < 12)) {
      std::fill_n(z_.data(), 3 * n_, 0.0);
      return;
    }
    const std::array<double, 3>& c = Radau().c;
    for (int stage = 0; stage < 3; ++stage) {
      const double at = 1 + ratio * c[stage];
      const auto weight = [&](int own) {
        const double next = c[(own + 1) % 3], last = c[(own + 2) % 3];
        return at * (at - next) * (at - last) / (c[own] * (c[own] - next) * (c[own] - last));
      };
      AddUp(n_, {{weight(0), LastZ(0)}, {weight(1), LastZ(1)}, {weight(2) - 1, LastZ(2)}}, Z(stage));
    }
  }

  void Prepare(const Interval& step, const double* y) {
    if (memory_ == nullptr) {
      jacobian_.Renew(nullptr, step.t, y);
      return Factor(*step.h);
    }
    const bool is_new = std::exchange(memory_[kIsStarted], 1) == 0;
    if (is_new) {
      memory_[kLastStep] = memory_[kFactoredStep] = 0;
      memory_[kContraction] = 1;
    }
    if (is_new || (memory_[KeptJacobian::kAge] > 0 && !(memory_[kContraction] < QuickContraction()))) {
      jacobian_.Renew(memory_, step.t, y);
    } else {
      jacobian_.Recall(memory_);
    }
    // Steps that are meant to be equal differ by the rounding of their times.
    if (!(std::abs(*step.h - memory_[kFactoredStep]) < 1e-9 * *step.h)) memory_[kFactoredStep] = *step.h;
    Factor(memory_[kFactoredStep]);
  }

  bool SolveToTolerance(const Interval& step, const double* y) {
    constexpr int kMaxIterations = 10;
    const double relative = std::max(tolerance_->relative, 1e-13);
    const double goal = std::max(2e-15 / relative, std::min(0.03, std::sqrt(relative)));
    Predict(*step.h);
    Prepare(step, y);

    // The last step's contraction may show that one iteration is enough. It is trusted less with each step.
    contraction_ = memory_ != nullptr ? RoughPower(std::max(memory_[kContraction], 1e-16), 0.8) : 1;
    double before = 0;
    for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
      Iterate(step, y);
      double square = 0;
      PointOf(2, y);
      for (size_t stage = 0; stage < 3; ++stage) {
        double own = 0;
        ErrorNorm(shape_, *tolerance_, F(stage), y, point_.data(), &own);
        square += own * own / 3;
      }
      const double norm = std::sqrt(square);
      if (!std::isfinite(norm)) {
        HasValue(step, y);
        return false;
      }
      if (iteration > 0) contraction_ = norm / before;
      if (norm <= 0.1 * goal) return true;
      if (iteration == 0 && norm * contraction_ <= 0.1 * goal) return true;
      if (iteration > 0 && !(norm < before)) return norm <= 0.03;
      if (iteration > 0 && norm * norm / (before - norm) <= goal) return true;
      before = norm;
    }
    return false;
  }

  const size_t n_ = shape_.rows;
  OneStage euler_{system_, nullptr, 1};
  KeptJacobian jacobian_{system_};
  bool has_value_ = true;
  double contraction_ = 0;
  Buffer<double> z_{3 * n_}, f_{3 * n_}, masked_{3 * n_}, point_ = NewVector(), real_ = NewVector();
  std::vector<Complex> complex_ = std::vector<Complex>(n_);

  // These are of the last attempt, and not of the shorter steps that probe it.
  Buffer<double> attempt_{3 * n_};
  double attempt_contraction_ = 0;
};

}  // namespace

const MethodInfo kRadau5{.name = "radau5",
                         .order = 5,
                         .estimate_order = 4,
                         .stages = 12,
                         .implicit = true,
                         .takes_residuals = true,
                         .memory_vectors = 4,
                         .make = Make<Radau5>};

}  // namespace orrery::ode
