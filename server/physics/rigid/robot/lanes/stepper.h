// Steps copies of a small articulated scene side by side, one in each SIMD lane.
//
// Each pass evaluates M(q) dv/dt + c(q, v) = f once for all lanes. Every lane has its own clock, and uses the
// pass for a stage of one of two methods:
//
// - While no constraint is near, it takes steps of the classical Runge-Kutta method, with control of the
//   error. Rotations advance in each step's exponential coordinates (Munthe-Kaas 1999).
// - Otherwise it takes kicks and drifts in turn, which is RATTLE (Andersen 1983) with neighbouring half kicks
//   joined. A kick solves contacts, limits and friction so that they hold at the end of the next drift. Stiff
//   springs are implicit. That is of second order. Impacts are plastic, and one that would lift another
//   contact or make it slip is located in time.
//
// A lane that ends its step takes the next copy. No lane's numbers depend on another's, and a copy that is
// alone runs the same code in a single lane, so it has the same bits either way.
#pragma once

#include "server/physics/rigid/robot/lane_model.h"

namespace orrery::rigid {

struct LaneJob {
  const Parameters* parameters;
  LaneState* state;
  // If it stays false, the state is as it was, and the general solver must take the step.
  bool is_done = false;
};

// Takes a step of the model's `dt` for each. `precision` multiplies the tolerance of the constraints.
void StepInLanes(const LaneModel& model, std::span<LaneJob> jobs, double precision = 1);

// The terms of M(q) dv/dt + c(q, v) = f, with gravity in c and the armatures in M. Matrices are by rows.
struct EquationOfMotion {
  std::vector<double> mass_matrix, bias_forces;
};
EquationOfMotion FindEquationOfMotion(const Skeleton& skeleton, std::span<const LinkRest> rests,
                                      const Parameters& parameters, const Coordinates& state);
std::vector<double> FindInverseMassMatrix(const Skeleton& skeleton, std::span<const LinkRest> rests,
                                          const Parameters& parameters, std::span<const double> positions);

}  // namespace orrery::rigid
