// Parts of scenes in which solvers meet.
#pragma once

#include "tests/support/simulation.h"

namespace orrery::test {

template <typename... Parts>
Simulation Coupled(const Parts&... parts) {
  return Simulation(PlanOfFields(parts...));
}

inline std::string Corners(const Vec3& min, const Vec3& max) {
  return absl::StrCat("{min: ", Text(min), ", max: ", Text(max), "}");
}
inline std::string Domain(const Vec3& max) { return absl::StrCat("domain: ", Corners({}, max), ", "); }
inline std::string FillOf(const Vec3& min, const Vec3& max) {
  return absl::StrCat("fill: [{box: ", Corners(min, max), "}]");
}
inline std::string Block(const Vec3& size) { return absl::StrCat("shape: {box: {size: ", Text(size), "}}"); }

inline bool IsLiquid(const std::string& kind) { return kind == "flip" || kind == "position_based"; }

// `kind` is a liquid's method, or a model of MPM, whose cells are then two spacings wide. Its water
// is explicit, since otherwise it would be that of `flip`.
inline std::string Particles(const std::string& kind, double spacing, const std::string& fields) {
  if (IsLiquid(kind))
    return absl::StrCat("liquids: [{method: ", kind, ", spacing: ", spacing, ", ", fields, "}], ");
  return absl::StrCat("mpm: {cell_size: ", 2 * spacing, ", resolves_sound: true, materials: [{", kind,
                      ": {}, ", fields, "}]}, ");
}

// Of all groups.
inline double Sum(Simulation& run, const std::string& diagnostic) {
  double sum = 0;
  for (int group = 0; group < run.layout().groups_size(); ++group) sum += run.Group(group).Count(diagnostic);
  return sum;
}

inline double Energy(Simulation& run) { return Sum(run, "kinetic_energy") + Sum(run, "potential_energy"); }

inline Pose PoseOf(Simulation& run, size_t body = 0) {
  const std::vector<double> q = run.Group(0).All("quaternion");
  return {run.Row("position", body),
          {q.at(4 * body), {q.at(4 * body + 1), q.at(4 * body + 2), q.at(4 * body + 3)}}};
}

// Of an array of the bodies, over some steps.
inline Vec3 MeanOver(Simulation& run, int steps, const std::string& array, size_t body = 0) {
  Vec3 sum;
  for (int step = 0; step < steps; ++step) sum += run.Step().Group(0).Row(array, body);
  return sum / steps;
}

inline std::string WarningsOf(const ScenePlan& plan) {
  std::string all;
  for (const v1::Problem& warning : plan.report.warnings())
    absl::StrAppend(&all, warning.path(), ": ", warning.message(), "\n");
  return all;
}

}  // namespace orrery::test
