#include "server/physics/ode/tile_state.h"

#include "absl/strings/str_cat.h"

namespace orrery::ode {

void VisitTiles(Archive& archive, const EquationsDef& def, const TileLayout& layout, double time,
                std::span<double> tiles) {
  const size_t lanes = layout.lanes, copies = def.copies, padding = tiles.size() / layout.rows - copies;
  const auto at = [&](size_t copy, size_t row) -> double& {
    return tiles[copy / lanes * layout.size() + row * lanes + copy % lanes];
  };
  const auto rows = [&](const std::string& name, const auto& tier, size_t first, size_t count) {
    archive.Rows(name, tier, copies * count,
                 [&](size_t i) -> double& { return at(i / count, first + i % count); });
  };

  // The caller checks the numbers, since a copy that has no starting value is only refused by the first step.
  const Units numbers = Units().AllowingNonFinite(), times = Units("s").AllowingNonFinite();
  rows("state", numbers, 0, def.model.size);
  rows("copy_parameters", numbers, layout.parameters, def.own_parameters());
  rows("contact_switches", numbers, layout.clock - def.contacts, def.contacts);
  if (!def.events.empty()) rows("stop_time", times, layout.stop_time, 1);
  for (size_t event = 0; event < def.events.size(); ++event) {
    rows(absl::StrCat("event", event, "_count"), numbers, layout.events[event], 1);
    rows(absl::StrCat("event", event, "_crossings"), numbers, layout.events[event] + 1,
         def.events[event].keep * (1 + def.model.size));
  }

  // The caches are each copy's clock and next step, and the lanes that pad the last tile.
  if (archive.HasCaches(absl::StrCat("equations 1, ", lanes, " lanes, ", layout.rows, " rows"))) {
    rows("clocks", kCache, layout.clock, layout.stop_time - layout.clock);
    archive.Rows("padding", kCache, padding * layout.rows,
                 [&](size_t i) -> double& { return at(copies + i / layout.rows, i % layout.rows); });
  } else if (archive.is_loading()) {
    for (size_t copy = 0; copy < copies && !layout.marches; ++copy) {
      YieldPoint(10);
      const bool has_stopped = !def.events.empty() && !std::isnan(at(copy, layout.stop_time));
      at(copy, layout.clock) = has_stopped ? HUGE_VAL : time;
      at(copy, layout.clock + 1) = 0;
    }
    for (size_t copy = copies; copy < copies + padding; ++copy) {
      for (size_t row = 0; row < layout.rows; ++row) at(copy, row) = at(copies - 1, row);
    }
  }
}

}  // namespace orrery::ode
