#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/world/load/equations/system_loader.h"
#include "server/world/load/loader.h"

namespace orrery {
namespace {

constexpr int kMaxSystems = 64;
constexpr size_t kMaxEntries = 1000;  // The limit for each list or map of a system.
constexpr size_t kMaxSensitivities = 100;

// Checks which parts a system has, and how many of each.
bool CheckOutline(const v1::Equations& in, const std::string& path, SceneCheck& check) {
  const size_t errors = check.error_count();
  if (in.variables().empty() == in.coordinates().empty())
    check.Error(path,
                "needs either variables, for a first-order system, or coordinates, for one of second order");
  const auto limit = [&](const std::string& field, size_t size, size_t most = kMaxEntries) {
    if (size > most)
      check.Error(absl::StrCat(path, ".", field),
                  absl::StrCat("must have at most ", most, " entries, not ", size));
  };
  limit("variables", in.variables_size());
  limit("coordinates", in.coordinates_size());
  limit("parameters", in.parameters_size());
  limit("copy_parameters", in.copy_parameters_size());
  limit("definitions", in.definitions_size());
  limit("observe", in.observe_size());
  limit("events", in.events_size());
  limit("constraints", in.constraints_size());
  limit("friction", in.friction_size());
  limit("sensitivities", in.sensitivities_size(), kMaxSensitivities);
  for (int i = 0; i < std::min<int>(in.events_size(), kMaxEntries); ++i)
    limit(Indexed("events", i) + ".set", in.events(i).set_size());
  for (const auto& [field, given] : {std::pair{".mass_matrix", !in.mass_matrix().empty()},
                                     {".lagrangian", !in.lagrangian().empty()},
                                     {".constraints", !in.constraints().empty()},
                                     {".friction", !in.friction().empty()}}) {
    if (given && in.coordinates().empty())
      check.Error(path + field, "needs a second-order system, with coordinates");
  }
  return check.error_count() == errors;
}

// Each group draws its own numbers.
uint64_t SeedOfGroup(uint64_t seed, const std::string& name) {
  for (const char letter : name) seed = seed * 1'000'003 + static_cast<unsigned char>(letter);
  return seed;
}

SolverPlan Plan(const std::shared_ptr<const ode::EquationsDef>& def, const std::string& path, double dt) {
  const ode::EquationsCost cost = ode::EstimateEquations(*def);
  SolverPlan plan{.bytes = cost.bytes + kFramesHeld * cost.frame_bytes,
                  .frame_bytes = kFramesHeld * cost.frame_bytes,
                  .size_path = def->copies == 1 && def->model.has_arrays ? path : path + ".copies"};
  v1::GroupEstimate& group = plan.groups.emplace_back();
  group.set_name(def->name);
  group.set_count(static_cast<int64_t>(def->copies));
  group.set_substeps(def->integrator.substeps);
  plan.advise = [each = plan.bytes / static_cast<double>(def->copies),
                 has_arrays = def->model.has_arrays](double allowed) -> std::string {
    if (has_arrays && each > allowed) return "Give its arrays a smaller size";
    return absl::StrFormat("About %.2g copies would fit", std::floor(std::max(0.9 * allowed / each, 0.0)));
  };
  plan.definition = std::shared_ptr<const ode::EquationsDef>(def);
  plan.make = [def, dt](Executor& executor) { return ode::MakeEquationsSolver(def, dt, executor); };
  return plan;
}

}  // namespace

std::vector<SolverPlan> LoadEquations(const v1::Scene& scene, const Setting& setting, SceneCheck& check) {
  if (scene.equations_size() > kMaxSystems) {
    check.Error("equations",
                absl::StrCat("must have at most ", kMaxSystems, " entries, not ", scene.equations_size()));
    return {};
  }
  // All systems share one expression graph, so that its limits bound the whole scene.
  ode::Graph graph;
  std::vector<SolverPlan> plans;
  for (int i = 0; i < scene.equations_size(); ++i) {
    const v1::Equations& equations = scene.equations(i);
    const std::string path = Indexed("equations", i);
    const std::string name = equations.name().empty() ? absl::StrCat("equations", i) : equations.name();
    check.GroupName(path + ".name", name);
    if (!CheckOutline(equations, path, check)) continue;
    try {
      const auto def = std::make_shared<ode::EquationsDef>(
          ode::EquationsDef{.name = name, .seed = SeedOfGroup(scene.seed(), name)});
      if (SystemLoader(equations, path, graph, *def, check).Load(setting.dt))
        plans.push_back(Plan(def, path, setting.dt));
    } catch (const ode::TooComplex&) {
      check.Error(
          path,
          absl::StrCat("is too complex: with their derivatives, a scene's formulas may have ",
                       ode::Graph::kMaxNodes,
                       " operations, and take about a second to derive. An array with its sums may have ",
                       ode::Graph::kMaxElements, " terms"));
      break;
    }
  }
  return plans;
}

}  // namespace orrery
