// The constants of the position-based liquid that are choices, and not physics. Each has its meaning and
// unit, its origin, and a test of the behaviour that it sets.
#pragma once

namespace orrery::liquid {

struct Tuning {
  // The length of a substep.

  // The CFL limit: the spacings that the fastest particle may travel in a substep. Fitted.
  // Test: LiquidAccuracy.TheDamBreaksFrontFollowsMartinAndMoyce.
  double cfl = 0.8;

  // The same for a particle that has fallen the liquid's depth, in spacings. Fitted.
  // Test: LiquidAccuracy.AStillColumnStaysStill.
  double free_fall_cfl = 0.6;

  // The viscosity times the substep, in spacings squared. The stability limit of explicit diffusion, with a
  // margin.
  // Test: LiquidAccuracy.AShearWaveDecaysAtTheRateOfItsViscosity.
  double diffusion_number = 0.1;

  // The spacings that a capillary wave may travel in a substep. Brackbill et al. 1992, with a fitted
  // factor.
  // Test: LiquidAccuracy.ADropOscillatesAtRayleighsPeriodAndKeepsItsMomentum.
  double capillary_cfl = 0.3;

  // Viscosity is saved up until its diffusion number reaches this, in spacings squared. Chosen for speed.
  // Test: LiquidAccuracy.AShearWaveDecaysAtTheRateOfItsViscosity.
  double least_diffusion_number = 0.002;

  // The density solve.

  // The fewest iterations in a substep. Fitted.
  // Test: LiquidAccuracy.PressureIsHydrostatic.
  int min_iterations = 2;

  // The most iterations in a substep. Chosen to bound the cost.
  // Test: PositionBasedLiquid.ATighterToleranceIsMet.
  int max_iterations = 100;

  // The number of first iterations whose gradients are taken at lagged positions. Fitted.
  // Test: LiquidAccuracy.ATankSloshesAtTheLinearPeriodAndKeepsSwinging.
  int lagged_iterations = 3;

  // Those positions lie this share of the way back to the substep's start. Fitted.
  // Test: LiquidAccuracy.ATankSloshesAtTheLinearPeriodAndKeepsSwinging.
  float gradient_lag = 0.7f;

  // The problem is not linear, so Chebyshev iteration restarts after this many iterations. Fitted.
  // Test: PositionBasedLiquid.ATighterToleranceIsMet.
  int chebyshev_restart = 16;

  // An upper bound on the eigenvalues of the scaled system, with no unit. Fitted to particles in any usual
  // order.
  // Test: LiquidAccuracy.AStillColumnStaysStill.
  float spectral_bound = 3.5f;

  // The springs between resting particles, which contacts.h describes.

  // Their reach R, in spacings. It takes in the six nearest neighbours of a cubic lattice.
  // Test: LiquidAccuracy.AStillColumnStaysStill.
  float contact_radius = 1.36f;

  // Their stiffness k, in units of gravity. Stiffer ones shorten the period of waves, and weaker ones let a
  // film form. Fitted.
  // Test: LiquidAccuracy.ATankSloshesAtTheLinearPeriodAndKeepsSwinging.
  double contact_stiffness = 1.35;

  // Their damping c, with no unit. Fitted.
  // Test: LiquidAccuracy.AStillColumnStaysStill.
  double contact_damping = 0.3;

  // Surface tension. A surface is only two nodes thick, so plain differences would make a drop an
  // octahedron.

  // The weight with which gradients are blurred sideways. More would keep a drop on its first lattice.
  // Fitted.
  // Test: LiquidAccuracy.DropsMergeIntoABallWithLaplacesPressureAlongAnyAxis.
  float gradient_blur = 0.2f;

  // The weight with which normals are blurred along themselves. Fitted.
  // Test: LiquidAccuracy.DropsMergeIntoABallWithLaplacesPressureAlongAnyAxis.
  float normal_blur = 0.125f;

  // The factor that makes up for differences flattening so steep a slope. Fitted to Laplace's pressure.
  // Test: LiquidAccuracy.DropsMergeIntoABallWithLaplacesPressureAlongAnyAxis.
  float tension_gain = 1.62f;

  // The colour function counts as surface within this of 0.5. Fitted.
  // Test: LiquidAccuracy.DropsMergeIntoABallWithLaplacesPressureAlongAnyAxis.
  float interface_half_width = 0.42f;

  // Vorticity, emitters and bodies.

  // The factor on the confinement force at a `vorticity_confinement` of 1. Chosen by eye.
  // Test: PositionBasedLiquid.ConfinementFeedsSwirlsButStaysBounded.
  double confinement_gain = 0.5;

  // Within this many spacings of an emitter, compression relaxes in the time between two of its layers.
  // Fitted. Test: Emitters.ATapThatTheWaterCoversThrowsNothingOut.
  double emitter_reach = 6;

  // The relative density that a new layer adds to the particles beside it. Estimated: three layers share it.
  // Test: PositionBased.AnInletUnderWaterIsCalm.
  double layer_compression = 0.3;

  // The least share of that which relaxes in a substep, however slow or far the emitters are. Fitted.
  // Test: PositionBased.AnInletUnderWaterIsCalm.
  double least_relaxation = 0.05;

  // Away from the emitters that flow, a particle gets slack only above this compression, which ordinary flow
  // stays under and the last layer of an emitter that has shut does not. Fitted.
  // Test: PositionBased.AnInletUnderWaterIsCalm.
  double ordinary_compression = 0.1;

  // While the solve converges, a closed liquid counts as crushed once its mean compression exceeds the
  // tolerance by this. Fitted. Test: PositionBased.APistonThatCrushesAClosedLiquidFailsTheRunByName.
  double crushed_compression = 0.02;

  // It is also crushed by a dynamic body whose forces call for this pressure, times the square of the calm
  // liquid's substep, in the tank's units. That is about 100 times the pressure on its floor, and would set
  // the particles boiling. Fitted. Test: PositionBased.ALidThatFallsOntoItStopsButOneThatAMotorDrivesIsNamed.
  double crushing_load = 18;

  // It counts as closed if less than this share of its particles is at a surface. Fitted.
  // Test: PositionBased.APistonThatCrushesAClosedLiquidFailsTheRunByName.
  double closed_surface_share = 0.005;

  // A particle is at a surface below this relative density. The top layer of a lattice has 0.8.
  // Test: PositionBased.APistonWithAWayOutDoesNotFail.
  float surface_density = 0.85f;

  // Fewer particles than this are a drop that is pinched, and not a liquid that is crushed. It is eight cells
  // of the particle-grid method.
  // Test: PositionBased.APistonWithAWayOutDoesNotFail.
  int least_crushed_particles = 64;

  // The substeps between two searches for a crushed liquid. Chosen for speed.
  // Test: PositionBased.APistonThatCrushesAClosedLiquidFailsTheRunByName.
  int crush_interval = 16;

  // The distance at which a body's share of the density ends, in spacings. Fitted.
  // Test: CouplingAccuracy.SlabsFloatAsArchimedesSays.
  double boundary_range = 1;

  // The distance beyond which that share is neglected, in spacings. Chosen for speed.
  // Test: CouplingAccuracy.SlabsFloatAsArchimedesSays.
  double boundary_cutoff = 0.87;

  // How far a particle that starts too near a body comes out in a substep, in spacings. Fitted.
  // Test: Coupling.ABodyThatIsPutIntoALiquidDoesNotBurstIt.
  double depenetration = 0.05;
};

inline constexpr Tuning kTuning;

}  // namespace orrery::liquid
