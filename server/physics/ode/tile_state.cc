#include "server/physics/ode/tile_state.h"

#include "absl/strings/str_cat.h"

namespace orrery::ode {
namespace {

void VisitHistories(Archive& archive, size_t rows, double time, std::span<History::Pieces> histories) {
  if (histories.empty()) return;
  MeteredVector<int64_t> lengths;
  MeteredVector<double> all;
  for (const History::Pieces& pieces : histories) {
    YieldPoint(10 + pieces.size());
    lengths.push_back(std::ssize(pieces));
    all.insert(all.end(), pieces.begin(), pieces.end());
  }
  archive.Array("history_lengths", "", std::span(lengths));
  archive.List("history", Units().AllowingNonFinite(), all, size_t{1} << 34U);
  std::span<const double> rest = all;
  for (size_t copy = 0; copy < histories.size(); ++copy) {
    archive.Require(lengths[copy] >= 0 && lengths[copy] <= std::ssize(rest), "history_lengths");
    const std::span<const double> own = rest.first(lengths[copy]);
    archive.Require(History::AreSound(own, rows, time), "history");
    if (archive.is_loading()) histories[copy].assign(own.begin(), own.end());
    rest = rest.subspan(own.size());
  }
}

}  // namespace

bool VisitTiles(Archive& archive, const EquationsDef& def, const TileLayout& layout, double time,
                std::span<double> tiles, std::span<History::Pieces> histories) {
  const Model& model = def.model;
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
  rows("state", numbers, 0, model.state.size());
  rows("copy_parameters", numbers, layout.parameters, def.own_parameters());
  rows("contact_switches", numbers, layout.caches - model.traits.contacts, model.traits.contacts);
  if (!model.events.empty()) rows("stop_time", times, layout.stop_time, 1);
  for (size_t event = 0; event < model.events.size(); ++event) {
    rows(absl::StrCat("event", event, "_count"), numbers, layout.events[event], 1);
    rows(absl::StrCat("event", event, "_crossings"), numbers, layout.events[event] + 1,
         model.events[event].keep * model.events[event].record_size());
  }
  VisitHistories(archive, model.delayed_rows.size(), time, histories);

  // The caches are each copy's switches, its clock and what its method keeps, and the lanes that pad the last
  // tile.
  const bool has_caches =
      archive.HasCaches(absl::StrCat("equations 2, ", lanes, " lanes, ", layout.rows, " rows"));
  if (has_caches) {
    rows("clocks", kCache, layout.caches, layout.stop_time - layout.caches);
    archive.Rows("padding", kCache, padding * layout.rows,
                 [&](size_t i) -> double& { return at(copies + i / layout.rows, i % layout.rows); });
  } else if (archive.is_loading()) {
    for (size_t copy = 0; copy < copies && !layout.marches; ++copy) {
      YieldPoint(10);
      const bool has_stopped = !model.events.empty() && !std::isnan(at(copy, layout.stop_time));
      for (size_t row = layout.caches; row < layout.stop_time; ++row) at(copy, row) = 0;
      at(copy, layout.clock) = has_stopped ? HUGE_VAL : time;
    }
    for (size_t copy = copies; copy < copies + padding; ++copy) {
      for (size_t row = 0; row < layout.rows; ++row) at(copy, row) = at(copies - 1, row);
    }
  }
  return has_caches;
}

}  // namespace orrery::ode
