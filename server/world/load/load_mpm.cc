#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/physics/mpm/mpm.h"
#include "server/physics/parallel/yield.h"
#include "server/world/load/liquid_resolution.h"
#include "server/world/load/load_emitters.h"
#include "server/world/load/occupied.h"
#include "server/world/load/particle_groups.h"

namespace orrery {
namespace {

constexpr Range kModuli{1e-6, 1e15, "Pa"};
constexpr Range kStresses{0, 1e15, "Pa"};
constexpr const char* kSizePath = "mpm.cell_size";

std::string PathOfMaterial(size_t material) { return Indexed("mpm.materials", static_cast<int>(material)); }

// Reads the parameters of one constitutive model.
struct Fields {
  void Optional(const char* name, bool given, double value, const Range& range, double& to) const {
    if (given) to = check.Number(path + name, value, range);
  }

  template <typename Model>
  void Elasticity(const Model& in, mpm::Elasticity& to) const {
    if constexpr (requires { in.has_youngs_modulus(); }) {
      Optional("youngs_modulus", in.has_youngs_modulus(), in.youngs_modulus(), kModuli, to.youngs_modulus);
    } else {
      to.youngs_modulus = check.RequiredNumber(path + "youngs_modulus", in.youngs_modulus(), kModuli);
    }
    Optional("poisson_ratio", in.has_poisson_ratio(), in.poisson_ratio(), {0, 0.499}, to.poisson_ratio);
  }

  mpm::ModelDef Load(const v1::Water& in) const {
    mpm::WaterDef def;
    Optional("bulk_modulus", in.has_bulk_modulus(), in.bulk_modulus(), kModuli, def.bulk_modulus);
    return def;
  }

  mpm::ModelDef Load(const v1::Elastic& in) const {
    mpm::ElasticDef def;
    Elasticity(in, def.elasticity);
    return def;
  }

  mpm::ModelDef Load(const v1::Sand& in) const {
    mpm::SandDef def{.cohesion = check.Number(path + "cohesion", in.cohesion(), kStresses)};
    Elasticity(in, def.elasticity);
    Optional("grain_size", in.has_grain_size(), in.grain_size(), {1e-9, 1e3, "m"}, def.grain_size);
    if (in.has_friction_degrees())
      def.friction_angle = std::numbers::pi / 180 *
                           check.Number(path + "friction_degrees", in.friction_degrees(), {0, 80, "degrees"});
    return def;
  }

  mpm::ModelDef Load(const v1::Snow& in) const {
    mpm::SnowDef def;
    Elasticity(in, def.elasticity);
    Optional("critical_compression", in.has_critical_compression(), in.critical_compression(), {0, 0.5},
             def.critical_compression);
    Optional("critical_stretch", in.has_critical_stretch(), in.critical_stretch(), {0, 0.5},
             def.critical_stretch);
    Optional("hardening", in.has_hardening(), in.hardening(), {0, 100}, def.hardening);
    return def;
  }

  mpm::ModelDef Load(const v1::Metal& in) const {
    mpm::MetalDef def{
        .yield_stress = check.RequiredNumber(path + "yield_stress", in.yield_stress(), kModuli),
        .hardening_modulus = check.Number(path + "hardening_modulus", in.hardening_modulus(), kStresses)};
    Elasticity(in, def.elasticity);
    return def;
  }

  mpm::ModelDef Load(const v1::Viscous& in) const {
    mpm::ViscousDef def{.viscosity =
                            check.RequiredNumber(path + "viscosity", in.viscosity(), {1e-12, 1e9, "m^2/s"})};
    Optional("bulk_modulus", in.has_bulk_modulus(), in.bulk_modulus(), kModuli, def.bulk_modulus);
    return def;
  }

