// The constants of the material point method that are choices, and not physics. Each has its meaning and
// unit, its origin, and a test of the behaviour that it sets.
#pragma once

#include <numbers>

namespace orrery::mpm {

struct Tuning {
  // The length of a substep.

  // The share of the stable substep that is taken. It leaves room to stiffen by 11% in a substep.
  // Test: Mpm.NoParticleLeavesAndNoEnergyAppearsAtAnyStiffnessOrSpeed.
  double stability_margin = 0.95;

  // The CFL limit: the cells that the fastest particle may travel in a substep. Fitted.
  // Test: Mpm.NoParticleLeavesAndNoEnergyAppearsAtAnyStiffnessOrSpeed.
  double cfl = 0.3;

  // A particle is in a crowd where others fill this share of its space, as at the corner of a block.
  // Test: Mpm.TheCrumbsOfShatteredJellyGainNoEnergy.
  float least_crowd = 0.22f;

  // The life of a grid.

  // The most that a particle travels on one, in cells. Particles that have no row yet are farther than this
  // from a wall, and twice as far from another piece. Test: Mpm.WallsStandWhereTheSceneSays.
  double max_travel = 1;

  // The same among bodies, whose surfaces are taken as planes. Chosen. Test:
  // CouplingAccuracy.AThinCupLeaksNothing.
  double max_travel_at_bodies = 0.5;

  // The most strain on one. Chosen to keep it from folding. Test: Mpm.TheCrumbsOfShatteredJellyGainNoEnergy.
  double max_distortion = 0.35;

  // The strain beyond which its forces take it as less deformed. Chosen. Test:
  // Mpm.ACrushedBlockOfJellyGetsItsShapeBack.
  float folding_distortion = 0.5f;

  // The most explicit substeps on one. Chosen, since the rounding of its displacements grows with them.
  // Test: MpmAccuracy.ASpinningDriftingBlockKeepsItsMomenta.
  int max_substeps = 128;

  // The rate at which the motion that the grid cannot hold fades, for each cell travelled. Chosen.
  // Test: MpmFamily.ASiloFollowsBeverloosLaw.
  double fading = 1;

  // The same for each sqrt(cell / gravity) of time, so that a heap comes to rest. Chosen.
  // Test: MpmAccuracy.ASandColumnRunsOutAsInExperimentsAndDoesNotSwell.
  double fading_at_rest = 0.25;

  // Contacts.

  // Sweeps end when they change the impulses by less than this share. Chosen.
  // Test: MpmFamily.APressedBarYieldsAtItsYieldStress.
  double contact_tolerance = 0.004;

  // The most sweeps in a substep. Chosen to bound the cost. Test:
  // MpmFamily.APressedBarYieldsAtItsYieldStress.
  int max_sweeps = 20;

  // A solid's contact that closes to this gap from twice as far needs a new grid, in cells. Chosen.
  // Test: Mpm.WallsStandWhereTheSceneSays.
  double near_gap = 0.125;

  // Particles share a row with a body if the cosine between their normals is at least this. Chosen.
  // Test: CouplingAccuracy.AThinCupLeaksNothing.
  double least_normal_cosine = 0.9;

  // The share of the change of a sheet's load that each substep takes for lasting. With more, the sheet's own
  // vibrations would grow. Test: TogetherFamily.ASheetBearsTheSandOnIt.
  double sheet_load_gain = 0.25;

  // The share of their vibrations' speed that wet nodes lose in a coupling step. It is the least with which a
  // mass on a spring is stable in a liquid, whatever the masses and the step.
  // Test: TogetherFamily.AnMpmSolidFloatsAtArchimedesDraught.
  double wet_damping = 0.4;

  // Implicit steps.

  // One is tried in the place of at least so many explicit substeps. Fitted to its cost.
  // Test: Mpm.ASlowPressTakesImplicitSteps.
  double least_implicit_gain = 300;

  // Its error in the energy norm, as a share of the step's own deformation. Chosen.
  // Test: MpmFamily.ACantileverDroopsAsTimoshenkoSays.
  double implicit_tolerance = 1e-3;

  // The share of its contacts' forces by which a piece may be out of balance. Chosen.
  // Test: Mpm.AStiffBlockThatTouchesAWallStillFeelsGravity.
  double implicit_imbalance = 0.02;

  // The share of a piece's energy that it may damp, which is 6% in a period of a vibration. Chosen.
  // Test: Mpm.AStiffBarBouncesWhateverTheStep.
  double implicit_loss = 1e-4;

  // It may also damp a speed that gravity gives in this share of the step. Chosen.
  // Test: MpmFamily.ACantileverDroopsAsTimoshenkoSays.
  double unseen_fall = 0.1;

  // The most strain in one. Chosen, since its plastic flow is of first order.
  // Test: MpmFamily.APressedBarYieldsAtItsYieldStress.
  double max_implicit_distortion = 0.03;

  // Materials.

  // The least principal stretch, from which a particle can always recover. Chosen.
  // Test: Mpm.ACrushedBlockOfJellyGetsItsShapeBack.
  float min_stretch = 0.02f;

  // The largest principal stretch. Chosen.
  // Test: Mpm.TheCrumbsOfShatteredJellyGainNoEnergy.
  float max_stretch = 30;

  // Sand that has expanded by this share of its volume loses its cohesion. Fitted.
  // Test: MpmAccuracy.CohesionHoldsABankUpToItsCriticalHeight.
  float sand_separation = 0.05f;

  // The logarithm of the most that packing multiplies snow's moduli by. Chosen, since substeps would
  // otherwise shrink without bound. Test: MpmMaterials.PackedSnowIsHarderByStomakhinsFactor.
  float max_log_hardening = 2 * std::numbers::ln10_v<float>;

  // An elastic solid with a larger Poisson's ratio gets F-bar. Chosen, since that costs a tenth more.
  // Test: MpmFamily.ACantileverDroopsAsTimoshenkoSays.
  double locking_poisson_ratio = 0.35;

  // Emitters and bodies.

  // An emitter adds nothing where particles lie this many times as densely as at rest. Fitted.
  // Test: Emitter.BuriedSandHasItsDensity.
  float emitter_max_packing = 2.2f;

  // A particle of a round fill counts as at least so deep below its surface, in spacings. Chosen.
  // Test: Mpm.ABallRollsOn.
  double least_surface_depth = 0.03;

  // The nearest that a particle gets to a body, in spacings.
  // Test: CouplingAccuracy.ALightCupOnATableHoldsItsWater.
  double min_body_distance = 0.25;
};

inline constexpr Tuning kTuning;

}  // namespace orrery::mpm
