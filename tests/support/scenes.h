// Scenes for tests, written as YAML with changes as --set takes them.
#pragma once

#include <string>
#include <vector>

#include "common/scene_file/scene_file.h"

namespace orrery::test {

// A dam break of 8 by 5 by 10 particles. Halving the spacing gives eight times as many.
inline v1::Scene SmallDamBreak(const std::vector<std::string>& changes = {}) {
  constexpr const char* kText = R"(
dt: 0.01
domain: {min: [0, 0, 0], max: [0.24, 0.05, 0.2]}
liquids:
  - {name: water, spacing: 0.01, fill: [{box: {min: [0, 0, 0], max: [0.08, 0.05, 0.1]}}]}
)";
  return ParseSceneFile(kText, "test.yaml", changes).value().scene;
}

}  // namespace orrery::test
