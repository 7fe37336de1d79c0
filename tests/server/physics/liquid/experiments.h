// Flows with a known answer. The tests bound their errors, and plot their curves.
#pragma once

#include <vector>

#include "server/physics/math/vec3.h"
#include "tests/server/physics/liquid/dam_front.h"
#include "tests/server/physics/liquid/test_tank.h"

namespace orrery::test {

// The 99.9% quantile of x, plus half a spacing.
double Front(const std::vector<Vec3>& positions, double spacing);

// A column twice as high as wide, against Martin and Moyce's for T > 0.8.
DamFront DamBreak(Method method, double width, double spacing, double dt);

struct Stillness {
  double sinking;  // the largest change in the height of the centre of mass, as a share of it
  double speed;    // RMS at the end, as a share of sqrt(g H)
  int particles_lost;
  Curve heights;  // of the centre of mass, as a share of the first, against time
};

// A column `across` by `across` by `deep` particles, for 3 s.
Stillness StillColumn(Method method, int across, int deep, double spacing, double dt);

struct Oscillation {
  double period_error;    // relative
  double amplitude_kept;  // after three periods, as a share of the first swing
  Curve swing;            // as a share of its largest, against time in expected periods
};

// The lowest mode of a tank, against omega^2 = g k tanh(k h). Sizes are in particles, and the starting speed
// is a share of sqrt(g h).
Oscillation Slosh(Method method, int length, int deep, double spacing, double dt, double speed);

// A weightless drop that starts as a squat cylinder, against Rayleigh's omega^2 = 8 sigma / (rho R^3).
// `momentum_error` is the change of its momentum as a share of mass times sqrt(sigma / (rho R)).
struct DropOscillation : Oscillation {
  double momentum_error;
};
DropOscillation OscillatingDrop(Method method, double radius, double spacing, double surface_tension);

// The same drop, but it starts as two spheres that overlap along `axis`, and is then left to come to rest.
struct SettledDrop {
  Curve swing;
  double first_period;  // over Rayleigh's
  double pressure;      // near its centre, over Laplace's 2 sigma / R
  double squareness;    // how much farther it reaches along the axes than along the diagonals, over R
};
SettledDrop MergingDrops(Method method, double radius, double spacing, double surface_tension,
                         const Vec3& axis);

// The amplitude of u = U cos(k z) as a share of U, against nu k^2 t up to 1. The layer is half a wave deep.
Curve ShearWave(Method method, int deep, double spacing, double viscosity);

}  // namespace orrery::test
