#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text/quote.h"
#include "server/physics/particles/lattice.h"
#include "server/world/bodies/catalog.h"
#include "server/world/load/liquid_resolution.h"
#include "server/world/load/load_emitters.h"
#include "server/world/load/occupied.h"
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
    tank.holds[4] = setting.ground->position >= tank.domain.min.z;
    tank.domain.min.z = std::max(tank.domain.min.z, setting.ground->position);
    WarnOfBuriedEmitters(scene, tank.domain.min.z, check);
    if (tank.domain.min.z + tank.spacing > tank.domain.max.z && tank.domain.min.z > setting.domain->min.z) {
      check.Error("ground",
                  "must be at least a spacing below the domain's top, or it leaves the liquids no room");
      return {};
    }
  }
  AddBodies(setting, tank);
  tank.occupied = OccupiedRegions(scene, setting);
  // Grains take no room among position-based particles.
  if (tank.method != TankDef::Method::kFlip)
    std::erase_if(tank.occupied, [](const Occupied& own) { return own.pores > 0; });
  const TankFields fields = {.size_path = PathOf(finest) + ".spacing"};
  SolverPlan plan = PlanTank(tank, fields, CheckResolution(tank, fields.size_path, check), setting.dt, check);
  if (!plan.too_large) WarnOfCoarseFeatures(tank, setting.catalog.get(), fields, check);
  return {std::move(plan)};
}

}  // namespace orrery