  std::string path;  // The model's path, with a trailing dot.
  SceneCheck& check;
};

mpm::ModelDef LoadModel(const std::string& path, const v1::MpmMaterial& in, SceneCheck& check) {
  switch (in.model_case()) {
    case v1::MpmMaterial::kWater:
      return Fields{path + ".water.", check}.Load(in.water());
    case v1::MpmMaterial::kElastic:
      return Fields{path + ".elastic.", check}.Load(in.elastic());
    case v1::MpmMaterial::kSand:
      return Fields{path + ".sand.", check}.Load(in.sand());
    case v1::MpmMaterial::kSnow:
      return Fields{path + ".snow.", check}.Load(in.snow());
    case v1::MpmMaterial::kMetal:
      return Fields{path + ".metal.", check}.Load(in.metal());
    case v1::MpmMaterial::kViscous:
      return Fields{path + ".viscous.", check}.Load(in.viscous());
    case v1::MpmMaterial::MODEL_NOT_SET:
      break;
  }
  check.Error(path, "needs a model: water, elastic, sand, snow, metal or viscous, as in \"sand\": {}");
  return {};
}

mpm::MaterialDef LoadMaterial(int index, const v1::MpmMaterial& in, const Setting& setting,
                              SceneCheck& check) {
  const std::string path = PathOfMaterial(index);
  mpm::MaterialDef def{.name = in.name().empty() ? absl::StrCat("material", index) : in.name()};
  check.GroupName(path + ".name", def.name);
  if (in.has_density()) def.density = check.Number(path + ".density", in.density(), kDensities);
  def.model = LoadModel(path, in, check);
  if (in.has_friction()) def.friction = check.Number(path + ".friction", in.friction(), {0, 1000});
  if (in.has_friction() && mpm::PhaseOf(def.model) == mpm::Phase::kLiquid)
    check.Error(path + ".friction",
                "is not for liquids: water slips, and a viscous one sticks. Leave it out");
  def.emission = LoadEmittersAndSinks(path, in, setting, check);
  if (!in.fill().empty() || in.emitters().empty())
    def.fills = LoadFills(path + ".fill", in.fill(), setting, check);
  for (size_t i = 0; i < def.fills.size() && setting.ground; ++i) {
    if (BoundsOf(def.fills[i].region).max.z <= setting.ground->position && check.error_count() == 0)
      check.Error(Indexed(path + ".fill", static_cast<int>(i)), "lies wholly below the ground");
  }
  return def;
}

std::optional<v1::Problem> CheckResolution(const mpm::MpmDef& def, SceneCheck& check) {
  const Vec3 size = def.box.max - def.box.min;
  const double shortest = std::min({size.x, size.y, size.z}), longest = std::max({size.x, size.y, size.z});
  if (shortest * (1 + 1e-9) < def.cell_size) {
    check.Error(kSizePath, absl::StrCat("must be at most the shortest side of the domain above the ground, ",
                                        Shown(shortest), " m, not ", Shown(def.cell_size)));
  }
  if (std::max(Norm(def.box.min), Norm(def.box.max)) > 1e5 * def.Spacing())
    check.Warn("domain",
               "reaches so far from the origin that the 32-bit positions in frames lose detail there");
  if (longest <= mpm::kMaxCells * def.cell_size) return std::nullopt;
  v1::Problem problem;
  problem.set_path(kSizePath);
  problem.set_message(absl::StrFormat(
      "the domain is %.6g cells long, and the limit is %.0f. Use a larger cell_size, or a smaller domain",
      longest / def.cell_size, mpm::kMaxCells));
  return problem;
}

// The materials' fills and emitters, and all there is to those that are liquids.
TankDef AsTank(const mpm::MpmDef& def, const Setting& setting) {
  TankDef tank = {
      .domain = def.box, .gravity = def.gravity, .spacing = def.Spacing(), .is_of_materials = true};
  for (const mpm::MaterialDef& material : def.materials) {
    LiquidDef& liquid = tank.liquids.emplace_back(LiquidDef{.name = material.name,
                                                            .density = material.density,
                                                            .viscosity = 0,
                                                            .fills = material.fills,
                                                            .emission = material.emission});
    if (const auto* const water = std::get_if<mpm::WaterDef>(&material.model))
      liquid.bulk_modulus = water->bulk_modulus;
    if (const auto* const viscous = std::get_if<mpm::ViscousDef>(&material.model)) {
      liquid.bulk_modulus = viscous->bulk_modulus;
      liquid.viscosity = viscous->viscosity;
      for (size_t wall = 0; wall < tank.holds.size(); ++wall) tank.holds[wall] = def.friction[wall] > 0;
    }
  }
  AddBodies(setting, tank);
  return tank;
}

// Whether the particle-grid liquid can take all the materials.
bool AreImplicitLiquids(const mpm::MpmDef& def) {
  const auto is_liquid = [](const mpm::MaterialDef& material) {
    return mpm::PhaseOf(material.model) == mpm::Phase::kLiquid;
  };
  const auto [lightest, heaviest] =
      std::ranges::minmax_element(def.materials, {}, &mpm::MaterialDef::density);
  const Vec3 spacings = (def.box.max - def.box.min) / def.Spacing();
  return std::ranges::all_of(def.materials, is_liquid) && def.materials.size() <= kMaxLiquids &&
         heaviest->density <= kMaxLiquidDensityRatio * lightest->density &&
         std::max({spacings.x, spacings.y, spacings.z}) <= kMaxTankSpacings;
}

SolverPlan Plan(mpm::MpmDef def, const TankFields& fields, std::optional<v1::Problem> too_large, double dt,
                SceneCheck& check) {
  SolverPlan plan{.kind = MatterKind::kMpm, .size_path = kSizePath, .too_large = std::move(too_large)};
  const mpm::Estimate estimate = mpm::EstimateMpm(def);
  double total = 0, emitted = 0;
  for (size_t i = 0; i < def.materials.size(); ++i) {
    mpm::MaterialDef& material = def.materials[i];
    const double filled = PlanGroup(material.name, fields.PathOf(i) + ".fill", estimate.particles[i],
                                    def.Spacing(), plan, check);
    emitted += PlanEmittersAndSinks(fields.PathOf(i), filled, def.Spacing(), def.box, material.emission, plan,
                                    check);
    total += filled;
  }
  total += emitted;
  const double bytes = estimate.bytes + emitted * estimate.bytes_each;
  plan.frame_bytes = kFramesHeld * kFrameBytesPerParticle * total;
  plan.bytes = bytes + plan.frame_bytes;
  plan.metered_bytes = total * estimate.metered_bytes_each;
  LimitParticles(total, estimate.exact && emitted == 0, mpm::kMaxParticles, "cell_size", def.cell_size, plan);
  if (!plan.too_large) {
    // Where the stiffness sets them, implicit steps may take their place.
    const double substeps = std::ceil(dt / estimate.substep);
    const double gain = estimate.is_for_stiffness && substeps > 1e4 ? mpm::kMostImplicitGain : 1;
    CountSubsteps(
        dt, gain * estimate.substep,
        absl::StrFormat("mpm needs substeps of %.3g s for %s", gain * estimate.substep, estimate.cause),
        "use a larger cell_size", check);
    for (v1::GroupEstimate& group : plan.groups) {
      group.set_substeps(static_cast<int64_t>(std::clamp(substeps, 1.0, 1e18)));
      if (substeps > 1) group.set_substep_cause(estimate.cause);
    }
  }
  const auto shared = std::make_shared<const mpm::MpmDef>(def);
  plan.definition = shared;
  plan.make = [shared, bytes](Executor& executor) { return mpm::MakeMpmSolver(*shared, bytes, executor); };
  return plan;
}

// The definition with only the materials at these places.
mpm::MpmDef PartOf(mpm::MpmDef def, const std::vector<int>& places) {
  const std::vector<mpm::MaterialDef> all = std::exchange(def.materials, {});
  for (const int place : places) def.materials.push_back(all[place]);
  return def;
}

// Returns the places of the materials that the particle-grid liquid takes. That is all if all are liquids.
// Water beside sand needs a velocity of its own, to seep through it. A scene has at most one such liquid.
std::vector<int> PlacesOfImplicit(const v1::Scene& scene, const mpm::MpmDef& def) {
  if (scene.mpm().resolves_sound() || !scene.liquids().empty()) return {};
  const auto& materials = scene.mpm().materials();
  const bool has_sand = std::ranges::any_of(materials, &v1::MpmMaterial::has_sand);
  std::vector<int> places;
  for (int i = 0; i < materials.size(); ++i) {
    if (!has_sand || materials[i].has_water()) places.push_back(i);
  }
  return !places.empty() && AreImplicitLiquids(PartOf(def, places)) ? places : std::vector<int>();
}

}  // namespace

std::vector<SolverPlan> LoadMpm(const v1::Scene& scene, const Setting& setting, SceneCheck& check) {
  const v1::Mpm& in = scene.mpm();
  if (!scene.has_mpm() || !CheckGroupCounts("mpm.materials", in.materials(), mpm::kMaxMaterials, check))
    return {};
  if (!scene.has_domain())
    check.Error("domain", "is required, because mpm needs a box: give its min and max");
  if (in.materials().empty()) check.Error("mpm.materials", "is required: give at least one material");
  check.Number("dt", setting.dt, kParticleSteps);

  mpm::MpmDef def{.gravity = setting.gravity,
                  .cell_size = check.RequiredNumber(kSizePath, in.cell_size(), kSpacings)};
  if (in.has_particles_per_cell()) {
    def.particles_per_cell =
        static_cast<int>(check.Number("mpm.particles_per_cell", static_cast<double>(in.particles_per_cell()),
                                      {1, mpm::kMaxParticlesPerCell}));
  }
  for (int i = 0; i < in.materials_size(); ++i)
    def.materials.push_back(LoadMaterial(i, in.materials(i), setting, check));
  if (check.error_count() > 0 || !setting.domain) return {};
  for (const Wall& wall : setting.Walls()) {
    Vec3& corner = wall.side > 0 ? def.box.min : def.box.max;
    corner[wall.axis] = wall.position;
    def.friction[2 * wall.axis + (wall.side > 0 ? 0 : 1)] = wall.friction;
  }
  def.bodies = CopyOf(setting.bodies);
  const std::optional<v1::Problem> too_large = CheckResolution(def, check);
  if (check.error_count() > 0) return {};

  const std::vector<int> implicit = PlacesOfImplicit(scene, def);
  std::vector<int> others;
  for (int i = 0; i < in.materials_size(); ++i) {
    if (!std::ranges::binary_search(implicit, i)) others.push_back(i);
  }
  if (def.particles_per_cell < 3 &&
      std::ranges::any_of(others, [&](int i) { return in.materials(i).has_water(); }))
    check.Warn("mpm.particles_per_cell", "with fewer than 3, water that splashes loses some of its volume");
  std::vector<SolverPlan> plans;
  for (const bool is_implicit : {true, false}) {
    TankFields fields = {"mpm.materials", kSizePath, "cell_size", def.cell_size / def.Spacing(),
                         "the material"};
    fields.places = is_implicit ? implicit : others;
    if (fields.places.empty()) continue;
    const mpm::MpmDef part = PartOf(def, fields.places);
    TankDef tank = AsTank(part, setting);
    if (!is_implicit) fields.spacings_per_cell = fields.size_per_spacing;
    for (const mpm::MaterialDef& material : part.materials)
      fields.is_solid.push_back(mpm::PhaseOf(material.model) == mpm::Phase::kSolid);
    if (is_implicit) tank.occupied = OccupiedRegions(scene, setting, implicit);
    plans.push_back(is_implicit ? PlanTank(tank, fields, too_large, setting.dt, check)
                                : Plan(part, fields, too_large, setting.dt, check));
    if (!plans.back().too_large) WarnOfCoarseFeatures(tank, setting.catalog.get(), fields, check);
  }
  return plans;
}

}  // namespace orrery
