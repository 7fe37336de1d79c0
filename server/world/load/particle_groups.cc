#include "server/world/load/particle_groups.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/physics/math/elementary.h"
#include "server/world/load/load_region.h"
#include "server/world/load/load_velocity_field.h"

namespace orrery {
namespace {

Fill LoadFill(const std::string& path, const v1::Fill& fill, const Setting& setting, SceneCheck& check) {
  const size_t errors = check.error_count();
  Fill loaded = {
      LoadFillRegion(path, fill, setting, check),
      check.Vector(path + ".velocity", fill.velocity(), kVelocities, Vec3()),
      check.Vector(path + ".angular_velocity", fill.angular_velocity(), kAngularVelocities, Vec3())};
  if (!fill.velocity_field().empty() && check.error_count() == errors)
    LoadVelocityField(path + ".velocity_field", fill.velocity_field(), setting, loaded, check);
  return loaded;
}

}  // namespace

std::vector<Fill> LoadFills(const std::string& path,
                            const google::protobuf::RepeatedPtrField<v1::Fill>& fills, const Setting& setting,
                            SceneCheck& check) {
  if (fills.empty()) check.Error(path, "is required: give at least one box, sphere, cylinder or mesh");
  std::vector<Fill> loaded;
  for (int i = 0; i < fills.size(); ++i)
    loaded.push_back(LoadFill(Indexed(path, i), fills[i], setting, check));
  return loaded;
}

double PlanGroup(const std::string& name, const std::string& path, const std::vector<double>& particles,
                 double spacing, SolverPlan& plan, SceneCheck& check) {
  const double count = std::accumulate(particles.begin(), particles.end(), 0.0);
  const std::string cause = absl::StrCat(
      "holds no particle: what is inside the domain is too small for a spacing of ", Shown(spacing),
      " m, or earlier fills or bodies cover it. A closed mesh that is to hold it must be hollow");
  if (count == 0 && !particles.empty()) check.Error(path, cause);
  for (size_t i = 0; i < particles.size() && count > 0; ++i) {
    if (particles[i] == 0) check.Warn(Indexed(path, static_cast<int>(i)), cause);
  }
  v1::GroupEstimate& group = plan.groups.emplace_back();
  group.set_name(name);
  group.set_count(static_cast<int64_t>(std::min(count, 1e18)));
  return count;
}

int64_t CountSubsteps(double dt, double substep, const std::string& cause, const std::string& remedy,
                      SceneCheck& check) {
  const double substeps = std::max(std::ceil(dt / substep), 1.0);
  const std::string count = absl::StrFormat("%s, so a step takes %.3g", cause, substeps);
  if (!check.AllowsSubsteps("dt", substeps, count, "Lower dt, or " + remedy)) return 0;
  if (substeps > 1e4) {
    check.Warn("dt", count + " of them. That will be slow");
  } else if (std::isfinite(substep) && dt < 1e-3 * substep) {
    check.Warn("dt",
               absl::StrFormat("is far shorter than the %.3g s that the particles can take at once; slow "
                               "motion may be lost to rounding",
                               substep));
  }
  return static_cast<int64_t>(substeps);
}

void LimitParticles(double particles, bool exact, double most, const std::string& size_name, double size,
                    SolverPlan& plan) {
  if (!plan.too_large && particles > most) {
    plan.too_large.emplace().set_path(plan.size_path);
    plan.too_large->set_message(
        absl::StrFormat("gives %.3g particles, and the limit is %.0f", particles, most));
  }
  plan.advise = [=, bytes = plan.bytes](double allowed) {
    const std::string count = absl::StrFormat("It has %s%.12g particles", exact ? "" : "up to ", particles);
    if (allowed < 1e6) return count;
    return absl::StrFormat("%s; a %s of about %.2g m would fit", count, size_name,
                           1.08 * size * math::Cbrt(bytes / allowed));
  };
}

}  // namespace orrery
