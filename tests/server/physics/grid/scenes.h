// Scenes of the grid fluid for tests.
#pragma once

#include <array>

#include "tests/support/simulation.h"

namespace orrery::test {

inline constexpr const char* kPeriodicX = "x_min: {periodic: {}}, x_max: {periodic: {}}, ";
inline constexpr const char* kPeriodicY = "y_min: {periodic: {}}, y_max: {periodic: {}}, ";
inline constexpr const char* kPeriodicZ = "z_min: {periodic: {}}, z_max: {periodic: {}}, ";

// A fluid of density 1.
struct GridScene {
  ScenePlan Plan() const {
    return PlanOfFields(absl::StrFormat("dt: %.17g", dt), ", domain: {min: [0, 0, 0], max: ", Text(size),
                        "}, grid_fluid: {density: 1, cells: [", cells[0], ",", cells[1], ",", cells[2],
                        "], walls: {", walls, "}, ", fields, "}, ", more);
  }
  Simulation Start(int threads = 1) const { return Simulation(Plan(), threads); }

  size_t count() const { return size_t{1} * cells[0] * cells[1] * cells[2]; }
  size_t At(int i, int j, int k) const { return (size_t{1} * i * cells[1] + j) * cells[2] + k; }
  double Side(int axis) const { return size[axis] / cells[axis]; }

  Vec3 Center(size_t at) const {
    const std::array<size_t, 3> index = {at / cells[2] / cells[1], at / cells[2] % cells[1], at % cells[2]};
    Vec3 center;
    for (int axis = 0; axis < 3; ++axis) center[axis] = (static_cast<double>(index[axis]) + 0.5) * Side(axis);
    return center;
  }

  Vec3 size;
  std::array<int, 3> cells;
  double dt;
  std::string walls, fields;
  std::string more = {};  // fields of the scene
};

// From the first group, which is that of the bodies if there are any.
inline Simulation& Fluid(Simulation& run) {
  return run.Group(run.layout().groups(0).name() == "bodies" ? 1 : 0);
}

}  // namespace orrery::test
