// The constants of the rigid bodies that are choices, and not physics. Each has its meaning and unit, its
// origin, and a test of the behaviour that it sets.
#pragma once

#include <cstddef>

namespace orrery::rigid {

struct Tuning {
  // Which solver an island gets.

  // The most mechanisms and lone bodies in an island that is solved directly. Chosen to bound the cost.
  // Test: Stacks.ATowerStandsAtAnyScaleAndPlace.
  size_t max_direct_mechanisms = 32;

  // The most independent loops that its contacts close. Chosen to bound the fill of the factors.
  // Test: Stacks.APyramidStands.
  double max_direct_loops = 24;

  // In a scene with more dynamic bodies, islands are solved directly only where they need it. Chosen to bound
  // the cost. Test: Crowds.SmallIslandsAreRightAmongManyBodies.
  size_t max_direct_scene = 256;

  // The same goes for an island with more bodies than this in any scene. Chosen to bound the cost.
  // Test: Stacks.ASmallHeapSettlesAndSleeps.
  size_t max_plain_bodies = 8;

  // An island needs it above this ratio of masses. Chosen.
  // Test: Crowds.SmallIslandsAreRightAmongManyBodies.
  double max_iterated_ratio = 30;

  // A mechanism is a net if its factorisation takes more products of blocks than this for each link, and for
  // 250 more. Chosen to bound the cost. Test: Crowds.ANetOfJointsHangsTogether.
  double max_loop_work = 12;

  // The direct solver. Its substeps only set the error of the integration, since it converges in each.

  // The longest substep while constraints act, s. Chosen.
  // Test: Joints.MotorsKeepToTheirSpeedTorqueAndTarget.
  double max_direct_substep = 1.0 / 120;

  // The same in units of sqrt(size / g), in which the smallest body topples. Chosen for an error of 0.1%.
  // Test: RigidFamily.ABoxTopplesOnTime.
  double max_fall_phase = 0.1;

  // The most that a piece, a link or a rod turns in a substep, or an underdamped spring swings, rad. Chosen
  // likewise. Test: JointFamily.AWeightWhirlsOnARod.
  double max_direct_angle = 0.15;

  // The most phase of a link's swinging under its load in a substep, rad. It is stable up to 2.
  // Test: JointFamily.AChainHoldsTogether.
  double max_swing_phase = 0.7;

  // The most substeps into which that, or the turning of links, cuts the longest. Chosen to bound the cost.
  // Test: JointFamily.AChainHoldsTogether.
  double max_load_substeps = 128;

  // The most substeps that impacts and accuracy may ask for in a collision step. Chosen to bound the cost.
  // Test: FastBodies.ARicochetStaysInItsRoom.
  int max_direct_substeps = 2000;

  // A spring that is faster than this is not followed, but damped, rad/s. Chosen to bound the cost.
  // Test: Joints.SpringsDampersFrictionAndLimitsFollowTheirClosedForms.
  double max_spring_rate = 2000;

  // A damper is implicit once its rate times the substep is above this. An explicit one is stable up to 2.8.
  // Test: JointFamily.AnActuatorIsASpringAndADamper.
  double max_explicit_damping = 2.5;

  // Pieces touch, and are flush, within this share of the smaller body's size. Limits and loops have it too.
  // Chosen. Test: RigidFamily.AFlushSeamCostsNoSpeed.
  double touching_gap = 1e-4;

  // A substep that makes an overlap deeper by more than this share is taken back. Chosen.
  // Test: RigidFamily.ASpinningStickGainsNoEnergy.
  double max_new_depth = 2e-3;

  // An arrival with no bounce ends a substep if it travels more than this share in one. It bounds the error
  // of its normal. Test: RigidFamily.APaddleHitsABall.
  double impact_travel = 0.02;

  // Among so few loose bodies, each arrival that could bounce ends a substep. Chosen to bound the cost.
  // Test: RigidFamily.ARockingBlockLosesWhatHousnerSays.
  size_t few_bodies = 4;

