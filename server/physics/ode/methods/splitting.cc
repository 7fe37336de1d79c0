#include "server/physics/ode/methods/splitting.h"

namespace orrery::ode {

void Splitting::Drift(const Interval& step, double share, double* y) {
  Combine(half_, y, step.h, {share, y + u_}, y);
}

void Splitting::Kick(const Interval& step, double share, const double* t, double lean, Forces forces,
                     double* y) {
  constexpr int kMaxIterations = 200;
  const auto evaluate = [&](const double* at) {
    forces == Forces::kAll ? system_.Rate(t, at, rate_.data()) : system_.FreeRate(t, at, rate_.data());
  };
  evaluate(y);
  const bool iterate = lean != 0 && (system_.traits.forces_need_velocity ||
                                     (forces == Forces::kAll && system_.traits.constrained));
  if (iterate) std::copy_n(y, shape_.size(), point_.data());
  for (int iteration = 0; iterate && iteration <= kMaxIterations; ++iteration) {
    Combine(half_, y + u_, step.h, {share * lean, &rate_[u_]}, &next_[u_]);
    bool settled = true;
    for (size_t lane = 0; lane < shape_.lanes; ++lane) {
      double change = 0, size = 0;
      for (size_t i = u_ + lane; i < shape_.size(); i += shape_.lanes) {
        change = std::max(change, std::abs(next_[i] - point_[i]));
        size = std::max({size, std::abs(y[i]), std::abs(next_[i])});
      }
      if (!(change > 1e-14 * size)) continue;
      for (size_t i = u_ + lane; i < shape_.size(); i += shape_.lanes) point_[i] = next_[i];
      settled = false;
      // Rounding inside the force can keep the last digits moving for ever.
      if (iteration == kMaxIterations && change > 1e-9 * size) system_.troubles[lane] = Trouble::kKick;
    }
    if (settled) break;
    evaluate(point_.data());
  }
  Combine(half_, y + u_, step.h, {share, &rate_[u_]}, y + u_);
}

void Splitting::Constrain(const Interval& step, bool along_start, double* y) {
  if (!system_.traits.constrained) return;
  std::copy_n(y, u_, point_.data());
  system_.ProjectPositions(step.end, y, step.t, along_start ? start_.data() : nullptr);
  for (size_t i = 0; i < u_; ++i) {
    const double h = step.h[i % shape_.lanes];
    if (h > 0) y[u_ + i] += (y[i] - point_[i]) / h;
  }
}

}  // namespace orrery::ode
