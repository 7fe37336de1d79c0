#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text/quote.h"
#include "server/physics/liquid/flip/flip.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/particles/lattice.h"
#include "server/world/bodies/catalog.h"
#include "server/world/load/liquid_resolution.h"
#include "server/world/load/load_emitters.h"
#include "server/world/load/particle_groups.h"

namespace orrery {
namespace {

constexpr Range kViscosities{0, 1e9, "m^2/s"};
constexpr Range kSurfaceTensions{0, 1e9, "N/m"};
constexpr Range kTolerances{kMinLiquidTolerance, kMaxLiquidTolerance};

std::string PathOf(size_t liquid) { return Indexed("liquids", static_cast<int>(liquid)); }

LiquidDef LoadLiquid(int index, const v1::Liquid& liquid, const Setting& setting, SceneCheck& check) {
  const std::string path = PathOf(index);
  LiquidDef def{.name = liquid.name().empty() ? absl::StrCat("liquid", index) : liquid.name()};
  check.GroupName(path + ".name", def.name);
  if (liquid.has_density()) def.density = check.Number(path + ".density", liquid.density(), kDensities);
  if (liquid.has_viscosity())
    def.viscosity = check.Number(path + ".viscosity", liquid.viscosity(), kViscosities);
  def.surface_tension = check.Number(path + ".surface_tension", liquid.surface_tension(), kSurfaceTensions);
  if (liquid.has_contact_degrees())
    def.contact_degrees = check.Number(path + ".contact_degrees", liquid.contact_degrees(), {0, 180});
  def.vorticity_confinement =
      check.Number(path + ".vorticity_confinement", liquid.vorticity_confinement(), {0, 1});
  def.emission = LoadEmittersAndSinks(path, liquid, setting, check);
  if (!liquid.fill().empty() || liquid.emitters().empty())
    def.fills = LoadFills(path + ".fill", liquid.fill(), setting, check);
  return def;
}

// Gives the tank the finest spacing and the smallest tolerance, and returns the liquid with that spacing.
size_t LoadSharedFields(const v1::Scene& scene, TankDef& tank, SceneCheck& check) {
  std::vector<double> spacings, tolerances;
  for (const v1::Liquid& liquid : scene.liquids()) {
    const std::string path = PathOf(spacings.size());
    spacings.push_back(check.RequiredNumber(path + ".spacing", liquid.spacing(), kSpacings));
    tolerances.push_back(liquid.has_tolerance()
                             ? check.Number(path + ".tolerance", liquid.tolerance(), kTolerances)
                             : TankDef().tolerance);
  }
  const size_t finest = std::ranges::min_element(spacings) - spacings.begin();
  tank.spacing = spacings[finest];
  tank.tolerance = std::ranges::min(tolerances);
  for (size_t i = 0; i < spacings.size(); ++i) {
    if (spacings[i] == tank.spacing) continue;
    check.Warn(PathOf(i) + ".spacing", absl::StrCat("liquids share one spacing, so this one uses ",
                                                    PathOf(finest), "'s finer ", Shown(tank.spacing), " m"));
  }
  return finest;
}

TankDef::Method LoadMethod(const v1::Scene& scene, SceneCheck& check) {
  const bool is_flip = scene.liquids(0).method() != "position_based";
  for (int i = 0; i < scene.liquids_size(); ++i) {
    const std::string& method = scene.liquids(i).method();
    if (!method.empty() && method != "flip" && method != "position_based") {
      check.Error(PathOf(i) + ".method", absl::StrCat("must be flip or position_based, not ", Quote(method)));
    } else if ((method != "position_based") != is_flip) {
      check.Error(PathOf(i) + ".method",
                  "must be the same as that of liquids[0], since they share one pressure");
    }
  }
  return is_flip ? TankDef::Method::kFlip : TankDef::Method::kPositionBased;
}

void CheckDensityRatio(const TankDef& tank, SceneCheck& check) {
  const auto [lightest, heaviest] = std::ranges::minmax_element(tank.liquids, {}, &LiquidDef::density);
  if (heaviest->density <= kMaxLiquidDensityRatio * lightest->density) return;
  check.Error(PathOf(lightest - tank.liquids.begin()) + ".density",
              absl::StrCat("must be at least 1/", kMaxLiquidDensityRatio, " of the heaviest liquid's ",
                           Shown(heaviest->density), " kg/m^3, not ", Shown(lightest->density)));
}

void WarnOfBuriedEmitters(const v1::Scene& scene, double ground, SceneCheck& check) {
  for (int i = 0; i < scene.liquids_size(); ++i) {
    for (int j = 0; j < scene.liquids(i).emitters_size(); ++j) {
      const auto& position = scene.liquids(i).emitters(j).position();
      if (position.size() == 3 && position[2] < ground)
        check.Warn(Indexed(PathOf(i) + ".emitters", j) + ".position",
                   "lies under the ground, where nothing comes out. Raise it, or set ground.passes_liquids");
    }
  }
}

void CheckGridSides(const TankDef& tank, const std::string& spacing_path, SceneCheck& check) {
  const Vec3 size = tank.domain.max - tank.domain.min;
  std::array<double, 3> sides = {size.x, size.y, size.z};
  std::ranges::sort(sides);
  if (sides[1] * (1 + 1e-6) < 4 * tank.spacing) {
    check.Warn(spacing_path,
               absl::StrCat("two sides of the domain are under two cells wide, so the liquid may not "
                            "keep its volume. Use a spacing of at most ",
                            Shown(sides[1] / 4), " m"));
  }
}

// Positions are floats, counted in spacings from the domain's corner inside the solver and in metres in
// frames.
std::optional<v1::Problem> CheckResolution(const TankDef& tank, const std::string& spacing_path,
                                           SceneCheck& check) {
  const Vec3 size = tank.domain.max - tank.domain.min;
  const double shortest = std::min({size.x, size.y, size.z});
  const double longest = std::max({size.x, size.y, size.z});
  if (shortest * (1 + 1e-9) < kMinTankSpacings * tank.spacing) {
    check.Error(spacing_path, absl::StrCat("must be at most the domain's shortest side, ", Shown(shortest),
                                           " m, not ", Shown(tank.spacing)));
  }
  const Vec3 used = tank.spacing * Lattice(tank.domain, tank.spacing).cells();
  for (int axis = 0; axis < 3 && tank.method == TankDef::Method::kPositionBased; ++axis) {
    if (used[axis] > 0.97 * size[axis] || used[axis] > kMaxTankSpacings * tank.spacing) continue;
    check.Warn("domain.max", absl::StrFormat("a liquid's walls stand a whole number of spacings apart, so "
                                             "along %c it has %.6g m of the domain's %.6g m",
                                             "xyz"[axis], used[axis], size[axis]));
  }
  if (tank.method == TankDef::Method::kFlip) CheckGridSides(tank, spacing_path, check);
  if (Norm(tank.domain.min) > 1e5 * tank.spacing) {
    check.Warn("domain.min", "is so far from the origin that the 32-bit positions in frames lose detail");
  }
  if (longest <= kMaxTankSpacings * tank.spacing) return std::nullopt;
  v1::Problem problem;
  problem.set_path(spacing_path);
  problem.set_message(
      absl::StrFormat("the domain is %.6g spacings long, and the limit is %g. Use a spacing of at "
                      "least %.3g m, or a smaller domain",
                      longest / tank.spacing, kMaxTankSpacings, 1.005 * longest / kMaxTankSpacings));
  return problem;
}

TankEstimate EstimateForMethod(const TankDef& tank) {
  TankEstimate estimate = EstimateTank(tank);
  if (tank.method != TankDef::Method::kFlip) return estimate;
  const double bytes_each = flip::kParticleBytes + flip::kGridBytesPerParticle;
  for (const std::vector<double>& fills : estimate.particles) {
    for (const double count : fills) estimate.bytes += count * (bytes_each - estimate.bytes_each);
  }
  estimate.bytes_each = bytes_each;
  estimate.metered_bytes_each = flip::kGridBytesPerParticle;
  estimate.substep = flip::LongestSubstep(tank, estimate.fastest);
  return estimate;
}

SolverPlan Plan(TankDef tank, double dt, const std::string& spacing_path, SceneCheck& check) {
  SolverPlan plan{.size_path = spacing_path, .too_large = CheckResolution(tank, spacing_path, check)};
  const TankEstimate estimate = EstimateForMethod(tank);
  double total = 0, emitted = 0;
  for (size_t i = 0; i < tank.liquids.size(); ++i) {
    LiquidDef& liquid = tank.liquids[i];
    const double filled =
        PlanGroup(liquid.name, PathOf(i) + ".fill", estimate.particles[i], tank.spacing, plan, check);
    emitted +=
        PlanEmittersAndSinks(PathOf(i), filled, tank.spacing, tank.domain, liquid.emission, plan, check);
    total += filled;
  }
  total += emitted;
  plan.frame_bytes = kFramesHeld * kFrameBytesPerParticle * total;
  plan.bytes = estimate.bytes + emitted * estimate.bytes_each + plan.frame_bytes;
  plan.metered_bytes = total * estimate.metered_bytes_each;
  LimitParticles(total, estimate.exact && emitted == 0, kMaxLiquidParticles, "spacing", tank.spacing, plan);
  if (!plan.too_large) {
    const std::string limit(estimate.substep.cause);
    const int64_t substeps = CountSubsteps(
        dt, estimate.substep.seconds,
        absl::StrFormat("the liquid needs substeps of %.3g s for %s", estimate.substep.seconds, limit),
        "use a larger spacing", check);
    for (v1::GroupEstimate& group : plan.groups) {
      group.set_substeps(substeps);
      if (substeps > 1) group.set_substep_cause(limit);
    }
  }
  const auto shared = std::make_shared<const TankDef>(tank);
  plan.definition = shared;
  plan.make = [shared](Executor& executor) {
    return shared->method == TankDef::Method::kFlip ? flip::MakeSolver(*shared, executor)
                                                    : MakeLiquidSolver(*shared, executor);
  };
  return plan;
}

}  // namespace

std::vector<SolverPlan> LoadLiquids(const v1::Scene& scene, const Setting& setting, SceneCheck& check) {
  if (scene.liquids().empty() || !CheckGroupCounts("liquids", scene.liquids(), kMaxLiquids, check)) return {};
  if (!scene.has_domain())
    check.Error("domain", "is required, because liquids need a box: give its min and max");
  check.Number("dt", setting.dt, kParticleSteps);

  TankDef tank{
      .method = LoadMethod(scene, check), .wall_friction = setting.wall_friction, .gravity = setting.gravity};
  const size_t finest = LoadSharedFields(scene, tank, check);
  for (int i = 0; i < scene.liquids_size(); ++i)
    tank.liquids.push_back(LoadLiquid(i, scene.liquids(i), setting, check));
  for (size_t i = 0; i < tank.liquids.size() && tank.method != TankDef::Method::kFlip; ++i) {
    if (tank.liquids[i].contact_degrees != 90)
      check.Error(PathOf(i) + ".contact_degrees", "must be 90 with position_based. Use the method flip");
  }
  if (check.error_count() == 0) CheckDensityRatio(tank, check);
  if (check.error_count() > 0 || !setting.domain) return {};

  tank.domain = *setting.domain;
  if (setting.ground && !scene.ground().passes_liquids()) {
    tank.stands_on_ground = setting.ground->position >= tank.domain.min.z;
    tank.domain.min.z = std::max(tank.domain.min.z, setting.ground->position);
    WarnOfBuriedEmitters(scene, tank.domain.min.z, check);
    if (tank.domain.min.z + tank.spacing > tank.domain.max.z && tank.domain.min.z > setting.domain->min.z) {
      check.Error("ground",
                  "must be at least a spacing below the domain's top, or it leaves the liquids no room");
      return {};
    }
  }
  tank.bodies = CopyOf(setting.bodies);
  for (const Collider& body : tank.bodies) {
    YieldPoint(100);
    const std::string& name = setting.catalog->bodies.at(body.id).name;
    if (!name.empty()) tank.body_names.emplace(body.id, name);
  }
  const std::string spacing_path = PathOf(finest) + ".spacing";
  SolverPlan plan = Plan(tank, setting.dt, spacing_path, check);
  if (!plan.too_large) WarnOfCoarseFeatures(tank, setting.catalog.get(), spacing_path, check);
  return {std::move(plan)};
}

}  // namespace orrery
