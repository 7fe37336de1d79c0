// The constants of the grid fluid that are choices, and not physics. Each has its meaning and unit, its
// origin, and a test of the behaviour that it sets.
#pragma once

namespace orrery::grid {

struct Tuning {
  // The length of a substep.

  // The CFL limit: the cells crossed in a substep, summed over the axes. The stability of the advection
  // scheme, with a margin.
  // Test: GridTargets.SmokeInAClosedBoxKeepsItsTotalAndItsBounds.
  double cfl = 0.95;

  // The largest rate of decay times the substep. Third-order Runge-Kutta is stable up to 2.51.
  // Test: GridAccuracy.ATaylorGreenVortexDecaysAtItsRateToSecondOrder.
  double max_decay = 2.2;

  // The part of that which the upwind bias takes for each cell crossed. From the scheme's symbol at the
  // shortest wave.
  // Test: GridAccuracy.TheCavityMatchesGhiaAtRe100.
  double upwind_decay = 1.07;

  // The cost of a substep with implicit viscosity, in explicit substeps. Measured.
  // Test: GridAccuracy.AThickFluidDecaysAtItsRateInFewSubstepsWhateverDt.
  double implicit_cost = 3;

  // The linear solves.

  // The divergence that a projection leaves, over the largest speed per finest cell. Near the limit of
  // single precision.
  // Test: GridTargets.AnyGridWithAnyWallsLosesItsDivergenceInFewCycles.
  double divergence_tolerance = 4e-6;

  // Walls, sources and bodies.

  // With no outflow, the share of their flux by which sampled inflows may fail to balance. Chosen.
  // Test: Grid.InflowsThatNearlyBalanceAreMadeToAndOthersAreRefusedHoweverNarrow.
  double max_inflow_imbalance = 0.02;

  // The rate at which a source drags the fluid to its velocity, for each cell crossed. Chosen to leave 3%
  // after two cells.
  // Test: Grid.SourcesActFromTheirStartToTheirStop.
  double source_drag = 1.8;

  // The least distance from a face to a body's surface, in cells. Chosen to bound the drag.
  // Test: GridAccuracy.ACylinderAtRe20HasItsDragWhereverItStandsBetweenCells.
  double min_cut_fraction = 0.01;

  // The same for a body that moves. With less, the drag would close a face all but at once. Chosen.
  // Test: TogetherFamily.TheForceOnASwingingCylinderIsSmooth.
  double min_moving_cut_fraction = 0.15;

  // The least share of a deferred impulse that a body gets in a substep, so that one at rest gets it too.
  // Chosen. Test: TogetherFamily.TheForceOnASwingingCylinderIsSmooth.
  double least_deferred_share = 0.03;

  // The share of its divergence that is left to the substep's own projection, when faces open or close.
  // Chosen for speed. Test: TogetherFamily.TheForceOnASwingingCylinderIsSmooth.
  double refit_tolerance = 0.003;

  // Above this Reynolds number of a cell, a boundary layer is taken as one cell thick. Fitted.
  // Test: GridAccuracy.ACylinderAtRe100ShedsVorticesAtItsStrouhalNumber.
  double max_cell_reynolds = 16;
};

inline constexpr Tuning kTuning;

}  // namespace orrery::grid
