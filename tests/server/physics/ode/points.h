// Scenes of point masses for tests.
#pragma once

#include "absl/strings/str_format.h"
#include "server/physics/math/vec3.h"
#include "server/physics/ode/method.h"
#include "tests/support/simulation.h"

namespace orrery::test {

inline std::vector<std::string> MethodsForPoints() {
  std::vector<std::string> names;
  for (const ode::MethodInfo* method : ode::AllMethods()) {
    if (!method->equations_only) names.emplace_back(method->name);
  }
  return names;
}

inline constexpr double kGravity = 9.81;

// `group` is the fields of an entry of `point_masses`, and `around` other fields of the scene.
inline ScenePlan PointsPlan(const std::string& group, const std::string& integrator, double dt,
                            const std::string& around = "") {
  const std::string text =
      absl::StrCat("{point_masses: [{name: s, ", group, ", integrator: {", integrator, "}}], ", around, "}");
  v1::Scene scene = ParseSceneFile(text, "test.yaml").value().scene;
  scene.set_dt(dt);
  return PlanScene(scene, {int64_t{4} << 30});
}

// A square net of springs, a metre wide and a kilogram in all, with its corners fixed if it is `pinned`.
inline std::string Net(int side, double stiffness, double height, double slope, bool pinned) {
  std::string points, springs;
  for (int i = 0; i < side * side; ++i) {
    const int row = i / side, column = i % side;
    const double x = column / (side - 1.0), y = row / (side - 1.0);
    absl::StrAppendFormat(&points, "{position: [%.17g, %.17g, %.17g], mass: %g, fixed: %s},", x, y,
                          height + slope * x, 1.0 / side / side,
                          pinned && row % (side - 1) + column % (side - 1) == 0 ? "true" : "false");
    if (column > 0) absl::StrAppendFormat(&springs, "{a: %d, b: %d, stiffness: %g},", i - 1, i, stiffness);
    if (row > 0) absl::StrAppendFormat(&springs, "{a: %d, b: %d, stiffness: %g},", i - side, i, stiffness);
  }
  return absl::StrCat("points: [", points, "], springs: [", springs, "]");
}

}  // namespace orrery::test
