// Equations and point masses.
#include "absl/strings/str_cat.h"
#include "server/world/snapshot/format1/converters.h"

namespace orrery::format1 {

namespace {

struct IntegratorProgress {
  int64_t steps, evaluations, accepted, rejected;
};

struct PointsProgress {
  IntegratorProgress integrator;
  double next_step;
  int64_t push_has_ended, is_settled;
};

void ConvertCounters(const Conversion& c, const IntegratorProgress& progress) {
  c.Write("evaluations", "", progress.evaluations);
  c.Write("accepted_steps", "", progress.accepted);
  c.Write("rejected_steps", "", progress.rejected);
}

bool HasGuards(const ode::EquationsDef& def) {
  return def.model.traits.events + def.model.traits.contacts > 0;
}

// The copies in a tile. The file does not say, and for many copies of a large system the number depended on
// the scratch rows of the compiled formulas. So a change to the compiler must keep that count available here.
size_t LanesOfTile(const ode::EquationsDef& def) {
  constexpr size_t kBlock = 16, kMostLanes = 128;
  if (def.copies < kBlock / 2 || def.integrator.method->implicit || HasGuards(def)) return 1;
  const size_t rows = def.model.written_scratch_rows + def.parameters.size() +
                      def.model.state.size() * (def.integrator.method->stages + 2) + 4;
  const size_t widest =
      std::min({def.integrator.tolerance ? 2 * kBlock : kMostLanes, 4096 / rows, def.copies + kBlock - 1});
  return std::max(widest / kBlock * kBlock, kBlock);
}

}  // namespace

// A tile has a row of numbers for each of a copy's: its state, its own parameters, the switches of its
// contacts, perhaps its time and its next step, and if there are events, its time of stopping and their
// records.
void ConvertEquations(const Conversion& c, const ode::EquationsDef& def) {
  c.out.EnterGroup(def.name);
  ConvertCounters(c, c.Read<IntegratorProgress>("progress"));
  c.WriteEach("parameters", "", c.ReadList<double>("parameters"), std::identity());

  const size_t lanes = LanesOfTile(def), size = def.model.state.size();
  const size_t clock_rows = def.integrator.tolerance || HasGuards(def) ? 2 : 0;
  size_t rows = size + def.own_parameters() + def.model.traits.contacts + clock_rows +
                (def.model.events.empty() ? 0 : 1);
  for (const ode::EventDef& event : def.model.events) rows += 1 + event.keep * (1 + size);
  const auto tiles = c.ReadList<double>("tiles", (def.copies + lanes - 1) / lanes * lanes * rows);

  size_t first = 0;
  const auto convert = [&](const std::string& name, const char* unit, size_t count) {
    c.WriteRows(name, Units(unit).AllowingNonFinite(), def.copies * count, [&](size_t i) {
      const size_t copy = i / count, row = first + i % count;
      return tiles[(copy / lanes * rows + row) * lanes + copy % lanes];
    });
    first += count;
  };
  convert("state", "", size);
  convert("copy_parameters", "", def.own_parameters());
  convert("contact_switches", "", def.model.traits.contacts);
  first += clock_rows;
  if (!def.model.events.empty()) convert("stop_time", "s", 1);
  for (size_t event = 0; event < def.model.events.size(); ++event) {
    convert(absl::StrCat("event", event, "_count"), "", 1);
    convert(absl::StrCat("event", event, "_crossings"), "", def.model.events[event].keep * (1 + size));
  }
}

void ConvertPointMasses(const Conversion& c, const ode::PointMassesDef& def) {
  c.out.EnterGroup(def.name);
  const auto progress = c.Read<PointsProgress>("progress");
  ConvertCounters(c, progress.integrator);
  c.Write("rods_hold", "", progress.is_settled);
  const size_t count = def.points.size();
  const auto points = c.ReadList<Vec3>("points", 2 * count);
  c.WriteRows("position", "m", count, [&](size_t i) { return points[i]; });
  c.WriteRows("velocity", "m/s", count, [&](size_t i) { return points[count + i]; });
  c.WriteEach("force", "N", c.ReadList<Vec3>("pushes"), std::identity());
  c.WriteEach("lasting_force", "N", c.ReadList<Vec3>("lasting_forces"), std::identity());
  if (c.in.NextName() != "resting_count") return;

  struct RestingRecord {
    uint32_t point, wall;
    Vec3 acceleration;
    std::array<double, 4> unused;
  };
  c.Skip({"resting_count"});
  const auto resting = c.ReadList<RestingRecord>("resting");
  c.WriteEach("resting_point", "", resting, &RestingRecord::point);
  c.WriteEach("resting_wall", "", resting, &RestingRecord::wall);
  c.WriteEach("resting_acceleration", "m/s^2", resting, &RestingRecord::acceleration);
  c.Skip({"held_weights", "drags"});
}

}  // namespace orrery::format1
