// The constants of ropes, cloth and soft bodies that are choices, and not physics. Each has its meaning and
// unit, its origin, and a test of the behaviour that it sets.
#pragma once

namespace orrery::soft {

struct Tuning {
  // The length of a substep. A size is the spacing or the thickness of the finest object, whichever is
  // larger.

  // The longest substep, s. Fitted.
  // Test: Soft.ARopeHangsInACatenary.
  double max_substep = 1.0 / 600;

  // The CFL limit: the sizes that a point may travel in a substep. Fitted.
  // Test: SoftAccuracy.AClothThatFoldsOntoItselfNeverCrosses.
  double cfl = 0.25;

  // The most that speed and tension divide the substep by. Chosen to bound the cost.
  // Test: Soft.ARopeHardlyStretchesUnderAHundredTimesItsMass.
  double max_refinement = 200;

  // The substeps between two applications of drag and damping, at rest. Chosen for speed.
  // Test: Soft.AClothFallsThroughStillAirAtItsTerminalSpeed.
  double damping_period = 8;

  // Load-adaptive substepping, under heavy bodies.

  // The most that a load divides the substep by. Chosen to bound the cost.
  // Test: Coupling.AHammockHoldsABox.
  double max_load_refinement = 10;

  // The time in which a load that has gone is forgotten, s. Fitted.
  // Test: Coupling.AHammockHoldsABox.
  double load_memory = 1;

  // The time over which the rate of stretch is averaged, s. Fitted.
  // Test: Coupling.AHammockHoldsABox.
  double stretch_rate_smoothing = 0.03;

  // The least share of their force that springs keep while a loaded cloth slackens. Fitted.
  // Test: Coupling.AHammockHoldsABox.
  double min_force_share = 0.4;

  // The loss of force, as a share, below which none is applied, so that ripples are not fed. Fitted.
  // Test: Coupling.AHammockHoldsABox.
  double force_share_dead_band = 0.04;

  // Ropes.

  // The strain of a rope with no given stiffness under its own weight. With none, a jerk's tension would
  // have no bound. Chosen.
  // Test: Soft.ARopeHardlyStretchesUnderAHundredTimesItsMass.
  double rope_strain = 1e-5;

  // The most that tension moves a point in a substep, in links. More would make a rope zigzag. Fitted.
  // Test: Soft.ARopeThatIsJerkedTautGainsNoEnergy.
  double max_rope_correction = 0.3;

  // The rate at which a rope takes back what it stretched beyond that, 1/s. Fitted.
  // Test: Soft.ARopeThatIsJerkedTautGainsNoEnergy.
  double rope_recovery_rate = 0.3;

  // Air.

  // The drag coefficient of a plate across the flow. Hoerner 1965, "Fluid-dynamic drag".
  // Test: Soft.AClothFallsThroughStillAirAtItsTerminalSpeed.
  double normal_drag = 1.2;

  // The drag coefficient of a plate along the flow. Hoerner 1965.
  // Test: Soft.AClothFallsThroughStillAirAtItsTerminalSpeed.
  double tangential_drag = 0.02;

  // Contacts.

  // The distance within which contact planes are found, in sizes. Chosen for speed.
  // Test: SoftAccuracy.AClothDrapesOverABallAndComesToRest.
  double contact_margin = 0.75;

  // How far a point may stray from its predicted path before pairs are found anew, in sizes. Chosen for
  // speed.
  // Test: SoftAccuracy.AClothThatFoldsOntoItselfNeverCrosses.
  double pair_margin = 0.12;

  // The speed at which a point that starts too deep comes out, m/s. Chosen.
  // Test: SoftAccuracy.ObjectsLandOnEachOther.
  double depenetration_speed = 0.1;

  // The same for shallow pairs, which would otherwise drive a heap about, m/s. Fitted.
  // Test: SoftAccuracy.AHeapOfClothComesToRestUncrossed.
  double shallow_depenetration_speed = 0.02;

  // The share of a correction towards the ground that a point lying on it does not take. Fitted.
  // Test: SoftAccuracy.AHeapOfClothComesToRestUncrossed.
  double supported_share = 0.97;

  // The share of a pair's force that each substep adds to the running mean which bounds its friction. One
  // substep's force passes from pair to pair at random. Chosen.
  // Test: SoftFamily.ClothHoldsOnClothUpToItsFrictionAngle.
  double load_averaging = 0.125;

  // The share of its force that a contact with a body which cannot yield forgets in each substep. That bounds
  // the force where two such bodies pinch a point. Chosen.
  // Test: SoftFamily.APinchedClothHoldsWhatFrictionAllows.
  double pinch_relaxation = 1e-3;

  // The speed at which a body that is too deep comes out, and which it then keeps, m/s. Fitted.
  // Test: Coupling.AHeavySoftBodyRestsOnALightBox.
  double body_depenetration_speed = 0.01;

  // The most that a tied point weighs, in masses of its object. Single precision would lose what moves a
  // heavier one.
  // Test: Coupling.ABallOnARopeSwingsAsAPendulum.
  double max_tie_mass_ratio = 1000;

  // The most iterations over the contacts with bodies in a substep. Chosen to bound the cost.
  // Test: Coupling.AHeavySoftBodyRestsOnALightBox.
  int max_body_iterations = 12;

  // The relative change of those contacts' forces at which the iterations stop. Fitted.
  // Test: Coupling.AHeavySoftBodyRestsOnALightBox.
  double body_tolerance = 0.03;

  // The mesh of a soft body.

  // With a larger Poisson's ratio, its cells deform as wholes. Chosen, since that costs more.
  // Test: SoftFamily.ARubberBeamDroopsAsTimoshenkoSays.
  double locking_poisson_ratio = 0.35;

  // The least share of its volume that smoothing the surface leaves a tetrahedron. Fitted.
  // Test: Soft.RoundFillsHaveTheirVolume.
  double min_volume_share = 0.4;
};

inline constexpr Tuning kTuning;

}  // namespace orrery::soft
