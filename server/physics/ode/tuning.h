// The constants of the integrators that are choices, and not physics. Each has its meaning and unit, its
// origin, and a test of the behaviour that it sets.
#pragma once

namespace orrery::ode {

struct Tuning {
  // The control of the step size (Hairer, Norsett and Wanner 1993, "Solving ordinary differential equations
  // I", II.4).

  // The share of the estimated best step that is taken. That book.
  // Test: EveryMethod.AdaptsToATolerance.
  double step_safety = 0.9;

  // The least that a step is multiplied by. That book.
  // Test: EveryMethod.AdaptsToATolerance.
  double min_step_factor = 0.2;

  // The most that a step is multiplied by. That book.
  // Test: EveryMethod.AdaptsToATolerance.
  double max_step_factor = 10;

  // The search for events.

  // Where an interval is cut, as a share of it. At the middle, a symmetric guard would look smoother than
  // it is. Chosen.
  // Test: Events.AFastGuardIsCountedAndTheLatestCrossingsAreKept.
  double bisection_point = 0.47;

  // The most times that an interval is cut. Near the limit of double precision.
  // Test: Events.TwoCloseCrossingsInOneStepAreBothFound.
  int max_bisections = 40;
};

inline constexpr Tuning kTuning;

}  // namespace orrery::ode
