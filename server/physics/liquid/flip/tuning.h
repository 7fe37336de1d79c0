// The constants of the particle-grid liquid that are choices, and not physics. Each has its meaning and unit,
// its origin, and a test of the behaviour that it sets.
#pragma once

namespace orrery::flip {

struct Tuning {
  // The CFL limit: the cells that the fastest particle or body may travel in a substep. The shortest waves
  // and the emitters may travel one. Fitted. Test: FlipFamily.ADamBreakNeverGainsEnergyAndKeepsItsVolume.
  double fastest_cfl = 3;

  // The same where bodies that are not dynamic may have narrow openings. Fitted.
  // Test: FlipFamily.AnOrificeHasTorricellisFlow.
  double body_cfl = 2;

  // The same for a particle with the RMS speed. Fitted. Test: FlipFamily.ADamBreakFollowsMartinAndMoyce.
  double bulk_cfl = 1.5;

  // The share of its velocity's difference from the grid's that a particle loses for each cell that it or the
  // shortest wave travels. The grid cannot see this difference, so nothing else would still it. Fitted. Test:
  // FlipFamily.AStandingWaveKeepsItsPeriodAndAmplitude.
  float smoothing = 0.03f;

  // A thick liquid's particles lose half of that difference while viscosity spreads over so many cells
  // squared. The grid's kernel then adds at most 2% to the viscosity. Test:
  // FlipFamily.AThreadStretchesAtTroutonsRate.
  float smoothing_diffusion = 8;

  // Viscosity is first order in time. So while it slows the liquid, a substep lasts no more than this share
  // of the time in which the speed falls by e. Test: FlipFamily.AShearWaveDecaysAtItsViscousRate.
  double decay_share = 0.02;

  // That limit cuts a step into no more than so many, since a thick lump may stop at once.
  // Test: LiquidAccuracy.AShearWaveDecaysAtTheRateOfItsViscosity.
  int most_decay_substeps = 6;

  // The share of the error in density that one substep removes by moving particles. At 1 it would overshoot,
  // since the error is measured before they move (Kugelstadt et al. 2019). Test:
  // FlipFamily.ADamBreakNeverGainsEnergyAndKeepsItsVolume.
  float density_correction = 0.5f;

  // At sheets and among grains, which shorten its substeps, it does so at most this often while the flow or a
  // wave crosses a cell. More would stir the water. Chosen. Test: TogetherFamily.ABagHoldsItsWater.
  double correction_pace = 4;

  // The share of the divergence that the pressure solve may leave. Fitted.
  // Test: FlipFamily.StillWaterStaysStillInAnyVessel.
  double pressure_reduction = 1e-4;

  // A fast flow may leave so many times as much. Fitted. Test:
  // FlipFamily.ADamBreakNeverGainsEnergyAndKeepsItsVolume.
  double most_looseness = 20;

  // The share that a solve may leave which only corrects the first. Fitted. Test:
  // CouplingAccuracy.ALightCupOnATableHoldsItsWater.
  double correction_reduction = 3e-3;

  // The share of the error in density that its solve may leave for the next substeps. Fitted.
  // Test: FlipFamily.ADamBreakNeverGainsEnergyAndKeepsItsVolume.
  double density_reduction = 0.1;

  // A cell whose centre is less deep than this, in cells, takes its pressure from its neighbours by
  // extrapolation. That bounds the matrix. The usual bound on the distance to the surface (Gibou et al. 2002)
  // would tilt the surface, and damp small waves. Test: FlipFamily.AStandingWaveKeepsItsPeriodAndAmplitude.
  float least_depth = 0.01f;

  // A face that is open by a smaller share than this is closed. It bounds the speed in a gap (Batty et al.
  // 2007). Test: FlipFamily.AFloatingBodyFindsArchimedesDraught.
  float least_open_share = 0.02f;

  // A cell whose kernel has a smaller open share than this holds too few particles to measure its own fill.
  // Fitted. Test: FlipFamily.StillWaterStaysStillInAnyVessel.
  float least_measured_volume = 0.3f;

  // Behind a thin wall, liquid that fills less than this share of what is before it is taken for air. It is
  // the noise of the few particles that a kernel sees through a wall. Test: FlipFamily.AThinCupHoldsItsWater.
  float fill_in_shadow = 0.4f;

  // A cell with less fill than this is at the surface, whatever the particles' noise. Fitted.
  // Test: CouplingAccuracy.SlabsFloatAsArchimedesSays.
  float full_fill = 0.85f;

