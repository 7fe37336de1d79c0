#include "server/world/load/load_integrator.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "server/physics/solver/solver.h"

namespace orrery {

std::vector<std::string> IntegratorNames(bool second_order) {
  std::vector<std::string> names;
  for (const ode::MethodInfo* method : ode::AllMethods()) {
    if (second_order || !method->second_order_only) names.emplace_back(method->name);
  }
  return names;
}

ode::IntegratorDef LoadIntegrator(const std::string& path, const v1::Integrator& integrator,
                                  bool second_order, SceneCheck& check) {
  ode::IntegratorDef def;
  const std::string& name = integrator.method();
  const auto found = std::ranges::find(ode::AllMethods(), name, &ode::MethodInfo::name);
  const std::string choices = absl::StrJoin(IntegratorNames(second_order), ", ");
  if (found == ode::AllMethods().end()) {
    if (!name.empty())
      check.Error(path + ".method",
                  absl::StrCat("no method is called ", Quote(name), ".", DidYouMean(name, IntegratorNames()),
                               " Choose from: ", choices));
  } else if ((*found)->second_order_only && !second_order) {
    check.Error(
        path + ".method",
        absl::StrCat(
            name, " needs a second-order system, with coordinates. For variables, choose from: ", choices));
  } else {
    def.method = *found;
  }

  if (integrator.has_substeps()) {
    def.substeps = static_cast<int64_t>(
        check.Number(path + ".substeps", static_cast<double>(integrator.substeps()), {1, 1e9}));
    check.AllowsSubsteps(path + ".substeps", static_cast<double>(def.substeps),
                         absl::StrCat("is ", def.substeps), "Lower it, and dt with it");
  }
  ode::Tolerance tolerance;
  if (integrator.has_rtol()) tolerance.relative = check.Number(path + ".rtol", integrator.rtol(), {0, 1});
  if (integrator.has_atol()) tolerance.absolute = check.Number(path + ".atol", integrator.atol(), {0, 1e30});
  // Below these, rounding alone would fail every step.
  tolerance = {std::max(tolerance.relative, 1e-15), std::max(tolerance.absolute, 1e-100)};
  const bool fixed =
      !integrator.has_rtol() && !integrator.has_atol() && (!name.empty() || integrator.has_substeps());
  def.tolerance = fixed ? std::nullopt : std::optional(tolerance);
  return def;
}

}  // namespace orrery
