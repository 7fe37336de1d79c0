// The constants of the rigid bodies that are choices, and not physics. Each has its meaning and unit, its
// origin, and a test of the behaviour that it sets.
#pragma once

namespace orrery::rigid {

struct Tuning {
  // Substeps. A solver that stops after a few iterations acts as a spring, which a load compresses by about
  // its acceleration times the substep squared.

  // The bound on an island's mean compression, as a share of its bodies' size. Fitted.
  // Test: Stacks.ATowerStandsAtAnyScaleAndPlace.
  double mean_compression = 3e-4;

  // The bound on that of any one contact, likewise. Fitted.
  // Test: Stacks.AHeavyBoxRestsOnALightOne.
  double max_compression = 4e-3;

  // The bound on the stretch of any one joint, likewise. Fitted.
  // Test: Joints.AChainHoldsTogetherAndGainsNothing.
  double max_joint_stretch = 7e-3;

  // The fewest substeps in a second, 1/s. Fitted.
  // Test: Joints.AHingedRodKeepsItsPeriodAndItsSwing.
  double min_substep_rate = 240;

  // The most that a body in an island turns in a substep, rad. Fitted.
  // Test: FastBodies.ASpinningStickGainsNoEnergyAndStaysOnItsSide.
  double max_substep_angle = 0.25;

  // The same for a body that touches nothing, rad. Fitted.
  // Test: FreeBodies.ATumblingBoxFlipsOnTime.
  double max_free_substep_angle = 0.04;

  // The most substeps of such a body in a collision step. Chosen to bound the cost.
  // Test: FreeBodies.ATumblingBoxFlipsOnTime.
  double max_free_substeps = 256;

  // Soft constraints (Catto 2011, "Soft constraints: reinventing the spring"). Without the second of each
  // pair, the first would set a tall stack swinging.

  // The share of its error that a contact closes in a substep. Fitted.
  // Test: Stacks.ATowerStandsAtAnyScaleAndPlace.
  float contact_bias = 0.06f;

  // The share of its impulse that a contact lets go of in a substep. Fitted.
  // Test: Stacks.ATowerStandsAtAnyScaleAndPlace.
  float contact_softness = 0.08f;

  // The share of its error that a joint closes in a substep. Fitted.
  // Test: Joints.AChainHoldsTogetherAndGainsNothing.
  float joint_bias = 0.1f;

  // The share of its impulse that a joint lets go of in a substep. Fitted.
  // Test: Joints.AChainHoldsTogetherAndGainsNothing.
  float joint_softness = 0.1f;

  // Sleep.

  // How long an island is still before it sleeps, s. Chosen.
  // Test: Sleep.ATowerSleepsAndWakesWhenItsFootGoes.
  double sleep_time = 0.5;

  // Paths. A body moves in a straight line between collision steps, which are halved until it keeps to its
  // path.

  // How far it may stray from its path, as a share of its radius. Chosen.
  // Test: Coupling.AKinematicBodyFollowsItsFormulas.
  double path_tolerance = 1e-3;

  // The most that it turns in one of them, rad. Chosen.
  // Test: Coupling.AKinematicBodyFollowsItsFormulas.
  double max_path_angle = 0.5;

  // The length below which they are not halved, s. Chosen to bound the cost.
  // Test: Coupling.AKinematicBodyFollowsItsFormulas.
  double min_path_step = 1e-4;
};

inline constexpr Tuning kTuning;

}  // namespace orrery::rigid
