// Scenes of the material point method for tests.
#pragma once

#include <algorithm>

#include "tests/support/simulation.h"

namespace orrery::test {

inline constexpr const char* kWeightless = "gravity: [0, 0, 0]";

// One of each model, all about as soft as jelly.
inline const std::vector<std::string> kModels = {"water: {bulk_modulus: 1e5}",
                                                 "elastic: {}",
                                                 "sand: {youngs_modulus: 1e5, cohesion: 20}",
                                                 "snow: {}",
                                                 "metal: {youngs_modulus: 1e5, yield_stress: 1e3}",
                                                 "viscous: {viscosity: 0.01, bulk_modulus: 1e5}"};

inline std::string BoxFill(const Vec3& min, const Vec3& max, const Vec3& velocity = {},
                           const Vec3& spin = {}) {
  return absl::StrCat("{box: {min: ", Text(min), ", max: ", Text(max), "}, velocity: ", Text(velocity),
                      ", angular_velocity: ", Text(spin), "},");
}

inline std::string MaterialOf(const std::string& model, const std::string& fills) {
  return absl::StrCat("{", model, ", fill: [", fills, "]},");
}

struct MpmScene {
  ScenePlan Plan() const {
    return PlanOfFields("dt: ", dt, ", domain: {min: [0, 0, 0], max: ", Text(size),
                        "}, mpm: {cell_size: ", absl::StrFormat("%.17g", cell), ", materials: [", materials,
                        "]}, ", more);
  }
  Simulation Start(int threads = 1) const { return Simulation(Plan(), threads); }

  Vec3 size;
  double cell, dt;
  std::string materials;
  std::string more = {};  // fields of the scene
};

inline Vec3 Mean(const std::vector<Vec3>& rows) {
  Vec3 sum;
  for (const Vec3& row : rows) sum += row;
  return (1 / static_cast<double>(rows.size())) * sum;
}

// The coordinate below which that share of the rows lies.
inline double Quantile(std::vector<Vec3> rows, int axis, double share) {
  const auto place = rows.begin() + static_cast<ptrdiff_t>(share * static_cast<double>(rows.size() - 1));
  std::nth_element(rows.begin(), place, rows.end(),
                   [&](const Vec3& a, const Vec3& b) { return a[axis] < b[axis]; });
  return (*place)[axis];
}

}  // namespace orrery::test
