// Scenes that are small to write, and long or large to run.
#pragma once

#include <string>

#include "absl/strings/str_join.h"
#include "tests/support/snapshots.h"
#include "tests/support/test_meshes.h"

namespace orrery::test {

// The parts are joined into the fields of a scene in YAML.
template <typename... Parts>
v1::Scene SceneOf(const Parts&... parts) {
  return ParseSceneFile(absl::StrCat("{", parts..., "}"), "test.yaml").value().scene;
}

// entry(0), entry(1) and so on, with commas between.
inline std::string Joined(int count, absl::FunctionRef<std::string(int)> entry, const char* between = ", ") {
  std::vector<std::string> entries;
  for (int i = 0; i < count; ++i) entries.push_back(entry(i));
  return absl::StrJoin(entries, between);
}

// Sheets of `side` by `side` points that start almost in one place.
inline std::string ClothsInOnePlace(int count, int side) {
  return absl::StrCat("cloths: [",
                      Joined(count,
                             [&](int i) {
                               return absl::StrCat("{rectangle: {origin: [0, 0, ", 1 + 1e-5 * i,
                                                   "], u: [1, 0, 0], v: [0, 1, 0], points: [", side, ", ",
                                                   side, "]}}");
                             }),
                      "]");
}

// Balls that do not meet each other, all around one place.
inline std::string BallsInOnePlace(int count, double radius, const std::string& fields) {
  return absl::StrCat("bodies: [{shape: {sphere: {radius: ", radius,
                      "}}, collision_mask: 2, repeat: {counts: [", count, ", 1, 1], pitch: [1e-6, 0, 0]}, ",
                      fields, "}]");
}

}  // namespace orrery::test
