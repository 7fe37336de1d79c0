// compare: runs a scene's equations and point masses with each method and step, against a tight reference.
#include <algorithm>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cli/cases.h"
#include "client/cli/compare/comparison.h"
#include "client/cli/compare/stability.h"
#include "common/array_view.h"
#include "common/problems.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

constexpr int64_t kSamples = 1000;

std::vector<std::string> StateNames(const v1::Equations& system) {
  std::vector<std::string> names;
  for (const v1::Variable& variable : system.variables()) names.push_back(variable.name());
  for (const v1::Coordinate& coordinate : system.coordinates())
    names.insert(names.end(), {coordinate.name(), coordinate.name() + "_dot"});
  return names;
}

// What is plotted, of the first group.
struct Watched {
  std::string first, second;  // arrays
  int64_t row = 0;
  size_t column = 0;
};

Watched WatchedIn(const v1::Scene& scene) {
  if (!scene.equations().empty()) {
    std::vector<std::string> names = StateNames(scene.equations(0));
    names.resize(std::max<size_t>(names.size(), 1));
    return {names[0], names[names.size() > 1 ? 1 : 0]};
  }
  const auto& points = scene.point_masses(0).points();
  int row = std::max(points.size() - 1, 0);
  while (row > 0 && points[row].fixed()) --row;
  const bool falls = scene.gravity_size() != 3 || scene.gravity(2) != 0;
  return {"position", "velocity", row, falls ? size_t{2} : 0};
}

// The parts of the scene that have an integrator, for `duration` in `steps` steps of this integrator.
v1::Scene SceneFor(const v1::Scene& original, const v1::Integrator& integrator, double duration,
                   int64_t steps) {
  v1::Scene scene = original;
  scene.clear_liquids();
  scene.set_dt(duration / static_cast<double>(steps));
  scene.set_steps(steps);
  for (v1::PointMasses& group : *scene.mutable_point_masses()) *group.mutable_integrator() = integrator;
  for (v1::Equations& system : *scene.mutable_equations()) *system.mutable_integrator() = integrator;
  return scene;
}

