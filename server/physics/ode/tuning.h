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

  // The most that a step with noise is multiplied by. Chosen.
  // Test: Noise.TheDefaultMethodGivesAStationaryVarianceWhateverTheStep.
  double max_noisy_step_factor = 1.2;

  // The largest error of a step with noise that is let pass, in tolerances. Chosen.
  // Test: Noise.TheDefaultMethodGivesAStationaryVarianceWhateverTheStep.
  double most_noisy_error = 100;

  // How many standard deviations of its random move a step keeps away from an event. Chosen.
  // Test: Noise.AFirstPassageHasItsDistribution.
  double event_deviations = 3;

  // The shortest step that this asks for, as a share of dt. Chosen.
  // Test: Noise.AFirstPassageHasItsDistribution.
  double least_creeping_step = 1e-6;

  // The change between an explicit and an implicit method.

  // The step times the largest eigenvalue above which stability, and not accuracy, holds a step back. That of
  // dopri5 ends at 3.3. Chosen.
  // Test: Stiffness.TheDefaultFollowsAFastDecayInFewSteps.
  double stiff_product = 1.5;

  // The number of such steps that make a system stiff. Hairer and Wanner 1996, section IV.2.
  // Test: Stiffness.TheDefaultFollowsAFastDecayInFewSteps.
  double stiff_steps = 15;

  // How many times longer an implicit step must at least be to pay. Chosen.
  // Test: Stiffness.TheDefaultReturnsToAnExplicitMethod.
  double least_stiff_gain = 3;

  // The number of implicit steps between two looks at that. Chosen.
  // Test: Stiffness.TheDefaultReturnsToAnExplicitMethod.
  double implicit_steps = 60;

  // Delays.

  // The most attempts at a step that needs its own solution. Chosen.
  // Test: Delays.OneThatIsFarShorterThanAStepCostsNoMoreSteps.
  int most_overlap_rounds = 8;

  // The most earlier steps that a delay may pass in one step, so that it misses no short feature. Chosen.
  // Test: Delays.AShortPulseComesBack.
  int most_passed_steps = 8;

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
