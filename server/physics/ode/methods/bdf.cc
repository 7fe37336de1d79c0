// The backward differentiation formulas of orders 1 to 5 (Gear 1971; Hairer I, section III.1). With fixed
// steps the order is 2, the highest that is stable for all decaying solutions.
//
// The memory has the backward differences D_0 ... D_k of the solution at equal steps. When the step changes,
// they are interpolated anew (Shampine and Reichelt 1997, SIAM J. Sci. Comput. 18:1). Their sum predicts the
// next value, and the correction d solves
//
//   M (d + psi) = c f(t + h, prediction + d),   c = h / g_k,   psi = (sum of g_j D_j) / g_k,
//
// where g_j = 1 + 1/2 + ... + 1/j. The error is d / (k + 1). The rules for the order, the step, and for
// keeping the Jacobian and its factors are those of Hindmarsh et al. 2005, ACM Trans. Math. Softw. 31:363.
#include <array>

#include "server/physics/ode/methods/kept_jacobian.h"
#include "server/physics/ode/rough_power.h"

namespace orrery::ode {
namespace {

class Bdf final : public Method {
 public:
  static constexpr size_t kMostOrder = 5;

  using Method::Method;

  void Step(const Interval& step, const double* y, const double* /*rate*/, double* out) override {
    const double h = *step.h;
    const bool is_new = memory_[kOrder] == 0;
    std::copy_n(y, n_, D(0));
    if (is_new) Start(step, y);
    if (std::abs(h - memory_[kStep]) > 1e-15 * std::abs(*step.end)) ChangeStep(h);

    const size_t k = order();
    std::array<Term, kMostOrder + 1> terms = {};
    for (size_t j = 0; j <= k; ++j) terms[j] = {1, D(j)};
    AddUp(n_, std::span(terms).first(k + 1), prediction_.data());
    for (size_t j = 1; j <= k; ++j) terms[j].weight = kSums[j] / kSums[k];
    AddUp(n_, std::span(terms).subspan(1, k), psi_.data());

    const double c = h / kSums[k];
    bool renews = is_new || memory_[KeptJacobian::kAge] >= kJacobianLife || tolerance_ == nullptr;
    while (true) {
      if (renews) jacobian_.Renew(memory_, step.end, prediction_.data());
      jacobian_.Recall(memory_);
      if (renews || !(std::abs(c / memory_[kFactored] - 1) < kFactorMismatch)) {
        memory_[kFactored] = c;
        memory_[kContraction] = 1;
      }
      system_.Factor(1 / memory_[kFactored]);
      if (Correct(step, c, y, out)) return;
      if (std::exchange(renews, true)) break;
    }
    // A rate that is not finite is the formulas' fault.
    system_.Rate(step.end, y, change_.data());
    if (AllFinite(change_.data(), n_)) system_.troubles[0] = Trouble::kNewton;
    if (!AllFinite(change_.data(), n_)) std::copy_n(change_.data(), n_, out);
  }

  void Error(const Interval& /*step*/, const double* y, const double* /*rate*/, const double* out,
             double* error) override {
    // What Newton's method has left in an algebraic variable does not shrink with the step.
    const bool leaves_out = system_.traits.has_residuals && memory_[kFailures] > 1;
    if (leaves_out) system_.ApplyMass(std::copy_n(correction_.data(), n_, change_.data()) - n_);
    ErrorNorm(shape_, *tolerance_, (leaves_out ? change_ : correction_).data(), y, out, error);
    *error /= static_cast<double>(order() + 1);
  }

  // Newton's formula, with the differences that the step would leave.
  bool Interpolate(const Interval& /*step*/, const double* /*y*/, double share, double* out) override {
    std::array<Term, kMostOrder + 2> terms = {};
    double product = 1, sum = 0;
    for (size_t j = 0; j <= order(); ++j) {
      sum += product;
      terms[j] = {sum, D(j)};
      product *= (share - 1 + static_cast<double>(j)) / static_cast<double>(j + 1);
    }
    terms[order() + 1] = {sum, correction_.data()};
    AddUp(n_, std::span(terms).first(order() + 2), out);
    return true;
  }

  std::optional<double> Conclude(const Interval& /*step*/, bool is_accepted, double error) override {
    const size_t k = order();
    if (!is_accepted) {
      if (++memory_[kFailures] > 1 && k > 1) --memory_[kOrder];
      memory_[kEqualSteps] = 0;
      return std::isfinite(error) ? std::clamp(Growth(error, k), 0.1, 0.9) : 0.25;
    }
    memory_[kFailures] = 0;
    ++memory_[KeptJacobian::kAge];
    const bool may_change = ++memory_[kEqualSteps] > static_cast<double>(k);
    if (may_change && k < kMostOrder) AddUp(n_, {{1, correction_.data()}, {-1, D(k + 1)}}, change_.data());
    std::copy_n(correction_.data(), n_, D(k + 1));
    for (size_t j = k + 1; j-- > 0;) AddUp(n_, {{1, D(j)}, {1, D(j + 1)}}, D(j));
    if (tolerance_ == nullptr) memory_[kOrder] = 2;
    return may_change && tolerance_ != nullptr ? ChooseOrder(error) : 1;
  }

 private:
  enum : size_t {
    kOrder = 0,
    kStep = KeptJacobian::kFirstFree,
    kEqualSteps,
    kFailures,
    kFactored,
    kContraction
  };

  static constexpr std::array<double, kMostOrder + 1> kSums = {0,        1,         3.0 / 2,
                                                               11.0 / 6, 25.0 / 12, 137.0 / 60};
  static constexpr double kJacobianLife = 50, kFactorMismatch = 0.3, kLeastGrowth = 1.5;

