// What the families of the particle-grid liquid share.
#pragma once

#include "tests/server/physics/families/common.h"

namespace orrery::test {

// `in_fill` and `in_liquid` are more fields, each after a comma.
inline std::string FlipLiquid(double spacing, const Aabb& box, const std::string& in_fill = "",
                              const std::string& in_liquid = "") {
  return Yaml("{spacing: ", spacing, ", fill: [{box: ", box, in_fill, "}]", in_liquid, "}");
}

inline std::string FixedBox(const Aabb& box) {
  return Yaml("{fixed: true, ", BoxShape(box.max - box.min), ", position: ", CenterOf(box), "}");
}

// Three formulas along the scene's own axes, as a list along the world's.
inline std::string Formulas(const GridFrame& frame, const std::array<std::string, 3>& own) {
  return Yaml("['", own[frame.Axis(0)], "', '", own[frame.Axis(1)], "', '", own[frame.Axis(2)], "']");
}

// The particles' positions along the scene's own axes.
inline std::vector<Vec3> OwnPositions(Simulation& run, const GridFrame& frame) {
  std::vector<Vec3> positions = run.Rows("position");
  for (Vec3& position : positions) position = frame.Own(position);
  return positions;
}

// The depth of water on the floor between two values of x, which is twice its particles' mean height.
inline double DepthBetween(const std::vector<Vec3>& positions, double from, double to) {
  double sum = 0, count = 0;
  for (const Vec3& position : positions) {
    if (position.x < from || position.x >= to) continue;
    sum += position.z;
    ++count;
  }
  return 2 * sum / count;
}

}  // namespace orrery::test
