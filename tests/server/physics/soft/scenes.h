// Scenes of ropes, cloths and soft bodies for tests.
#pragma once

#include "tests/support/simulation.h"

namespace orrery::test {

template <typename... Parts>
Simulation Soft(const Parts&... parts) {
  return Simulation(PlanOfFields(parts...));
}

inline std::string Sheet(const Vec3& origin, const Vec3& u, const Vec3& v, int across, int along) {
  return absl::StrCat("rectangle: {origin: ", Text(origin), ", u: ", Text(u), ", v: ", Text(v), ", points: [",
                      across, ", ", along, "]}");
}

// The points from 0 up to `count`.
inline std::string FirstPins(int count) {
  std::string pins = "pins: [";
  for (int i = 0; i < count; ++i) absl::StrAppend(&pins, i, ",");
  return pins + "]";
}

using Corners = std::array<Vec3, 3>;

inline std::vector<Corners> TrianglesOf(Simulation& run, int group) {
  const std::vector<Vec3> at = run.Group(group).Rows("position");
  const auto& rows = run.layout().groups(group).mesh().triangles();
  std::vector<Corners> triangles;
  for (int i = 0; i < rows.size(); i += 3)
    triangles.push_back({at.at(rows[i]), at.at(rows[i + 1]), at.at(rows[i + 2])});
  return triangles;
}

inline double VolumeOf(Simulation& run, int group = 0) {
  double sum = 0;
  for (const auto& [a, b, c] : TrianglesOf(run, group)) sum += Dot(a, Cross(b, c)) / 6;
  return sum;
}

}  // namespace orrery::test
