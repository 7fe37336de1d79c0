// The constants of the articulated dynamics that are choices, and not physics. Each has its meaning and unit,
// its origin, and a test of the behaviour that it sets.
#pragma once

namespace orrery::articulation {

struct Tuning {
  // The error of a step in the joints' speeds, as a share of them, weighted by inertia. Chosen for the drift
  // of energy that it gives. Test: JointFamily.AFastTreeKeepsItsEnergyAndAngularMomentum.
  double speed_tolerance = 1e-5;

  // The error of a step in any one joint, rad. Chosen.
  // Test: JointFamily.ADoublePendulumFollowsLagrangesEquations.
  double angle_tolerance = 1e-4;

  // Speeds count as at least this, so that rounding at rest is no error, rad/s or m/s. Chosen.
  // Test: JointFamily.ExactTorquesHoldAnArmStill.
  double least_speed = 1e-4;

  // The most steps in one advance. Chosen to bound the cost.
  // Test: JointFamily.AFastTreeKeepsItsEnergyAndAngularMomentum.
  double max_steps = 20'000;

  // A tree that coasts through less than this takes one midpoint step, rad. Its error is the cube of the
  // angle. Test: Joints.AMotorDrivesACartAtItsWheelsSpeed.
  double midpoint_angle = 0.02;

  // Below this it keeps its joints' speeds, rad. That changes them by a share of about the angle.
  // Test: JointFamily.ASlowMotorDoesNotSag.
  double straight_angle = 1e-6;

  // A constraint's first penalty, over the mass that it moves. One update of the multipliers leaves the
  // inverse of this of the error. Chosen: more takes more Newton steps, and less more updates. Test:
  // RigidFamily.AHeavyBoxRestsOnALightOne.
  double first_penalty = 1e4;

  // The factor by which a penalty grows when its constraint converges slowly. Chosen.
  // Test: RigidFamily.AHeavyBoxRestsOnALightOne.
  double penalty_growth = 100;

  // The largest penalty, over the mass of all that is in the solve. Chosen.
  // Test: JointFamily.AChainHoldsTogether.
  double max_load_penalty = 1e7;

  // The largest penalty, over the mass that it moves. It leaves that mass six digits in the factors.
  // Test: RigidFamily.AHeavyBoxRestsOnALightOne.
  double max_penalty = 1e10;

  // The share by which a sliding contact's friction may lag behind its load when a solve ends. Chosen.
  // Test: RigidFamily.ABoxSlidesAboveItsFrictionAngle.
  double friction_tolerance = 1e-3;

  // A solve that takes many steps widens its tolerances by up to this factor. Later solves go on from it.
  // Chosen. Test: Stacks.ASmallHeapSettlesAndSleeps.
  double max_slack = 300;

  // The most Newton steps in a solve. Chosen to bound the cost of constraints that contradict each other.
  // Test: Contacts.ACrushedBoxEndsNoRun.
  int max_iterations = 60;
};

inline constexpr Tuning kTuning;

}  // namespace orrery::articulation