  size_t order() const {
    return memory_[kOrder] >= 1 && memory_[kOrder] <= kMostOrder ? static_cast<size_t>(memory_[kOrder]) : 1;
  }
  double* D(size_t j) const { return memory_ + kMemoryNumbers + (1 + j) * n_; }

  void Start(const Interval& step, const double* y) {
    system_.Rate(step.t, y, D(1));
    system_.ApplyMass(D(1));
    AddUp(n_, {{*step.h, D(1)}}, D(1));
    memory_[kOrder] = 1;
    memory_[kStep] = *step.h;
    memory_[kEqualSteps] = memory_[kFailures] = 0;
  }

  // The new difference j takes only the old ones from j on, so they can be replaced in turn.
  void ChangeStep(double h) {
    const double ratio = h / std::exchange(memory_[kStep], h);
    if (std::abs(ratio - 1) > 1e-3) memory_[kEqualSteps] = 0;
    const size_t k = order();
    // At first, weights[i][m] is that of the old D_m in the value i new steps back.
    std::array<std::array<double, kMostOrder + 1>, kMostOrder + 1> weights = {};
    for (size_t i = 0; i <= k; ++i) {
      weights[i][0] = 1;
      for (size_t m = 1; m <= k; ++m)
        weights[i][m] = weights[i][m - 1] * (static_cast<double>(m - 1) - ratio * static_cast<double>(i)) /
                        static_cast<double>(m);
    }
    std::array<Term, kMostOrder + 1> terms = {};
    for (size_t j = 1; j <= k; ++j) {
      for (size_t m = j; m <= k; ++m) {
        for (size_t i = 0; i + j <= k; ++i) weights[i][m] -= weights[i + 1][m];
        terms[m] = {weights[0][m], D(m)};
      }
      AddUp(n_, std::span(terms).subspan(j, k + 1 - j), D(j));
    }
  }

  // Newton's method, with factors that may be for another c.
  bool Correct(const Interval& step, double c, const double* y, double* out) {
    const Tolerance tolerance = tolerance_ != nullptr ? *tolerance_ : Tolerance{1e-12, 1e-14};
    const double factored = memory_[kFactored], scale = 2 / (c + factored),
                 goal = 0.1 * static_cast<double>(order() + 1);
    const int most = tolerance_ != nullptr ? 3 : 50;
    std::fill_n(correction_.data(), n_, 0.0);
    const double* point = prediction_.data();
    double before = 0;
    for (int iteration = 0; iteration < most; ++iteration) {
      if (tolerance_ == nullptr && iteration > 2) {
        jacobian_.Renew(memory_, step.end, point);
        system_.Factor(1 / c);
      }
      system_.Rate(step.end, point, f_.data());
      AddUp(n_, {{1, psi_.data()}, {1, correction_.data()}}, change_.data());
      system_.ApplyMass(change_.data());
      AddUp(n_, {{scale * c, f_.data()}, {-scale, change_.data()}}, change_.data());
      system_.Solve(change_.data());
      double norm = 0;
      ErrorNorm(shape_, tolerance, change_.data(), y, point, &norm);
      AddUp(n_, {{1, correction_.data()}, {1, change_.data()}}, correction_.data());
      AddUp(n_, {{1, prediction_.data()}, {1, correction_.data()}}, point_.data());
      point = point_.data();
      if (iteration > 0) memory_[kContraction] = std::max(0.3 * memory_[kContraction], norm / before);
      const bool trusts_contraction = iteration > 0 || !system_.traits.has_residuals;
      if (norm * (trusts_contraction ? std::min(memory_[kContraction], 1.0) : 1) <= goal) {
        std::copy_n(point, n_, out);
        return true;
      }
      if (!std::isfinite(norm) || (tolerance_ != nullptr && iteration > 0 && norm > 2 * before)) break;
      before = norm;
    }
    return false;
  }

  // The factor on the step that would bring the error of an order to a sixth of the tolerance.
  static double Growth(double error, size_t order) {
    return RoughPower(6 * error, -1 / static_cast<double>(order + 1));
  }

  // change_ has the difference of order k + 2.
  double ChooseOrder(double error) {
    const size_t k = order();
    const auto growth_at = [&](size_t other, const double* difference, double caution) {
      double norm = 0;
      ErrorNorm(shape_, *tolerance_, difference, D(0), D(0), &norm);
      return Growth(caution * norm / static_cast<double>(other + 1), other);
    };
    const std::array<double, 3> growths = {k > 1 ? growth_at(k - 1, D(k), 1) : 0, Growth(error, k),
                                           k < kMostOrder ? growth_at(k + 1, change_.data(), 10.0 / 6) : 0};
    const auto* const best = std::ranges::max_element(growths);
    if (*best < kLeastGrowth) return 1;
    memory_[kOrder] += static_cast<double>(best - growths.begin() - 1);
    memory_[kEqualSteps] = 0;
    return std::min(*best, 10.0);
  }

  const size_t n_ = shape_.rows;
  KeptJacobian jacobian_{system_};
  Buffer<double> prediction_ = NewVector(), psi_ = NewVector(), correction_ = NewVector(),
                 change_ = NewVector(), point_ = NewVector(), f_ = NewVector();
};

}  // namespace

const MethodInfo kBdf{.name = "bdf",
                      .order = 2,
                      .estimate_order = 2,
                      .stages = 2,
                      .implicit = true,
                      .takes_residuals = true,
                      .equations_only = true,
                      .is_multistep = true,
                      .memory_vectors = Bdf::kMostOrder + 3,
                      .make = Make<Bdf>};

}  // namespace orrery::ode
