// Emitters and sinks.
#include "server/world/snapshot/format1/conversion.h"

namespace orrery::format1 {

namespace {

struct EmitterRecord {
  Vec3 position, direction;
  double radius, width, height, speed, start, stop, travel;
  int64_t is_flowing;
};

}  // namespace

void ConvertEmittersAndSinks(const Conversion& c, const EmittersAndSinksDef& def) {
  if (def.empty()) return;
  const auto [filled, emitted, removed, withheld] = c.Read<std::array<int64_t, 4>>("tally");
  c.Write("emitted", "", emitted);
  c.Write("removed", "", removed);
  c.Write("withheld", "", withheld);
  const auto emitters = c.ReadList<EmitterRecord>("emitters");
  c.WriteEach("emitter_position", "m", emitters, &EmitterRecord::position);
  c.WriteEach("emitter_direction", "", emitters, &EmitterRecord::direction);
  c.WriteEach("emitter_speed", "m/s", emitters, &EmitterRecord::speed);
  c.WriteEach("emitter_travel", "m", emitters, &EmitterRecord::travel);
  c.WriteEach("emitter_flowing", "", emitters, &EmitterRecord::is_flowing);
  const auto ids = c.ReadList<uint32_t>("ids");
  if (def.sinks.empty()) return;

  std::vector<double> starts, stops;
  for (size_t sink = 0; sink < def.sinks.size(); ++sink) {
    starts.push_back(c.Read<double>("sink_start"));
    stops.push_back(c.Read<double>("sink_stop"));
  }
  c.WriteEach("id", "", ids, std::identity());
  c.WriteEach("sink_start", Units("s").AllowingNonFinite(), starts, std::identity());
  c.WriteEach("sink_stop", Units("s").AllowingNonFinite(), stops, std::identity());
}

}  // namespace orrery::format1
