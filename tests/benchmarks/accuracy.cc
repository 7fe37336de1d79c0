// The liquid's errors at its default settings. The tests bound the same figures.
#include "absl/strings/str_format.h"
#include "server/physics/core/simd_target.h"
#include "tests/physics/liquid/experiments.h"

int main() {
  using namespace orrery::test;  // NOLINT(google-build-using-namespace)
  absl::PrintF("Accuracy of the liquid, with %s\n", orrery::CurrentSimdTarget());
  for (const double dt : {0.01, 0.05}) {
    absl::PrintF("  dam break, dt %.2f: front off by at most %+.1f%%\n", dt,
                 100 * DamBreakError(0.1, 0.005, dt));
  }
  const Stillness column = StillColumn(10, 20, 0.01, 0.01);
  absl::PrintF(
      "  still column, 20 deep: centre of mass moves %.1f%%, RMS speed %.2f%% of sqrt(gH), %d lost\n",
      100 * column.sinking, 100 * column.speed, column.particles_lost);
  for (const auto& [length, deep] : {std::pair{40, 10}, {40, 20}, {80, 20}}) {
    const Oscillation wave = Slosh(length, deep, 0.01, 0.01, 0.1);
    absl::PrintF("  sloshing, %d long and %d deep: period %+.1f%%, amplitude after three periods %.2f\n",
                 length, deep, 100 * wave.period_error, wave.amplitude_kept);
  }
  absl::PrintF("  shear wave, 20 deep: amplitude at t = 1 / (nu k^2) %+.1f%%\n",
               100 * ShearWaveError(20, 0.005, 0.001));
  const DropOscillation drop = OscillatingDrop(0.01, 0.00125, 0.072);
  absl::PrintF(
      "  drop, radius 8: period %+.1f%%, amplitude after three periods %.2f, momentum off by %.0e\n\n",
      100 * drop.period_error, drop.amplitude_kept, drop.momentum_error);
}
