#include "client/cli/compare/stability.h"

#include <Eigen/Eigenvalues>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/array_view.h"
#include "common/problems.h"

namespace orrery::cli {
namespace {

// The upper half of the plane is sampled, and mirrored. The window has the shape of a plot.
constexpr int kAcross = 200, kUp = 64;
constexpr double kAspect = 400.0 / 256;

// The logarithm of the growth in a step that still counts as none.
constexpr double kNoGrowth = 1e-9;

// Steps a scene of one system, and gives the array `growth`.
absl::StatusOr<std::vector<double>> Growths(const Context& context, Cases& cases, const v1::Scene& scene,
                                            int64_t steps) {
  std::vector<double> growths;
  const absl::Status status = cases.WithSession({.scene = scene}, [&](const v1::Session& session) {
    v1::StepRequest request;
    request.set_session_id(session.id());
    request.set_steps(steps);
    request.add_arrays("growth");
    const absl::StatusOr<v1::Frame> frame = context.client.Step(request, cases.stop());
    if (!frame.ok()) return frame.status();
    const ArrayView array = ArrayView::Of(*frame, "test", "growth").value();
    growths.resize(array.size());
    for (size_t i = 0; i < array.size(); ++i) growths[i] = array[i];
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  return growths;
}

v1::Scene TestScene(const std::string& method, int copies) {
  v1::Scene scene;
  scene.set_dt(1);
  v1::Equations& system = *scene.add_equations();
  system.set_name("test");
  system.set_copies(copies);
  system.mutable_integrator()->set_method(method);
  system.mutable_integrator()->set_substeps(1);
  return scene;
}

// z' = lambda z, with a copy for each lambda = a + b i.
v1::Scene DahlquistScene(const std::string& method, double reach) {
  v1::Scene scene = TestScene(method, kAcross * kUp);
  v1::Equations& system = *scene.mutable_equations(0);
  auto& parameters = *system.mutable_copy_parameters();
  parameters["a"] =
      absl::StrFormat("%.17g * ((2 * mod(i, %d) + 1) / %d - 1)", kAspect * reach, kAcross, kAcross);
  parameters["b"] = absl::StrFormat("%.17g * (floor(i / %d) + 0.5) / %d", reach, kAcross, kUp);
  for (const auto& [name, initial, rate] :
       {std::tuple{"x", "1", "a * x - b * y"}, {"y", "0", "b * x + a * y"}}) {
    v1::Variable& variable = *system.add_variables();
    variable.set_name(name);
    variable.set_initial(initial);
    variable.set_rate(rate);
  }
  (*system.mutable_observe())["growth"] = "log(hypot(x, y) + 1e-300)";
  return scene;
}

// The growth is taken over later steps, in which a multistep method has left its start behind.
absl::StatusOr<std::vector<Patch>> Region(const Context& context, Cases& cases, const std::string& method,
                                          double reach) {
  const v1::Scene scene = DahlquistScene(method, reach);
  const absl::StatusOr<std::vector<double>> early = Growths(context, cases, scene, 6),
                                            late = Growths(context, cases, scene, 12);
  if (!early.ok() || !late.ok()) return early.ok() ? late.status() : early.status();
  std::vector<Patch> patches;
  for (int row = 0; row < kUp; ++row) {
    const auto growth = [&](int column) {
      return (*late)[row * kAcross + column] - (*early)[row * kAcross + column] - kNoGrowth;
    };
    const auto edge_before = [&](int column) {
      const double place = column % kAcross == 0
                               ? column
                               : column + 0.5 - growth(column) / (growth(column) - growth(column - 1));
      return kAspect * reach * (2 * place / kAcross - 1);
    };
    for (int end = 0; end < kAcross; ++end) {
      const int first = end;
      while (end < kAcross && growth(end) <= 0) ++end;
      if (end == first) continue;
      const double low = reach * row / kUp, high = reach * (row + 1) / kUp;
      patches.push_back({edge_before(first), edge_before(end), low, high});
      patches.push_back({edge_before(first), edge_before(end), -high, -low});
    }
  }
  return patches;
}

// A method for coordinates has no region in the plane. On x'' = -w^2 x, one step is a matrix of determinant
// 1, which is stable if its trace is at most 2. The result is the stretches of the imaginary axis where it
// is.
absl::StatusOr<std::vector<Patch>> Stretches(const Context& context, Cases& cases, const std::string& method,
                                             double reach) {
  constexpr int kCount = 8 * kUp;
  v1::Scene scene = TestScene(method, kCount);
  v1::Equations& system = *scene.mutable_equations(0);
  (*system.mutable_copy_parameters())["w"] = absl::StrFormat("%.17g * (i + 0.5) / %d", reach, kCount);
  for (const auto& [name, initial, velocity] : {std::tuple{"x", "1", "0"}, {"y", "0", "1"}}) {
    v1::Coordinate& coordinate = *system.add_coordinates();
    coordinate.set_name(name);
    coordinate.set_initial(initial);
    coordinate.set_velocity(velocity);
    coordinate.set_force(absl::StrCat("-w^2 * ", name));
  }
  (*system.mutable_observe())["growth"] = "abs(x + y_dot) - 2";
  const absl::StatusOr<std::vector<double>> growths = Growths(context, cases, scene, 1);
  if (!growths.ok()) return growths.status();
  std::vector<Patch> patches;
  for (int i = 0; i < kCount; ++i) {
    if ((*growths)[i] > kNoGrowth) continue;
    for (const double side : {-reach, reach})
      patches.push_back({-0.03 * reach, 0.03 * reach, side * i / kCount, side * (i + 1) / kCount});
  }
  return patches;
}

}  // namespace

absl::StatusOr<std::vector<std::complex<double>>> Eigenvalues(const Context& context, Cases& cases,
                                                              const SceneFile& file) {
  std::vector<std::complex<double>> eigenvalues;
  const absl::Status status = cases.WithSession(file, [&](const v1::Session& session) {
    const v1::GroupLayout& group = session.layout().groups(0);
    const auto shown = std::ranges::find(group.arrays(), "jacobian", &v1::ArrayLayout::name);
    if (shown == group.arrays().end() || shown->shape_size() != 3) return absl::OkStatus();
    const int64_t size = shown->shape(1);
    v1::RunRequest request;
    request.set_session_id(session.id());
    request.set_every(std::max<int64_t>(file.scene.steps() / (size <= 100 ? 20 : 1), 1));
    request.set_stride(shown->shape(0));
    request.add_arrays(group.name() + ".jacobian");
    const auto take = [&](const v1::Layout& /*layout*/, const v1::Frame& frame) {
      const ArrayView array = ArrayView::Of(frame, group.name(), "jacobian").value();
      const Eigen::MatrixXd matrix = Eigen::MatrixXd::NullaryExpr(
          size, size, [&](Eigen::Index i, Eigen::Index j) { return array[i * size + j]; });
      if (!matrix.allFinite()) return absl::OkStatus();
      const Eigen::EigenSolver<Eigen::MatrixXd> solver(matrix, /*computeEigenvectors=*/false);
      if (solver.info() == Eigen::Success)
        eigenvalues.insert(eigenvalues.end(), solver.eigenvalues().begin(), solver.eigenvalues().end());
      return absl::OkStatus();
    };
    return context.client.Run(request, take, cases.stop());
  });
  if (!status.ok() && !IsFailedSimulation(status)) return status;
  return eigenvalues;
}

absl::StatusOr<Plot> StabilityPlot(const Context& context, Cases& cases, const std::string& method,
                                   const std::vector<std::complex<double>>& eigenvalues,
                                   const std::vector<double>& steps) {
  const auto report = context.client.ValidateScene(DahlquistScene(method, 1), cases.stop());
  if (!report.ok()) return report.status();
  const bool is_for_coordinates = !report->errors().empty();

  // The window grows to hold the eigenvalues, and the region's part around the origin, if that has an end.
  constexpr double kLeastReach = 3.5, kMostReach = 14;
  double farthest = 0, reach = kLeastReach;
  for (const std::complex<double> value : eigenvalues)
    farthest = std::max(farthest, steps[0] * std::abs(value));
  while (reach < std::min(farthest, kMostReach)) reach *= 2;
  absl::StatusOr<std::vector<Patch>> patches =
      (is_for_coordinates ? Stretches : Region)(context, cases, method, reach);
  if (!patches.ok()) return patches.status();
  const auto meets_rim = [&](const Patch& patch) {
    return patch.top >= reach || patch.left <= -kAspect * reach;
  };
  if (reach < kMostReach && !is_for_coordinates && std::ranges::any_of(*patches, meets_rim)) {
    reach *= 2;
    patches = Region(context, cases, method, reach);
    if (!patches.ok()) return patches.status();
  }

  Plot plot{.title = absl::StrCat(method, is_for_coordinates ? " is stable where shaded, without damping"
                                                             : " is stable where shaded"),
            .x_label = "Re hλ",
            .y_label = "Im hλ",
            .window = Patch{-kAspect * reach, kAspect * reach, -reach, reach},
            .patches = *std::move(patches)};
  if (farthest > reach)
    absl::StrAppendFormat(&plot.x_label, " (|hλ| reaches %.3g; the rim holds what lies beyond)", farthest);
  for (size_t i = 0; i < steps.size() && !eigenvalues.empty(); ++i) {
    Series& series =
        plot.series.emplace_back(Series{.name = absl::StrFormat("h = %.4g", steps[i]), .is_scatter = true});
    for (const std::complex<double> value : eigenvalues) {
      const std::complex<double> z = steps[i] * value;
      const double shrink =
          std::max({1.0, std::abs(z.real()) / (kAspect * reach), std::abs(z.imag()) / reach});
      series.x.push_back(z.real() / shrink);
      series.y.push_back(z.imag() / shrink);
    }
  }
  return plot;
}

}  // namespace orrery::cli
