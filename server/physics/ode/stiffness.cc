// The part of Stepper that changes between an explicit and an implicit method, as Petzold 1983, SIAM J. Sci.
// Stat. Comput. 4:136, does for multistep ones. Both ways it compares the step with the fastest rate in the
// system.
#include "server/physics/math/elementary.h"
#include "server/physics/math/random.h"
#include "server/physics/ode/stepper.h"
#include "server/physics/ode/tuning.h"

namespace orrery::ode {

void Stepper::UseMethodFor(const Tile& tile) {
  const bool is_stiff = tile.stiffness != nullptr && shape_.lanes == 1 && tile.stiffness[kPhase] != 0;
  if (is_stiff && !implicit_) implicit_ = def_.when_stiff->make(system_, &*def_.tolerance);
  const MethodInfo* const info = is_stiff ? def_.when_stiff : def_.method;
  if (std::exchange(info_, info) != info) is_start_known_ = false;
  method_ = is_stiff ? implicit_.get() : usual_.get();
  method_->SetMemory(tile.memory);
}

// The power method, with differences of f for the products with df/dy. A complex pair of eigenvalues makes
// the gain swing, so it takes the mean of the last few.
double Stepper::SpectralRadius(const Tile& tile) {
  constexpr int kRounds = 12, kAveraged = 4;
  const size_t n = shape_.rows;
  double *const base = whole_.data(), *const point = middle_.data(), *const direction = middle_rate_.data();
  system_.Rate(tile.t, tile.y, base);
  for (size_t i = 0; i < n; ++i) direction[i] = (Random(0, 0, i) - 0.5) * def_.tolerance->Scale(tile.y[i], 0);
  const Tolerance nudge = {1e-8, std::min(def_.tolerance->absolute / def_.tolerance->relative, 1.0) * 1e-8};
  double product = 1;
  for (int round = 0; round < kRounds; ++round) {
    double size = 0, gain = 0;
    ErrorNorm(shape_, nudge, direction, tile.y, tile.y, &size);
    if (!(size > 0)) return 0;
    AddUp(n, {{1, tile.y}, {1 / size, direction}}, point);
    system_.Rate(tile.t, point, direction);
    AddUp(n, {{1, direction}, {-1, base}}, direction);
    ErrorNorm(shape_, nudge, direction, tile.y, tile.y, &gain);
    if (round >= kRounds - kAveraged) product *= gain;
  }
  return std::sqrt(std::sqrt(product));
}

// How many times longer an implicit step must be to pay.
double Stepper::LeastGain() { return std::max(kTuning.least_stiff_gain, system_.ImplicitCost()); }

// After each accepted step of the explicit method.
void Stepper::WatchExplicit(const Tile& tile, const Grid& grid, size_t lane) {
  const auto row = [&](StiffnessRow which) -> double& { return tile.stiffness[which * shape_.lanes + lane]; };
  double& evidence = row(kEvidence);
  if (evidence < 0) {
    ++evidence;
    return;
  }
  const bool is_held_back = stiffness_[lane] > math::Squared(kTuning.stiff_product) &&
                            kTuning.least_stiff_gain * tile.h[lane] < grid.h();
  evidence = is_held_back ? evidence + 1 : evidence > 0 ? evidence - 0.25 : -kTuning.stiff_steps;
  if (evidence < kTuning.stiff_steps) return;
  // The dearer a trial is, the longer it waits.
  const double gain = LeastGain();
  if (!(gain * tile.h[lane] < grid.h()) ||
      evidence < kTuning.stiff_steps * (1 + row(kFailedTrials)) * (1 + gain - kTuning.least_stiff_gain))
    return;
  row(kPhase) = 1;
  evidence = 0;
  if (tile.memory != nullptr) tile.memory[0] = 0;
  if (def_.when_stiff->is_multistep) tile.h[lane] = 0;
  if (shape_.lanes > 1) tile.is_parked[lane] = 1;
}

// After each one of the implicit method. A trial of it that has not paid doubles the wait for the next.
void Stepper::WatchImplicit(const Tile& tile, const Grid& grid) {
  double* const rows = tile.stiffness;
  if (++rows[kEvidence] < kTuning.implicit_steps || *tile.h == 0) return;
  rows[kEvidence] = 0;
  const bool pays =
      !(std::min(*tile.h, grid.h()) * SpectralRadius(tile) < LeastGain() * kTuning.stiff_product);
  if (rows[kPhase] == 1) rows[kFailedTrials] = pays ? 0 : std::min(2 * rows[kFailedTrials] + 1, 1000.0);
  rows[kPhase] = pays ? 2 : 0;
}

}  // namespace orrery::ode