  // The error of a constraint's rate at which a solve ends, in sizes or radians a second. Later solves remove
  // it. Chosen. Test: RigidFamily.AGripHoldsByCoulombsLaw.
  double rate_tolerance = 1e-5;

  // The impulse of a loop's or a mimic's row for a unit of its rate, over the island's mass. Chosen: more
  // would let an overconstrained linkage lose energy. Test: JointFamily.ABennettLinkageKeepsItsEnergy.
  double lock_stiffness = 1e6;

  // The speed at which overlaps are undone, in sizes a second. Chosen to look gentle.
  // Test: Contacts.BodiesThatStartOverlappedPartGently.
  double escape_rate = 2;

  // The rate at which a broken loop or limit closes beyond that, 1/s. Chosen.
  // Test: Joints.ARodThatStartsTooShortGivesNoSpeed.
  double closing_rate = 20;

  // The rate at which a motor nears its target, 1/s. Chosen.
  // Test: Joints.MotorsKeepToTheirSpeedTorqueAndTarget.
  double approach_rate = 40;

  // A body is still below this speed, in units of sqrt(g times its reach). Chosen a little above the solver's
  // noise. Test: RigidFamily.ASlowRollerTurnsBack.
  double still_speed = 1e-6;

  // The iterative solver's substeps. A solver that stops after a few iterations acts as a spring, which a
  // load compresses by about its acceleration times the substep squared.

  // The bound on an island's mean compression, as a share of its bodies' size. Fitted.
  // Test: Stacks.ATowerStandsAtAnyScaleAndPlace.
  double mean_compression = 3e-4;

  // The bound on that of any one contact, likewise. Fitted.
  // Test: Stacks.AHeavyBoxRestsOnALightOne.
  double max_compression = 4e-3;

  // The bound on the stretch of any one joint, likewise. Fitted.
  // Test: Crowds.ANetOfJointsHangsTogether.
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

  // The mean travel in a collision step of the bodies that bounce in a pile, as a share of their size.
  // Chosen. Test: Crowds.ADenseElasticGasKeepsItsEnergyAtAnyDt.
  double max_bounce_travel = 0.15;

  // The most parts into which that cuts a collision step. Chosen to bound the cost.
  // Test: Crowds.ADenseElasticGasKeepsItsEnergyAtAnyDt.
  double max_bounce_steps = 16;

  // Soft constraints (Catto 2011, "Soft constraints: reinventing the spring"). Without the second of each
  // pair, the first would set a tall stack swinging.

  // The share of its error that a contact closes in a substep. Fitted.
  // Test: Stacks.ATowerStandsAtAnyScaleAndPlace.
  float contact_bias = 0.06f;

  // The share of its impulse that a contact lets go of in a substep. Fitted.
  // Test: Stacks.ATowerStandsAtAnyScaleAndPlace.
  float contact_softness = 0.08f;

  // The share of its error that a joint closes in a substep. Fitted.
  // Test: Crowds.ANetOfJointsHangsTogether.
  float joint_bias = 0.1f;

  // The share of its impulse that a joint lets go of in a substep. Fitted.
  // Test: Crowds.ANetOfJointsHangsTogether.
  float joint_softness = 0.1f;

  // The longest collision step in a medium, s. Chosen. Test: Medium.ABodyFallsAtItsTerminalSpeed.
  double max_dragged_step = 1.0 / 480;

  // The most of a speed that drag takes in one such step. Chosen for an error of 1% in the rate of decay.
  // Test: Medium.ABodySlowsByStokessLaw.
  double max_drag_decay = 0.02;

  // Sleep.

  // In a pile, a body is still below this speed, in units of sqrt(g times its reach). Fitted to the iterative
  // solver's jitter. Test: Stacks.APyramidStands.
  double slow_speed = 2e-3;

  // And below this acceleration, as a share of gravity's. Fitted likewise.
  // Test: Crowds.ABallRollsSlowlyOnAPileThatIsStill.
  double slight_acceleration = 2e-4;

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
