// y1 = y + h f(t + c h, y + c (y1 - y)), solved by Newton's method. "Hairer II" in the files beside this one
// is Hairer and Wanner, Solving Ordinary Differential Equations II, 2nd edition, 1996.
#pragma once

#include "server/physics/ode/method.h"

namespace orrery::ode {

class OneStage : public Method {
 public:
  OneStage(System& system, const Tolerance* tolerance, double c) : Method(system, tolerance), c_(c) {}

  void Step(const Interval& step, const double* y, const double* rate, double* out) final;

 private:
  double c_;
  Buffer<double> point_ = NewVector(), change_ = NewVector(), move_ = NewVector();
};

// When Newton's method has done all that rounding allows.
class NewtonWatch {
 public:
  static constexpr int kMaxIterations = 60;

  // Takes in one component's value and its latest change.
  void Add(double value, double change) {
    largest_ = std::max(largest_, std::abs(value));
    change_ = std::isnan(change) ? change : std::max(change_, std::abs(change));
    if (change != 0) relative_ = std::max(relative_, std::abs(change / value));
  }

  // Ends an iteration. Small components must settle too, unless the rounding of large ones stirs them.
  bool Converged() {
    const bool stalled = change_ <= 1e-10 * largest_ && change_ >= 0.9 * before_;
    const bool done =
        std::isfinite(change_) && (relative_ <= 1e-14 || stalled || change_ <= 1e-17 * largest_);
    contraction_ = change_ / before_;
    is_at_rounding_ =
        change_ <= 1e-10 * largest_ && change_ * contraction_ <= 1e-14 * largest_ && contraction_ > 0;
    is_near_ = change_ <= (contraction_ < 0.2 ? 1e-4 : 1e-9) * largest_;
    before_ = change_;
    largest_ = change_ = relative_ = 0;
    return done;
  }

  // Whether what is left to do is below the rounding of the largest component.
  bool is_at_rounding() const { return is_at_rounding_; }

  double contraction() const { return contraction_; }

  // Whether a few more iterations will do, even with the old Jacobian.
  bool is_near() const { return is_near_; }

 private:
  bool is_near_ = false, is_at_rounding_ = false;
  double largest_ = 0, change_ = 0, relative_ = 0, before_ = HUGE_VAL, contraction_ = 0;
};

}  // namespace orrery::ode
