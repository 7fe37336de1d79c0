// An integrator: one step of every copy in a tile. Choosing the steps is the Stepper's job.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "server/physics/base/buffer.h"
#include "server/physics/ode/system.h"

namespace orrery::ode {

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

  // After Error: for each lane, the square of h times an estimate of the largest size of an eigenvalue of
  // df/dy.
  virtual void Stiffness(const Interval& /*step*/, const double* /*out*/, double* /*products*/) {}

  // The rest is for one lane. This gives the solution at a share of the last step, and returns false if the
  // method has no formula for it.
  virtual bool Interpolate(const Interval& /*step*/, const double* /*y*/, double /*share*/, double* /*out*/) {
    return false;
  }

  // Sets what a copy keeps from one step to the next: MethodInfo::MemorySize numbers, or null for none. If
  // the first of them is 0, the method starts afresh.
  void SetMemory(double* memory) { memory_ = memory; }

  // After each attempt, with its error. It may return the factor for the next step, which is else found from
  // the error.
  virtual std::optional<double> Conclude(const Interval& /*step*/, bool /*is_accepted*/, double /*error*/) {
    return std::nullopt;
  }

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
  double* memory_ = nullptr;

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

// A method's memory starts with so many single numbers.
inline constexpr size_t kMemoryNumbers = 12;

struct MethodInfo {
  size_t MemorySize(size_t rows) const {
    return memory_vectors > 0 ? kMemoryNumbers + memory_vectors * rows : 0;
  }

  std::string_view name;
  int order = 1;
  int estimate_order = 0;  // the power of h in its embedded estimate; 0 when it has none
  int stages = 1;          // about so many evaluations a step
  bool needs_rate = false;
  bool implicit = false;
  bool second_order_only = false;
  bool keeps_constraints = false;  // otherwise the Stepper projects after each step
  bool takes_residuals = false;
  bool takes_noise = false;     // and then nothing else
  bool equations_only = false;  // It needs an exact Jacobian, or a solution that nothing else changes.
  bool is_multistep = false;    // It needs its memory even for fixed steps.
  size_t memory_vectors = 0;
  Tableau (*tableau)() = nullptr;  // if a step is nothing more
  std::unique_ptr<Method> (*make)(System&, const Tolerance*) = nullptr;
};

template <typename Concrete>
std::unique_ptr<Method> Make(System& system, const Tolerance* tolerance) {
  return std::make_unique<Concrete>(system, tolerance);
}

// Each has a file in methods/.
extern const MethodInfo kExplicitEuler, kImplicitEuler, kSymplecticEuler, kMidpoint, kImplicitMidpoint,
    kVerlet, kPositionBased, kRk4, kYoshida4, kDopri5, kDop853, kRadau5, kRodas4, kBdf, kEulerMaruyama,
    kSriw1;

std::span<const MethodInfo* const> AllMethods();

}  // namespace orrery::ode
