// The parts from which methods for second-order systems are made. "Hairer GNI" in the files beside this one
// is Hairer, Lubich and Wanner, Geometric Numerical Integration, 2nd edition, 2006.
#pragma once

#include "server/physics/ode/method.h"

namespace orrery::ode {

// Works in place on a state y = (q, u).
class Splitting : public Method {
 public:
  using Method::Method;

  void Step(const Interval& step, const double* y, const double* /*rate*/, double* out) final {
    std::copy_n(y, shape_.size(), start_.data());
    std::copy_n(start_.data(), shape_.size(), out);
    Advance(step, out);
  }

 protected:
  enum class Forces { kApplied, kAll };

  virtual void Advance(const Interval& step, double* y) = 0;

  // q += share h u
  void Drift(const Interval& step, double share, double* y);

  // u += share h a(t, q, v), for the v that is `lean` of the way from the old u to the new. Where a depends
  // on v and `lean` is not 0, that is solved by iteration.
  void Kick(const Interval& step, double share, const double* t, double lean, Forces forces, double* y);

  // Puts q on the constraints at the step's end, and adds the move over h to u. `along_start` moves it along
  // the forces that the constraints had at the start, as SHAKE does; otherwise it takes the shortest way.
  void Constrain(const Interval& step, bool along_start, double* y);

 private:
  const Shape half_ = system_.half();
  const size_t u_ = half_.size();  // where the velocities start
  Buffer<double> start_ = NewVector(), point_ = NewVector(), rate_ = NewVector(), next_ = NewVector();
};

}  // namespace orrery::ode
