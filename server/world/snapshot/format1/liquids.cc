// Position-based liquids. Their lengths count in spacings from the domain's lowest corner.
#include "server/world/snapshot/format1/converters.h"

namespace orrery::format1 {

namespace {

struct LiquidProgress {
  int64_t substeps, passes;
  double time, last_step, viscous_time;
};

}  // namespace

void ConvertLiquids(const Conversion& c, const TankDef& def) {
  const auto progress = c.Read<LiquidProgress>("progress");
  c.Skip({"motion", "wet"});
  c.out.EnterGroup(def.liquids[0].name);
  c.Write("substeps", "", progress.substeps);
  c.Write("iterations", "", progress.passes);
  c.Write("last_step", "s", progress.last_step);
  c.Write("viscous_time", "s", progress.viscous_time);
  for (const LiquidDef& liquid : def.liquids) {
    c.out.EnterGroup(liquid.name);
    ConvertEmittersAndSinks(c, liquid.emission);
  }

  const auto positions = c.ReadList<Float4>("position");
  const size_t count = positions.size();
  const auto velocities = c.ReadList<Float4>("velocity", count);
  const auto ids = c.ReadList<uint32_t>("id", count);
  const auto supports = c.ReadList<float>("support", count), densities = c.ReadList<float>("density", count),
             impulses = c.ReadList<float>("impulse", count);

  // The liquids have equal ranges of the ids.
  const auto ids_each = static_cast<uint32_t>(UINT32_MAX / def.liquids.size());
  std::vector<std::vector<ParticlePlace>> places(def.liquids.size());
  for (uint32_t place = 0; place < count; ++place) {
    YieldPoint(10);
    c.Require(ids[place] / ids_each < places.size(), "id");
    places[ids[place] / ids_each].emplace_back(ids[place], place);
  }

  const double lightest = std::ranges::min(def.liquids, {}, &LiquidDef::density).density;
  const double pascals =
      lightest * def.spacing * def.spacing / (progress.last_step > 0 ? progress.last_step : 1);
  for (size_t liquid = 0; liquid < places.size(); ++liquid) {
    std::vector<ParticlePlace>& rows = places[liquid];
    std::ranges::sort(rows, Yielding());
    c.Require(std::ranges::adjacent_find(rows, {}, &ParticlePlace::first) == rows.end(), "id");
    c.out.EnterGroup(def.liquids[liquid].name);
    c.WriteEach("position", {"m", def.spacing, def.domain.min}, rows,
                [&](ParticlePlace row) { return ToFloat3(positions[row.second].xyz()); });
    c.WriteEach("velocity", {"m/s", def.spacing}, rows,
                [&](ParticlePlace row) { return ToFloat3(velocities[row.second].xyz()); });
    c.WriteEach("density", {"kg/m^3", def.liquids[liquid].density}, rows,
                [&](ParticlePlace row) { return densities[row.second]; });
    c.WriteEach("pressure", {"Pa", pascals}, rows, [&](ParticlePlace row) { return impulses[row.second]; });
    c.WriteEach("support", "", rows, [&](ParticlePlace row) { return supports[row.second]; });
  }
}

}  // namespace orrery::format1
