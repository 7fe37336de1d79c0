// The problems that an island's constraints are put to.
#pragma once

#include "server/physics/articulation/constraint_solver.h"

namespace orrery::rigid {

enum class Phase {
  kFirstKick,   // The mean velocities over the substep must leave the constraints met at its end.
  kSecondKick,  // The velocities at its end must keep them met.
  kImpact,      // The same at an instant, in which finite forces do nothing.
  kProjection,  // The unknowns are displacements, which undo overlaps and leave the velocities alone.
};

// The least rate of a gap in the first kick. An overlap shrinks only by what the second kick takes back,
// which is a part of the speed `pressed` that the load gives in it. The rest is for the projection.
inline double ClosingRate(double gap, double pressed, double h) {
  return std::min(-gap / h, std::max(pressed, 0.0) / 2);
}

// Starts a row with no terms.
inline articulation::Row& NewRow(articulation::Constraints& constraints, double mass, double tolerance) {
  return constraints.rows.emplace_back(articulation::Row{
      .first_term = static_cast<uint32_t>(constraints.terms.size()), .mass = mass, .tolerance = tolerance});
}

}  // namespace orrery::rigid
