// The constants of the material point method that are choices, and not physics. Each has its meaning and
// unit, its origin, and a test of the behaviour that it sets.
#pragma once

#include <numbers>

namespace orrery::mpm {

struct Tuning {
  // The length of a substep.

  // The share of the stable substep that is taken. It leaves room to stiffen by 23% in a substep.
  // Test: Mpm.NoParticleLeavesAndNoEnergyAppearsAtAnyStiffnessOrSpeed.
  double stability_margin = 0.9;

  // The CFL limit: the cells that the fastest particle may travel in a substep. Fitted.
  // Test: Mpm.NoParticleLeavesAndNoEnergyAppearsAtAnyStiffnessOrSpeed.
  double cfl = 0.4;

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

  // The strain in one substep above which a particle's affine motion is damped. Fitted.
  // Test: Mpm.TheCrumbsOfShatteredJellyGainNoEnergy.
  float damping_threshold = 0.05f;

  // The largest share of that motion which it loses in a substep. Fitted.
  // Test: Mpm.TheCrumbsOfShatteredJellyGainNoEnergy.
  float max_damping = 0.3f;

  // The substeps between two averagings of a liquid's volume ratios. Chosen for speed.
  // Test: MpmAccuracy.AStirredTankKeepsItsVolume.
  int volume_averaging_period = 8;

  // Particles whose log volume ratio is above this bear no pressure, and are not averaged. Fitted.
  // Test: MpmAccuracy.AStirredTankKeepsItsVolume.
  float volume_averaging_cutoff = 0.05f;

  // Emitters and bodies.

  // An emitter adds nothing where particles lie this many times as densely as at rest. Fitted.
  // Test: Emitter.BuriedSandLosesNoVolume.
  float emitter_max_packing = 1.6f;

  // How far a particle may move before its contact planes are found anew, in spacings. Chosen for speed.
  // Test: Coupling.MpmSolidsFeelABodysFriction.
  double contact_margin = 0.5;

  // The nearest that a particle gets to a body, in spacings. Fitted.
  // Test: CouplingAccuracy.AThinCupLeaksNothing.
  double min_body_distance = 0.15;
};

inline constexpr Tuning kTuning;

}  // namespace orrery::mpm