absl::Status ReadEnd(const Context& context, const v1::Scene& scene, const v1::Session& session,
                     Case& result) {
  v1::StepRequest request;
  request.set_session_id(session.id());
  const absl::StatusOr<v1::Frame> summary = context.client.Step(request, context.stop);
  if (!summary.ok()) return summary.status();
  result.seconds = summary->compute_seconds();
  result.evaluations = 0;
  for (int g = 0; g < session.layout().groups_size(); ++g) {
    const std::string& group = session.layout().groups(g).name();
    result.evaluations += summary->groups().at(group).diagnostics().at("evaluations");
    const std::vector<std::string> names = g < scene.equations_size()
                                               ? StateNames(scene.equations(g))
                                               : std::vector<std::string>{"position", "velocity"};
    request.clear_arrays();
    for (const std::string& name : names) request.add_arrays(absl::StrCat(group, ".", name));
    const absl::StatusOr<v1::Frame> frame = context.client.Step(request, context.stop);
    if (!frame.ok()) return frame.status();
    for (const std::string& name : names) {
      const ArrayView values = ArrayView::Of(*frame, group, name).value();
      for (size_t i = 0; i < values.size(); ++i) result.last_state.push_back(values[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status Measure(const Context& context, const v1::Scene& scene, const v1::Session& session,
                     bool is_impatient, Case& result) {
  const v1::GroupLayout& group = session.layout().groups(0);
  const bool has_energy = std::ranges::count(group.arrays(), "energy", &v1::ArrayLayout::name) > 0;
  v1::RunRequest request;
  request.set_session_id(session.id());
  request.set_every((scene.steps() + kSamples - 1) / kSamples);
  const Watched watched = WatchedIn(scene);
  const bool of_points = scene.equations().empty();
  request.set_stride(watched.row > 0 ? watched.row : group.arrays(0).shape(0));
  for (const std::string& name : {watched.first, watched.second})
    request.add_arrays(absl::StrCat(group.name(), ".", name));
  if (has_energy) request.add_arrays(group.name() + ".energy");

  result = {(of_points ? scene.point_masses(0).integrator() : scene.equations(0).integrator()).method(),
            scene.dt()};
  const auto sample = [&](const v1::Layout& /*layout*/, const v1::Frame& frame) {
    const auto value = [&](const std::string& name) {
      return ArrayView::Of(frame, group.name(), name).value()(watched.row > 0 ? 1 : 0, watched.column);
    };
    result.time.push_back(frame.time());
    result.first.push_back(value(watched.first));
    result.second.push_back(value(watched.second));
    if (has_energy) result.energy.push_back(value("energy"));
    const auto& diagnostics = frame.groups().at(group.name()).diagnostics();
    const double work =
        diagnostics.at("evaluations") / (of_points ? 1 : static_cast<double>(group.arrays(0).shape(0)));
    if (is_impatient && work > 1e6 + 2e4 * static_cast<double>(frame.step()))
      return absl::AbortedError("it seems stiff");
    if (of_points)
      result.energy.push_back(diagnostics.at("kinetic_energy") + diagnostics.at("potential_energy"));
    if (!result.energy.empty())
      result.energy_drift = std::fmax(result.energy_drift, std::abs(result.energy.back() - result.energy[0]));
    return absl::OkStatus();
  };
  absl::Status status = context.client.Run(request, sample, context.stop);
  return status.ok() ? ReadEnd(context, scene, session, result) : status;
}

// Errors in the scene still get the lines of the file that was given.
SceneFile FileOf(const Context& context, const v1::Scene& scene) {
  const SceneFile& given = context.scenes[0];
  return {.scene = scene, .source = given.source, .lines = given.lines, .origins = given.origins};
}

// A simulation that fails is a result too.
absl::StatusOr<Case> RunCase(const Context& context, Cases& cases, const v1::Scene& scene,
                             bool is_impatient = false) {
  Case result;
  const absl::Status status = cases.WithSession(FileOf(context, scene), [&](const v1::Session& session) {
    return Measure({context.options, context.scenes, context.client, cases.stop()}, scene, session,
                   is_impatient, result);
  });
  if (!status.ok() && !IsFailedSimulation(status)) return status;
  result.failure = std::string(status.message());
  return result;
}

absl::Status RunReference(const Context& context, Cases& cases, double duration, Comparison& comparison) {
  v1::Integrator tight;
  tight.set_rtol(1e-13);
  tight.set_atol(1e-13);
  for (const auto& [method, is_impatient] :
       {std::pair{"dop853", true}, {"radau5", false}, {"dop853", false}}) {
    tight.set_method(method);
    absl::StatusOr<Case> reference =
        RunCase(context, cases, SceneFor(context.scenes[0].scene, tight, duration, kSamples), is_impatient);
    // An explicit method takes no residual, and a system may be too large for an implicit one.
    if (absl::IsInvalidArgument(reference.status()) &&
        (is_impatient || !comparison.reference.failure.empty()))
      continue;
    if (!reference.ok()) return reference.status();
    comparison.reference = *std::move(reference);
    if (comparison.reference.failure.empty()) return absl::OkStatus();
  }
  return absl::AbortedError("there is no reference to compare with: " + comparison.reference.failure);
}

void Score(const Comparison& comparison, Case& result) {
  if (!result.failure.empty()) return;
  result.error = 0;
  for (size_t i = 0; i < result.last_state.size(); ++i) {
    result.error =
        std::max(result.error, std::abs(result.last_state[i] - comparison.reference.last_state.at(i)));
  }
  result.last_state = std::vector<double>();
}

void FindOrder(const Case& before, Case& result) {
  if (!result.failure.empty() || before.method != result.method) return;
  const double order = std::log(before.error / result.error) / std::log(before.dt / result.dt);
  if (std::isfinite(order)) result.order = order;
}

// With no tolerances given, a method's runs end once one has failed, or has cost far more than the fixed
// steps.
absl::Status RunAdaptive(const Context& context, Cases& cases, double duration, Comparison& comparison) {
  const Options& options = context.options;
  std::vector<double> tolerances = options.tolerances.empty()
                                       ? std::vector{1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8, 1e-10}
                                       : options.tolerances;
  std::ranges::sort(tolerances, std::greater());
  double budget = 0;
  for (const Case& fixed : comparison.cases) budget = std::fmax(budget, 3 * fixed.evaluations);
  std::vector<std::vector<Case>> runs(options.methods.size());
  const auto run = [&](int64_t index) {
    for (const double rtol : tolerances) {
      v1::Integrator integrator;
      integrator.set_method(options.methods[index]);
      integrator.set_rtol(rtol);
      integrator.set_atol(rtol / 100);
      absl::StatusOr<Case> result =
          RunCase(context, cases, SceneFor(context.scenes[0].scene, integrator, duration, 1));
      if (!result.ok()) return result.status();
      Case& own = runs[index].emplace_back(*std::move(result));
      own.rtol = rtol;
      Score(comparison, own);
      if (options.tolerances.empty() && !(own.evaluations < budget + 1e4)) break;
    }
    return absl::OkStatus();
  };
  if (absl::Status status = cases.ForEach(std::ssize(runs), run); !status.ok()) return status;
  for (const std::vector<Case>& own : runs)
    comparison.adaptive.insert(comparison.adaptive.end(), own.begin(), own.end());
  return absl::OkStatus();
}

absl::Status DrawRegions(const Context& context, Cases& cases, double duration,
                         const std::vector<double>& sizes, Comparison& comparison) {
  // Only an implicit method is given the Jacobian, and the default has one.
  const v1::Scene scene = SceneFor(context.scenes[0].scene, {}, duration, 20);
  const auto eigenvalues = Eigenvalues(context, cases, FileOf(context, scene));
  if (!eigenvalues.ok()) return eigenvalues.status();
  comparison.regions.resize(context.options.methods.size());
  return cases.ForEach(std::ssize(comparison.regions), [&](int64_t index) {
    absl::StatusOr<Plot> plot =
        StabilityPlot(context, cases, context.options.methods[index], *eigenvalues, sizes);
    if (!plot.ok()) return plot.status();
    comparison.regions[index] = *std::move(plot);
    return absl::OkStatus();
  });
}

// Before any time is spent.
absl::Status CheckRequest(const Context& context, const std::vector<std::string>& methods,
                          const std::vector<std::string>& paths) {
  if (absl::Status status = CheckSceneFiles(context, context.options.overrides); !status.ok()) return status;
  for (const v1::Equations& system : context.scenes[0].scene.equations()) {
    if (!std::ranges::all_of(system.variables(), &std::string::empty, &v1::Variable::noise))
      return absl::InvalidArgumentError(
          "noise: compare needs a system without it, since each step size would meet other random numbers");
  }
  for (const std::string& method : methods) {
    v1::Integrator integrator;
    integrator.set_method(method);
    const auto report =
        context.client.ValidateScene(SceneFor(context.scenes[0].scene, integrator, 1, 1), context.stop);
    if (!report.ok()) return report.status();
    for (const v1::Problem& problem : report->errors()) {
      if (problem.path().ends_with(".method"))
        return absl::InvalidArgumentError("--methods: " + problem.message());
    }
  }
  for (const std::string& path : paths) {
    if (!absl::EndsWithIgnoreCase(path, ".html") && !absl::EndsWithIgnoreCase(path, ".svg")) {
      return absl::InvalidArgumentError(
          absl::StrCat("--out: ", Quote(path, 200), " must end in .html or .svg"));
    }
    if (absl::Status status = File::Prepare(path); !status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Compare(const Context& context) {
  const Options& options = context.options;
  const SceneFile& file = context.scenes[0];
  if (file.scene.equations().empty() && file.scene.point_masses().empty())
    return absl::InvalidArgumentError(
        file.Describe("equations", "compare needs a system of equations, or point_masses"));
  if (!file.snapshot.empty())
    std::cerr << file.source << ": warning: each method starts from the beginning of the snapshot's scene\n";
  const double dt = file.scene.has_dt() ? file.scene.dt() : 1.0 / 60;
  const double duration =
      dt * static_cast<double>(options.steps.value_or(file.scene.has_steps() ? file.scene.steps() : 100));
  if (!(duration > 0))
    return absl::InvalidArgumentError(
        file.Describe("steps", "compare needs a positive dt and at least one step"));
  std::vector<double> sizes =
      options.step_sizes.empty() ? std::vector{dt, dt / 2, dt / 4} : options.step_sizes;
  std::ranges::sort(sizes, std::greater());
  if (absl::Status status = CheckRequest(context, options.methods, options.pages); !status.ok())
    return status;

  const Watched watched = WatchedIn(file.scene);
  const std::string which = file.scene.equations().empty()
                                ? absl::StrCat(watched.column == 2 ? " z" : " x", " of point ", watched.row)
                                : "";
  Comparison comparison{file.scene.name().empty() ? file.source : file.scene.name(), watched.first + which,
                        watched.second + which};
  Cases cases(context);
  if (absl::Status status = RunReference(context, cases, duration, comparison); !status.ok()) return status;
  comparison.cases.resize(options.methods.size() * sizes.size());
  const auto run = [&](int64_t index) {
    v1::Integrator integrator;
    integrator.set_method(options.methods[index / sizes.size()]);
    integrator.set_substeps(1);
    // All cases must end at the same time.
    const auto steps =
        static_cast<int64_t>(std::clamp(std::round(duration / sizes[index % sizes.size()]), 1.0, 1e15));
    absl::StatusOr<Case> result = RunCase(context, cases, SceneFor(file.scene, integrator, duration, steps));
    if (!result.ok()) return result.status();
    Score(comparison, comparison.cases[index] = *std::move(result));
    return absl::OkStatus();
  };
  if (absl::Status status = cases.ForEach(std::ssize(comparison.cases), run); !status.ok()) return status;
  for (size_t i = 1; i < comparison.cases.size(); ++i)
    FindOrder(comparison.cases[i - 1], comparison.cases[i]);
  if (absl::Status status = RunAdaptive(context, cases, duration, comparison); !status.ok()) return status;
  if (absl::Status status = DrawRegions(context, cases, duration, sizes, comparison); !status.ok())
    return status;
  for (const std::string& path : options.pages) {
    const bool is_svg = absl::EndsWithIgnoreCase(path, ".svg");
    if (absl::Status status =
            WriteFile(path, is_svg ? ComparisonSvg(comparison) : ComparisonPage(comparison));
        !status.ok())
      return status;
    std::cerr << "wrote " << Printable(path) << '\n';
  }
  return Print(context, ComparisonText(comparison) +
                            (options.tolerances.empty() ? "" : '\n' + AdaptiveText(comparison)));
}

}  // namespace orrery::cli
