// The constants of the robot solver that are choices, and not physics. Each has its meaning and unit, its
// origin, and a test of the behaviour that it sets.
#pragma once

namespace orrery::rigid {

struct LaneTuning {
  // The estimated error of a free step in the speeds, as a share of them, weighted by inertia. The estimate
  // is of third order, so the true error is far less. Chosen. Test:
  // RobotFamily.AFreeTreeFollowsTheGeneralSolver.
  double speed_tolerance = 1.5e-5;

  // Likewise in any one coordinate, rad or m. Chosen. Test: RobotFamily.AFreeTreeFollowsTheGeneralSolver.
  double angle_tolerance = 1e-4;

  // Speeds count as at least this, so that rounding at rest is no error, rad/s or m/s. Chosen.
  // Test: RobotFamily.BiasForcesHoldATreeStill.
  double least_speed = 1e-4;

  // The longest substep with constraints, s. It is that of the general solver. Test:
  // RobotFamily.AWalkerFallsAsInTheGeneralSolver.
  double longest_kick = 1.0 / 120;

  // The most that a link turns in such a substep, rad. Chosen. Test: RobotFamily.AThrownTreeGainsNoEnergy.
  double max_angle = 0.15;

  // The most phase that a link swings through in one, under the scene's weight or the pull of the links
  // beyond it, rad. It is half of what is stable. Test: JointFamily.AChainHoldsTogether.
  double max_swing = 1;

  // The most phase that a spring swings through in one, rad. Chosen.
  // Test: RobotFamily.ASpringWithFrictionDecaysByCoulombsLaw.
  double max_phase = 0.35;

  // After at most this time positions and velocities are in step again, so that a robot that has left its
  // contacts returns to fourth order, s. Chosen. Test: RobotFamily.TheResultHardlyDependsOnDt.
  double longest_segment = 0.05;

  // Kicks go on for this long after a contact or a limit has pushed, s. An impact is of first order, so steps
  // of fourth order gain nothing among frequent ones. Chosen. Test:
  // RobotFamily.AWalkerFallsAsInTheGeneralSolver.
  double calm_time = 0.2;

  // A piece that arrives at more than this share of the speed of the fastest turning makes an impact. Chosen.
  // Test: RigidFamily.ARockingBlockLosesWhatHousnerSays.
  double impact_share = 0.2;

  // An overlap of more than this share of a body's size, or of a radian, is projected away. Chosen.
  // Test: RobotFamily.AThrownTreeGainsNoEnergy.
  double slop = 1e-3;

  // The share of a deep overlap that is undone in a second. Chosen. Test: Robots.AnOverlapGivesNoSpeed.
  double escape_rate = 60;

  // The error of a constraint's rate, as sizes or radians a second. Chosen.
  // Test: RobotFamily.AQuadrupedsFeetCarryItsWeight.
  double rate_tolerance = 1e-3;

  // For large things it is less: no more than this share of the speed that gravity gives in a kick. Chosen.
  // Test: RigidFamily.AWedgeLocksItself.
  double fall_tolerance = 0.005;

  // A constraint gets a row if this much more speed would make it act, as sizes or radians a second. Chosen.
  // Test: RobotFamily.AThrownTreeGainsNoEnergy.
  double speed_margin = 3;

  // The most sweeps of a solve. Chosen to bound the cost. Test: Robots.AHeavyLoadOnALightLinkIsCarried.
  int max_sweeps = 120;

  // A solve that ends within this many tolerances is let pass. Otherwise the general solver takes the step.
  // Chosen. Test: Robots.AHeavyLoadOnALightLinkIsCarried.
  double max_slack = 10;

  // The general solver then keeps the scene for this long, s. Chosen, since each change of solver loses the
  // warm start. Test: Robots.AHeavyLoadOnALightLinkIsCarried.
  double general_time = 0.1;
};

inline constexpr LaneTuning kLaneTuning;

}  // namespace orrery::rigid
