// An integrator: one step of every copy in a tile. Choosing the steps is the Stepper's job.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <string_view>

#include "server/physics/base/buffer.h"
#include "server/physics/ode/system.h"

namespace orrery::ode {

struct Tolerance {
  double relative = 1e-8, absolute = 1e-10;

  double Scale(double before, double after) const {
    return absolute + relative * std::max(std::abs(before), std::abs(after));
  }
};

// For each lane. `end` is given beside t + h, which may round to beyond it.
struct Interval {
  const double *t, *h, *end;
};

class Method {
 public:
  // `tolerance` is null for fixed steps.
  Method(System& system, const Tolerance* tolerance)
      : system_(system), shape_(system.shape), tolerance_(tolerance), times_(system.shape.lanes) {}
  virtual ~Method() = default;

  // `rate` is f at the start, if MethodInfo::needs_rate. `out` may be `y` when steps are fixed.
  virtual void Step(const Interval& step, const double* y, const double* rate, double* out) = 0;

  // With an embedded estimate: the error of the last step for each lane, where 1 is the tolerance.
  virtual void Error(const Interval& /*step*/, const double* /*y*/, const double* /*rate*/,
                     const double* /*out*/, double* /*error*/) {}

  // f at the end of the last step, if that came for free.
  virtual const double* EndRate() const { return nullptr; }

 protected:
  // The times a share of the way through the step, until the next call.
  const double* At(const Interval& step, double share) {
    if (share == 0 || share == 1) return share == 0 ? step.t : step.end;
    Combine({1, shape_.lanes}, step.t, step.h, {share, Ones()}, times_.data());
    return times_.data();
  }

  Buffer<double> NewVector() const { return Buffer<double>(shape_.size()); }

  System& system_;
  const Shape shape_;
  const Tolerance* const tolerance_;

 private:
  static const double* Ones();

  Buffer<double> times_;
};

inline constexpr size_t kMaxTileLanes = 128;

// Of an explicit Runge-Kutta method.
struct Tableau {
  std::vector<double> c;               // of the second stage and those after it
  std::vector<std::vector<double>> a;  // likewise
  std::vector<double> b;
};

struct MethodInfo {
  std::string_view name;
  int order = 1;
  int estimate_order = 0;  // the power of h in its embedded estimate; 0 when it has none
  int stages = 1;          // about so many evaluations a step
  bool needs_rate = false;
  bool implicit = false;
  bool second_order_only = false;
  bool keeps_constraints = false;  // otherwise the Stepper projects after each step
  Tableau (*tableau)() = nullptr;  // if a step is nothing more
  std::unique_ptr<Method> (*make)(System&, const Tolerance*) = nullptr;
};

template <typename Concrete>
std::unique_ptr<Method> Make(System& system, const Tolerance* tolerance) {
  return std::make_unique<Concrete>(system, tolerance);
}

// Each has a file in methods/.
extern const MethodInfo kExplicitEuler, kImplicitEuler, kSymplecticEuler, kMidpoint, kImplicitMidpoint,
    kVerlet, kPositionBased, kRk4, kYoshida4, kDopri5, kDop853, kRadau5;

std::span<const MethodInfo* const> AllMethods();

// For each lane, the root mean square of `difference` over the tolerance at `y` and `out`.
void ErrorNorm(Shape shape, const Tolerance& tolerance, const double* difference, const double* y,
               const double* out, double* norm);

}  // namespace orrery::ode
