#include "server/world/load/load_integrator.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "server/physics/solver/solver.h"

namespace orrery {
namespace {

// The default for steps with noise. A random path cannot be followed as closely as a smooth one.
constexpr double kNoisyTolerance = 1e-4;

// Why a method cannot integrate a system, or null.
const char* Objection(const ode::MethodInfo& method, const SystemKind& kind) {
  if (method.equations_only && kind.is_of_points) return " is for equations only. For point masses";
  if (method.takes_noise != kind.has_noise)
    return kind.has_noise ? " takes no noise. For a system that has some"
                          : " needs a variable with noise. For this system";
  if (method.second_order_only && !kind.is_second_order)
    return " needs a second-order system, with coordinates. For variables";
  if (!method.takes_residuals && kind.has_residuals) return " takes no residual. For a system that has one";
  return nullptr;
}

std::string MethodsFor(const SystemKind& kind) {
  std::vector<std::string> names;
  for (const ode::MethodInfo* method : ode::AllMethods()) {
    if (Objection(*method, kind) == nullptr) names.emplace_back(method->name);
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

std::vector<std::string> IntegratorNames() {
  std::vector<std::string> names;
  for (const ode::MethodInfo* method : ode::AllMethods()) names.emplace_back(method->name);
  return names;
}

ode::IntegratorDef LoadIntegrator(const std::string& path, const v1::Integrator& integrator,
                                  const SystemKind& kind, SceneCheck& check) {
  const std::string& name = integrator.method();
  const bool has_tolerance = integrator.has_rtol() || integrator.has_atol();
  const ode::MethodInfo* const implicit =
      kind.is_large && (has_tolerance || !integrator.has_substeps()) ? &ode::kBdf : &ode::kRadau5;
  ode::IntegratorDef def{.method = kind.has_noise       ? &ode::kSriw1
                                   : kind.has_residuals ? implicit
                                                        : &ode::kDopri5};
  const auto found = std::ranges::find(ode::AllMethods(), name, &ode::MethodInfo::name);
  if (found == ode::AllMethods().end()) {
    if (!name.empty())
      check.Error(path + ".method",
                  absl::StrCat("no method is called ", Quote(name), ".", DidYouMean(name, IntegratorNames()),
                               " Choose from: ", MethodsFor(kind)));
  } else if (const char* const objection = Objection(**found, kind)) {
    check.Error(path + ".method", absl::StrCat(name, objection, ", choose from: ", MethodsFor(kind)));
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
  if (kind.has_noise) tolerance.relative = kNoisyTolerance;
  if (integrator.has_rtol()) tolerance.relative = check.Number(path + ".rtol", integrator.rtol(), {0, 1});
  if (integrator.has_atol()) tolerance.absolute = check.Number(path + ".atol", integrator.atol(), {0, 1e30});
  // Below these, rounding alone would fail every step.
  tolerance = {std::max(tolerance.relative, 1e-15), std::max(tolerance.absolute, 1e-100)};
  const bool adapts = has_tolerance || (!integrator.has_substeps() && def.method->estimate_order > 0);
  def.tolerance = adapts ? std::optional(tolerance) : std::nullopt;
  if (adapts && name.empty() && def.method == &ode::kDopri5) def.when_stiff = implicit;
  // Whether the two halves of a step agree with the whole says nothing if each draws its own numbers.
  if (adapts && def.method == &ode::kEulerMaruyama)
    check.Error(path, "euler_maruyama takes fixed steps only. Give substeps, or use sriw1");
  return def;
}

}  // namespace orrery
