#include "server/physics/ode/tile_layout.h"

#include "server/physics/ode/model_builder.h"

namespace orrery::ode {
namespace {

// As wide as fits the first cache. Adaptive copies wait for the slowest in their tile, so theirs is narrow.
size_t LanesFor(const EquationsDef& def) {
  if (!CanShareLanes(def.model, def.integrator, def.copies)) return 1;
  const size_t rows = def.model.rate.scratch_rows + def.model.parameters.end +
                      def.model.state.size() * (def.integrator.method->stages + 2) + 4;
  const size_t widest = std::min(
      {def.integrator.tolerance ? 2 * kLaneBlock : kMaxTileLanes, 4096 / rows, def.copies + kLaneBlock - 1});
  return std::max(widest / kLaneBlock * kLaneBlock, kLaneBlock);
}

}  // namespace

TileLayout::TileLayout(const EquationsDef& def)
    : lanes(LanesFor(def)),
      marches(!def.integrator.tolerance && !def.integrator.method->is_multistep &&
              def.model.traits.guards() == 0 && !def.model.traits.has_delays),
      parameters(def.model.state.size()),
      caches(parameters + def.model.parameters.events - def.model.parameters.own),
      clock(parameters + def.model.parameters.end - def.model.parameters.own),
      stiffness(clock + (marches ? 0 : 2)),
      memory(stiffness + (def.integrator.when_stiff != nullptr ? size_t{kStiffnessRows} : 0)),
      stop_time(memory + (lanes == 1 ? def.integrator.MemorySize(parameters) : 0)),
      rows(stop_time + (def.model.events.empty() ? 0 : 1)) {
  for (const EventDef& event : def.model.events) {
    events.push_back(rows);
    rows += 1 + event.keep * event.record_size();
  }
}

bool TileLayout::CanHold(const double* tile, double time) const {
  if (!AllFinite(tile, caches * lanes)) return false;
  for (size_t lane = 0; lane < lanes && !marches; ++lane) {
    const double t = tile[clock * lanes + lane], h = tile[(clock + 1) * lanes + lane];
    if (!(t == time || (t == HUGE_VAL && !events.empty())) || !(h >= 0)) return false;
  }
  return std::ranges::all_of(
      events, [&](size_t row) { return IsWithin(tile[row], 0, 1e18) && tile[row] == std::floor(tile[row]); });
}

}  // namespace orrery::ode