  // The least fill along the core of a thick liquid's thread, which is one particle's at most. Chosen.
  // Test: MpmFamily.ASlowEmitterMakesOneThread.
  float least_thread_fill = 0.06f;

  // A domain that is no more cells than this across is a slice through a wider flow. Chosen.
  // Test: MpmFamily.WaterFallsFromTheCeiling.
  float widest_slice = 4;

  // The most dry cells that count as a void in the particles, if liquid and solids enclose them.
  // Test: FlipFamily.ASiphonRunsUntilItsLevelsMeet.
  unsigned largest_void = 40;

  // How near a particle may come to a body or a wall, in cells. That is a quarter of a spacing.
  // Test: FlipFamily.AThinCupHoldsItsWater.
  float gap = 0.125f;

  // Viscosity is left out while it would spread over less than this share of a cell squared, in the longest
  // substep that the flow allows. That is half of what `smoothing` does. Test:
  // FlipFamily.AShearWaveDecaysAtItsViscousRate.
  double least_diffusion = 2.5e-3;

  // If it spreads over more than this in a substep, it is solved for together with the pressure.
  // Test: FlipFamily.AThreadStretchesAtTroutonsRate.
  double thick_diffusion = 0.05;

  // It spreads over no more than this, which keeps the multigrid's digits. A lump of ten cells then sags by a
  // thousandth of its free fall. Test: Flip.AThousandPascalSecondsCostAboutWhatHoneyDoes.
  float most_diffusion = 1e6f;

  // The share of its first error that the viscous solve may leave. Fitted.
  // Test: FlipFamily.AThreadStretchesAtTroutonsRate.
  double viscosity_reduction = 1e-3;

  // Its most iterations, which is some six times the usual number. Test:
  // Flip.AThousandPascalSecondsCostAboutWhatHoneyDoes.
  int most_viscous_iterations = 300;

  // A solve is repeated if the constraints that give way to its impulses would move a body by more than so
  // many cells. Test: FlipFamily.ALightBoxLeavesTheFloorWithItsAddedMass.
  double body_tolerance = 0.005;

  // The most solves that this may take in all. Test: CouplingAccuracy.ALightCupOnATableHoldsItsWater.
  int most_rounds = 3;

  // The curvature takes a fill within this of 0 or 1 for empty or full. It is the noise of jumbled particles.
  // Test: FlipFamily.ADropHasLaplacesPressureAndRayleighsPeriod.
  float fill_noise = 0.1f;

  // The factor on a ripple's curvature that makes up for the blur of the transfers. It cancels the error of
  // second order in the period. Test: FlipFamily.ADropHasLaplacesPressureAndRayleighsPeriod.
  float sharpening = 1.2f;

  // A particle starts to slip as a drop where another liquid has this share of its kernel.
  // Test: Flip.LiquidsThatWereStirredTogetherPartAgain.
  double drop_share = 0.55;

  // The factor on the confinement at a `vorticity_confinement` of 1. Fitted. Test:
  // Flip.ConfinementFeedsSwirlsButStaysBounded.
  double confinement_gain = 0.25;

  // The mass with which a face holds on to a sheet, for each wet side, in cells of liquid. More would make
  // the sheet sluggish, and less would need shorter substeps. It is the mean of the liquid that lines the
  // sheet. Test: TogetherFamily.ABagHoldsItsWater.
  float sheet_mass = 0.5f;

  // That mass is at most this multiple of the sheet's own, which bounds the sheet's substeps in one of the
  // liquid. Chosen to bound the cost. Test: TogetherFamily.ABagHoldsItsWater.
  double most_sheet_mass_ratio = 200;

  // How far liquid and sheet may drift apart while a load builds up, in cells. Chosen.
  // Test: TogetherFamily.AJetPushesASheetWithItsMomentum.
  double sheet_lag = 0.5;

  // The share of its excess volume by which enclosed liquid presses its sheets out in a substep. Chosen.
  // Test: Together.AWaterBalloonKeepsItsVolumeUntilItTears.
  double sheet_relief = 0.2;

  // The mean fill at which a liquid with no free surface counts as crushed.
  // Test: Flip.APistonThatCrushesAClosedLiquidFailsTheRun.
  double crushed_fill = 1.1;
};

inline constexpr Tuning kTuning;

}  // namespace orrery::flip
