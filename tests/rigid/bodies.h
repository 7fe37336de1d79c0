// Scenes of rigid bodies for tests, at the default settings.
#pragma once

#include <numbers>

#include "absl/strings/str_format.h"
#include "tests/support/simulation.h"

namespace orrery::test {

inline constexpr double kG = 9.81, kPi = std::numbers::pi, kDegree = kPi / 180;
inline constexpr const char* kCube = "shape: {box: {size: [1, 1, 1]}}";

inline std::string Text(const Vec3& v) { return absl::StrFormat("[%.17g, %.17g, %.17g]", v.x, v.y, v.z); }

// The parts are joined into the fields of a scene in YAML.
template <typename... Parts>
ScenePlan BodiesPlan(const Parts&... parts) {
  return PlanScene(ParseSceneFile(absl::StrCat("{", parts..., "}"), "test.yaml").value().scene,
                   int64_t{4} << 30);
}

template <typename... Parts>
Simulation Bodies(const Parts&... parts) {
  return Simulation(BodiesPlan(parts...));
}

inline Vec3 Total(Simulation& run, const std::string& name) {
  return {run.Count(name + "_x"), run.Count(name + "_y"), run.Count(name + "_z")};
}

}  // namespace orrery::test
