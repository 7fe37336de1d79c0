#include "server/world/load/load_emitters.h"

#include "absl/strings/str_cat.h"
#include "server/world/bodies/catalog.h"
#include "server/world/load/load_region.h"

namespace orrery {
namespace {

constexpr int kMaxOfEach = 256;
// The limit on the particles in one layer, summed over a group's emitters.
constexpr double kMaxEmitterLayers = 1e6;
// The default room for emitted particles. Their usual arrays fit the reply of a Step.
constexpr double kDefaultRoom = 100'000;
constexpr Range kOpenTimes{0, 1e30, "s"};

template <typename Message, typename Def>
void LoadTimes(const std::string& path, const Message& in, Def& def, SceneCheck& check) {
  def.start = check.Number(path + ".start", in.start(), kOpenTimes);
  if (in.has_stop()) def.stop = check.Number(path + ".stop", in.stop(), kOpenTimes);
  if (def.stop < def.start) check.Error(path + ".stop", "must be at least start, " + Shown(def.start) + " s");
}

EmitterDef LoadEmitter(const std::string& path, const v1::Emitter& in, const Setting& setting,
                       SceneCheck& check) {
  const size_t errors = check.error_count();
  EmitterDef def{.position = check.Vector(path + ".position", in.position(), kCoordinates)};
  if (check.error_count() == errors && setting.domain && !Contains(*setting.domain, def.position))
    check.Error(path + ".position", "lies outside the domain");
  if (!in.direction().empty()) def.direction = LoadDirection(path + ".direction", in.direction(), check);
  if (in.has_speed()) def.speed = check.Number(path + ".speed", in.speed(), {0, 1e6, "m/s"});
  LoadTimes(path, in, def, check);

  if (in.has_disc()) {
    def.radius = check.RequiredNumber(path + ".disc.radius", in.disc().radius(), kLengths);
  } else if (!in.has_rectangle()) {
    check.Error(path, "needs a shape: disc or rectangle");
  } else if (const auto& size = in.rectangle().size(); size.size() != 2) {
    check.Error(path + ".rectangle.size", absl::StrCat("must have 2 numbers, not ", size.size()));
  } else {
    def.width = check.Number(path + ".rectangle.size[0]", size[0], kLengths);
    def.height = check.Number(path + ".rectangle.size[1]", size[1], kLengths);
  }
  return def;
}

}  // namespace

EmittersAndSinksDef LoadEmittersAndSinks(const std::string& path,
                                         const google::protobuf::RepeatedPtrField<v1::Emitter>& emitters,
                                         const google::protobuf::RepeatedPtrField<v1::Sink>& sinks,
                                         const Setting& setting, SceneCheck& check) {
  EmittersAndSinksDef def;
  if (std::max(emitters.size(), sinks.size()) > kMaxOfEach) {
    check.Error(path, absl::StrCat("may have at most ", kMaxOfEach, " emitters, and as many sinks"));
    return def;
  }
  def.domain = setting.domain.value_or(Aabb());
  for (int i = 0; i < emitters.size(); ++i)
    def.emitters.push_back(LoadEmitter(Indexed(path + ".emitters", i), emitters[i], setting, check));
  for (int i = 0; i < sinks.size(); ++i) {
    const std::string at = Indexed(path + ".sinks", i);
    LoadTimes(at, sinks[i], def.sinks.emplace_back(SinkDef{LoadRegion(at, sinks[i], setting, check)}), check);
  }
  return def;
}

double PlanEmittersAndSinks(const std::string& path, double filled, double spacing, const Aabb& domain,
                            EmittersAndSinksDef& def, SolverPlan& plan, SceneCheck& check) {
  if (def.emitters.empty()) {
    if (std::exchange(def.most, 0) > 0)
      check.Warn(path + ".max_particles", "is left out: there is no emitter");
    return 0;
  }

  double places = 0, largest = 0;
  for (size_t i = 0; i < def.emitters.size(); ++i) {
    const EmitterDef& emitter = def.emitters[i];
    const double layer = LayerSize(emitter, spacing);
    places += std::max(layer, (emitter.width / spacing + 1) * (emitter.height / spacing + 1));
    largest = std::max(largest, layer);
    if (emitter.Area() < 0.99 * spacing * spacing)
      check.Warn(Indexed(path + ".emitters", static_cast<int>(i)),
                 "is smaller than a particle, so it gives single drops");
  }
  if (places > kMaxEmitterLayers) {
    check.Error(path + ".emitters",
                absl::StrCat("have room for ", Shown(places), " particles side by side, and the limit is ",
                             Shown(kMaxEmitterLayers)));
    return 0;
  }

  if (def.most > 2 * filled) plan.size_path = path + ".max_particles";
  if (def.most == 0) {
    const Vec3 size = (domain.max - domain.min) / spacing;
    def.most = std::max(
        std::min(filled + std::max(kDefaultRoom, 100 * largest), std::floor(0.9 * size.x * size.y * size.z)),
        filled);
  } else if (def.most < largest || (def.sinks.empty() && def.most < filled + largest)) {
    check.Warn(path + ".max_particles",
               absl::StrCat("leaves no room for an emitter's layer of ", Shown(largest),
                            " particles, beside the fills' ", Shown(filled)));
  }
  return std::max(def.most - filled, 0.0);
}

}  // namespace orrery
