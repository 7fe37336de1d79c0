#include "server/world/load/load_probes.h"

#include "absl/strings/str_cat.h"
#include "common/text/quote.h"
#include "server/physics/grid/grid_def.h"
#include "server/physics/liquid/liquid_def.h"
#include "server/physics/mpm/mpm_def.h"
#include "server/physics/probes/probes.h"
#include "server/world/bodies/catalog.h"

namespace orrery {
namespace {

using probes::ProbeDef;

Vec3 LoadProbePosition(const std::string& path, const SceneCheck::Numbers& numbers, const Setting& setting,
                       SceneCheck& check) {
  const size_t errors = check.error_count();
  const Vec3 position = check.Vector(path, numbers, kCoordinates);
  if (check.error_count() == errors && setting.domain && !Contains(*setting.domain, position))
    check.Error(path, "lies outside the domain");
  return position;
}

Vec3 LoadGaugePosition(const std::string& path, SceneCheck::Numbers numbers, const Setting& setting,
                       SceneCheck& check) {
  if (numbers.size() == 3) check.Number(Indexed(path, 2), numbers[2], kCoordinates);
  if (numbers.size() == 2 || numbers.size() == 3) {
    numbers.Resize(3, 0);
    numbers[2] = setting.domain ? setting.domain->min.z : 0;
  }
  return LoadProbePosition(path, numbers, setting, check);
}

// The rectangle's sides lie as an emitter's do.
void LoadFlowProbe(const std::string& path, const v1::Probe::Flow& in, const Setting& setting, ProbeDef& def,
                   SceneCheck& check) {
  def.kind = ProbeDef::Kind::kFlow;
  def.position = LoadProbePosition(path + ".position", in.position(), setting, check);
  def.normal = LoadDirection(path + ".direction", in.direction(), check);
  const Vec3 level = Cross({0, 0, 1}, def.normal);
  def.sides[0] = Square(level) > 1e-12 ? Unit(level) : Vec3{1, 0, 0};
  def.sides[1] = Cross(def.normal, def.sides[0]);
  if (in.size_size() != 2)
    return check.Error(path + ".size", absl::StrCat("must have 2 numbers, not ", in.size_size()));
  for (int side = 0; side < 2; ++side)
    def.half[side] = check.Number(Indexed(path + ".size", side), in.size(side), kLengths) / 2;
}

ProbeDef LoadProbe(const std::string& path, const v1::Probe& in, const Setting& setting, SceneCheck& check) {
  ProbeDef def{.name = in.name()};
  if (def.name.empty()) check.Error(path + ".name", "is required");
  check.Label(path + ".name", def.name);
  if (!IsPrintable(def.name)) check.Error(path + ".name", Quote(def.name) + " has a control character");
  if (in.has_surface_height()) {
    def.kind = ProbeDef::Kind::kSurfaceHeight;
    def.position =
        LoadGaugePosition(path + ".surface_height.position", in.surface_height().position(), setting, check);
  } else if (in.has_pressure()) {
    def.position = LoadProbePosition(path + ".pressure.position", in.pressure().position(), setting, check);
  } else if (in.has_velocity()) {
    def.kind = ProbeDef::Kind::kVelocity;
    def.position = LoadProbePosition(path + ".velocity.position", in.velocity().position(), setting, check);
  } else if (in.has_flow()) {
    LoadFlowProbe(path + ".flow", in.flow(), setting, def, check);
  } else {
    check.Error(path, "needs something to measure: surface_height, pressure, velocity or flow");
  }
  return def;
}

// Lists the solvers that the probes read, and returns the most bytes that reading one takes.
double FindProbedFluids(const std::vector<SolverPlan>& solvers, std::vector<probes::FluidDef>& fluids) {
  double bytes = 0;
  for (size_t i = 0; i < solvers.size(); ++i) {
    const double particles = solvers[i].frame_bytes / (kFramesHeld * kFrameBytesPerParticle);
    if (const auto* tank = solvers[i].Definition<TankDef>()) {
      Aabb box = tank->domain;
      if (tank->method == TankDef::Method::kPositionBased)
        box.max = box.min + tank->spacing * LatticeOf(*tank).cells();
      fluids.push_back({i, box, tank->spacing});
      bytes = std::max(bytes, particles * (tank->is_of_materials ? probes::kBytesPerParticle
                                                                 : probes::kBytesPerLiquidParticle));
    } else if (const auto* materials = solvers[i].Definition<mpm::MpmDef>()) {
      fluids.push_back({i, materials->box, materials->Spacing()});
      bytes = std::max(bytes, particles * probes::kBytesPerParticle);
    } else if (const auto* grid = solvers[i].Definition<grid::GridDef>(); grid != nullptr && fluids.empty()) {
      fluids.push_back({i, grid->box});
    }
  }
  return bytes;
}

}  // namespace

double LoadProbes(const v1::Scene& scene, ScenePlan& plan, SceneCheck& check) {
  if (scene.probes().empty()) return 0;
  if (scene.probes_size() > probes::kMaxProbes) {
    check.Error("probes", absl::StrCat("must have at most ", probes::kMaxProbes, " entries, not ",
                                       scene.probes_size()));
    return 0;
  }
  check.GroupName("probes", "probes");
  const bool has_particles = !scene.liquids().empty() || scene.has_mpm();
  if (!has_particles && !scene.has_grid_fluid())
    check.Error("probes", "have nothing to measure: the scene has no liquids, mpm or grid_fluid");
  if (has_particles && scene.has_grid_fluid())
    check.Warn("probes", "read the scene's particles, and not its grid fluid");

  const auto def = std::make_shared<probes::ProbesDef>();
  absl::flat_hash_map<std::string, std::string> paths;  // By the name of a diagnostic.
  for (int i = 0; i < scene.probes_size(); ++i) {
    const std::string path = Indexed("probes", i);
    const ProbeDef& probe = def->probes.emplace_back(LoadProbe(path, scene.probes(i), plan.setting, check));
    if (probe.kind == ProbeDef::Kind::kSurfaceHeight && !has_particles && scene.has_grid_fluid())
      check.Error(path + ".surface_height",
                  "needs liquids or mpm: the grid fluid fills the domain, and has no surface");
    for (const DiagnosticInfo& diagnostic : probes::DiagnosticsOf(probe)) {
      const auto [first, is_new] = paths.emplace(diagnostic.name, path);
      if (is_new || probe.name.empty()) continue;
      check.Error(path + ".name",
                  absl::StrCat(Quote(diagnostic.name), " is already taken by ", first->second));
      break;
    }
  }
  plan.probes = def;
  return FindProbedFluids(plan.solvers, def->fluids);
}

}  // namespace orrery
