#include "server/physics/grid/substep_size.h"

#include "server/physics/grid/sources.h"
#include "server/physics/grid/tuning.h"

namespace orrery::grid {
namespace {

// Viscosity takes a wave in about the time that has passed, so a share of that resolves whatever is left. It
// shrinks with the cells, or a finer grid would not converge.
double ShareOfAge(const Space& space) { return 6.4 / std::max(space.n[0], 64); }

}  // namespace

SubstepRule::SubstepRule(const GridDef& def, const Space& space, double hottest)
    : source_pace_(PaceOf(def.sources, space)), share_of_age_(ShareOfAge(space)) {
  for (const SourceDef& source : def.sources)
    hottest = std::max(hottest, std::abs(source.temperature.value_or(0)));
  const double weight =
      hottest * std::abs(def.thermal_expansion) + (def.HasSmoke() ? std::abs(def.smoke_weight) : 0);
  gain_ =
      space.PaceOf(weight * Abs(def.gravity) + Abs(def.acceleration)) + 4 * def.confinement * def.confinement;
  for (int axis = 0; axis < 3; ++axis) {
    if (space.Moves(axis)) damping_ += 4 * def.viscosity / (space.cell[axis] * space.cell[axis]);
  }
}

SubstepSize SubstepRule::Longest(double pace, double age) const {
  pace = std::max(pace, source_pace_);
  // h (pace + h gain) = kTuning.cfl
  const SubstepSize flow = {2 * kTuning.cfl / (pace + std::sqrt(pace * pace + 4 * kTuning.cfl * gain_)),
                            false, pace * pace >= gain_ ? "the flow's speed" : "the forces on it"};
  const double viscous = kTuning.max_decay / (kTuning.upwind_decay * pace + damping_);
  if (flow.seconds <= viscous) return flow;
  const double implicit = std::min(flow.seconds, share_of_age_ * age);
  if (implicit < kTuning.implicit_cost * viscous) return {viscous, false, "its viscosity"};
  return {implicit, true, implicit < flow.seconds ? "its viscosity" : flow.cause};
}

}  // namespace orrery::grid
