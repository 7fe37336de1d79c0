#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "server/physics/grid/grid.h"
#include "server/physics/math/random.h"
#include "server/physics/ode/formula/program.h"
#include "server/world/load/formula_reader.h"
#include "server/world/load/load_region.h"
#include "server/world/load/particle_groups.h"

namespace orrery {
namespace {

constexpr const char* kPath = "grid_fluid";
constexpr const char* kCellsPath = "grid_fluid.cells";
constexpr int kMaxSources = 256, kMaxTracerGroups = 16;
constexpr double kMaxTracers = 1e8;
constexpr Range kTimes{0, 1e30, "s"};

// A cell has velocity, pressure, smoke and temperature. A tracer has position, velocity and id.
constexpr double kFrameBytesPerCell = 6 * 4, kFrameBytesPerTracer = 7 * 4;

std::string At(const std::string& field) { return absl::StrCat(kPath, ".", field); }

void Evaluate(const ode::Program& program, std::span<const Vec3> points, double time,
              std::span<double> values) {
  constexpr size_t kLanes = 4 * ode::kLaneBlock;
  ode::Machine machine(program, nullptr, kLanes);
  std::array<double, 3 * kLanes> places = {};
  std::array<double, kLanes> times = {}, results = {};
  times.fill(time);
  for (size_t first = 0; first < points.size(); first += kLanes) {
    const size_t count = std::min(kLanes, points.size() - first);
    for (size_t i = 0; i < 3 * count; ++i)
      places[i % 3 * kLanes + i / 3] = points[first + i / 3][static_cast<int>(i % 3)];
    machine.Run(times.data(), places.data(), results.data());
    std::copy_n(results.begin(), count, &values[first]);
  }
}

class GridLoader {
 public:
  GridLoader(const v1::Scene& scene, const Setting& setting, SceneCheck& check)
      : scene_(scene), in_(scene.grid_fluid()), setting_(setting), check_(check) {}

  grid::GridDef Load() {
    def_.name = in_.name().empty() ? "fluid" : in_.name();
    check_.GroupName(At("name"), def_.name);
    def_.box = setting_.domain.value_or(Aabb{{}, {1, 1, 1}});
    def_.gravity = setting_.gravity;
    def_.force_fields = FieldsOn(setting_.force_fields, def_.name);
    LoadCells();
    if (in_.has_density()) def_.density = check_.Number(At("density"), in_.density(), {1e-9, 1e9, "kg/m^3"});
    if (in_.has_viscosity())
      def_.viscosity = check_.Number(At("viscosity"), in_.viscosity(), {0, 1e9, "m^2/s"});
    if (in_.has_thermal_expansion())
      def_.thermal_expansion =
          check_.Number(At("thermal_expansion"), in_.thermal_expansion(), {-1e6, 1e6, "1/K"});
    def_.smoke_weight = check_.Number(At("smoke_weight"), in_.smoke_weight(), {-1e6, 1e6});
    def_.acceleration = check_.Vector(At("acceleration"), in_.acceleration(), {-1e9, 1e9, "m/s^2"}, Vec3());
    def_.confinement =
        check_.Number(At("vorticity_confinement"), in_.vorticity_confinement(), {0, 1e6, "1/s"});
    if (!in_.initial_velocity().empty())
      def_.initial_velocity = LoadVelocity(At("initial_velocity"), in_.initial_velocity(), false);
    if (!in_.initial_smoke().empty())
      def_.initial_smoke = LoadFormula(At("initial_smoke"), in_.initial_smoke(), false);
    if (!in_.initial_temperature().empty())
      def_.initial_temperature = LoadFormula(At("initial_temperature"), in_.initial_temperature(), false);
    LoadWalls();
    for (int i = 0; i < Bounded("sources", in_.sources_size(), kMaxSources); ++i)
      LoadSource(Indexed(At("sources"), i), in_.sources(i));
    for (int i = 0; i < Bounded("tracers", in_.tracers_size(), kMaxTracerGroups); ++i)
      LoadTracers(i, in_.tracers(i));
    return std::move(def_);
  }

 private:
  int Bounded(const char* field, int count, int most) {
    if (count > most)
      check_.Error(At(field), absl::StrCat("must have at most ", most, " entries, not ", count));
    return count > most ? 0 : count;
  }

  void LoadCells() {
    def_.cells = {2, 2, 2};
    if (in_.cells_size() != 3)
      return check_.Error(kCellsPath,
                          absl::StrCat("must have 3 whole numbers, [x, y, z], not ", in_.cells_size()));
    const size_t errors = check_.error_count();
    for (int axis = 0; axis < 3; ++axis) {
      def_.cells[axis] = static_cast<int>(check_.Number(
          Indexed(kCellsPath, axis), static_cast<double>(in_.cells(axis)), {1, grid::kMaxCellsAlong}));
    }
    if (check_.error_count() > errors || !setting_.domain) return;
    if (std::ranges::count(def_.cells, 1) > 1)
      return check_.Error(kCellsPath, "may be 1 along one axis, but not along two");
    double shortest = HUGE_VAL, longest = 0;
    for (int axis = 0; axis < 3; ++axis) {
      if (def_.cells[axis] == 1) continue;
      const double side = (def_.box.max[axis] - def_.box.min[axis]) / def_.cells[axis];
      shortest = std::min(shortest, side);
      longest = std::max(longest, side);
    }
    if (shortest < kSpacings.low || longest > kSpacings.high || longest > 1000 * shortest) {
      check_.Error(
          kCellsPath,
          absl::StrFormat("give cells with sides from %.3g to %.3g m. They must be from 1e-09 to 1e+06 m, "
                          "and within a factor of 1000",
                          shortest, longest));
    }
  }

  grid::Formula LoadFormula(const std::string& path, const std::string& text, bool has_time) {
    ode::Graph graph;
    ode::Scope scope{&graph};
    for (size_t axis = 0; axis < 3; ++axis)
      scope.names[std::string(1, "xyz"[axis])] = graph.Input(ode::Bank::kState, axis);
    scope.names["t"] = has_time ? graph.Input(ode::Bank::kTime, 0) : graph.Constant(0);
    try {
      const ode::Expr formula = FormulaReader(check_).Formula(path, text, scope);
      if (formula.Is(0)) return {path};
      const auto program = std::make_shared<const ode::Program>(ode::Exprs{formula});
      return {path,
              [program](auto points, double time, auto values) { Evaluate(*program, points, time, values); },
              program->Reads(ode::Bank::kTime)};
    } catch (const ode::TooComplex&) {
      check_.Error(path, "is too complex");
      return {path};
    }
  }

  std::array<grid::Formula, 3> LoadVelocity(const std::string& path,
                                            const google::protobuf::RepeatedPtrField<std::string>& texts,
                                            bool has_time) {
    std::array<grid::Formula, 3> velocity;
    if (texts.size() != 3)
      check_.Error(path, absl::StrCat("must have 3 formulas, [x, y, z], not ", texts.size()));
    for (int axis = 0; axis < 3 && texts.size() == 3; ++axis) {
      velocity[axis] = LoadFormula(Indexed(path, axis), texts[axis], has_time);
      if (velocity[axis].evaluate) WarnIfFlat(path, axis);
    }
    return velocity;
  }

  Vec3 LoadVelocity(const std::string& path, const SceneCheck::Numbers& numbers) {
    const Vec3 velocity = check_.Vector(path, numbers, kVelocities, Vec3());
    for (int axis = 0; axis < 3; ++axis) {
      if (velocity[axis] != 0) WarnIfFlat(path, axis);
    }
    return velocity;
  }

  void WarnIfFlat(const std::string& path, int axis) {
    if (def_.cells[axis] == 1)
      check_.Warn(Indexed(path, axis), "is left out: nothing moves along an axis with one cell");
  }

  static std::string WallPath(int wall) {
    return absl::StrFormat("%s.walls.%c_%s", kPath, "xyz"[wall / 2], wall % 2 == 0 ? "min" : "max");
  }

  grid::WallDef LoadWall(int wall, const v1::GridWall& in) {
    const std::string path = WallPath(wall);
    if (def_.cells[wall / 2] == 1) {
      if (in.has_no_slip() || in.has_inflow() || in.has_outflow())
        check_.Warn(path, "is left out: an axis with one cell has no walls");
      return {grid::WallKind::kFreeSlip};
    }
    if (in.has_free_slip()) return {grid::WallKind::kFreeSlip};
    if (in.has_periodic()) return {grid::WallKind::kPeriodic};
    if (in.has_outflow()) return {grid::WallKind::kOutflow};
    if (in.has_inflow())
      return {
          grid::WallKind::kInflow, {}, LoadVelocity(path + ".inflow.velocity", in.inflow().velocity(), true)};
    const Vec3 velocity = LoadVelocity(path + ".no_slip.velocity", in.no_slip().velocity());
    if (velocity[wall / 2] != 0) {
      check_.Error(
          Indexed(path + ".no_slip.velocity", wall / 2),
          "must be 0: a wall slides in its own plane. For fluid that passes through, make it an inflow");
    }
    return {grid::WallKind::kNoSlip, velocity};
  }

  void LoadWalls() {
    const v1::GridWalls& all = in_.walls();
    const std::array walls = {&all.x_min(), &all.x_max(), &all.y_min(),
                              &all.y_max(), &all.z_min(), &all.z_max()};
    for (int wall = 0; wall < 6; ++wall) {
      def_.walls[wall] = LoadWall(wall, *walls[wall]);
      if (walls[wall]->has_periodic() && !walls[wall ^ 1]->has_periodic())
        check_.Error(WallPath(wall), absl::StrCat("is periodic, so its partner ", WallPath(wall ^ 1),
                                                  " must be periodic too"));
    }
  }

  void LoadSource(const std::string& path, const v1::GridSource& in) {
    grid::SourceDef& source = def_.sources.emplace_back();
    source.region = LoadRegion(path, in, setting_, check_);
    if (in.has_smoke()) source.smoke = check_.Number(path + ".smoke", in.smoke(), {0, 1});
    if (in.has_temperature())
      source.temperature =
          check_.Number(path + ".temperature", in.temperature(), {-grid::kMaxValue, grid::kMaxValue, "K"});
    if (!in.velocity().empty()) source.velocity = LoadVelocity(path + ".velocity", in.velocity());
    if (!source.smoke && !source.temperature && !source.velocity)
      check_.Error(path, "does nothing: give it smoke, temperature or velocity");
    source.start = check_.Number(path + ".start", in.start(), kTimes);
    if (in.has_stop())
      source.stop = check_.Number(path + ".stop", in.stop(), {source.start, kTimes.high, "s"});
  }

  void LoadTracers(int index, const v1::Tracers& in) {
    const std::string path = Indexed(At("tracers"), index);
    grid::TracersDef& tracers = def_.tracers.emplace_back();
    tracers.name = in.name().empty() ? absl::StrCat("tracers", index) : in.name();
    check_.GroupName(path + ".name", tracers.name);
    tracers.count = static_cast<int64_t>(
        check_.RequiredNumber(path + ".count", static_cast<double>(in.count()), {1, kMaxTracers}));
    tracers.region =
        in.shape_case() == v1::Tracers::SHAPE_NOT_SET ? def_.box : LoadRegion(path, in, setting_, check_);
    tracers.seed = Mix(scene_.seed()) + index;
  }

  const v1::Scene& scene_;
  const v1::GridFluid& in_;
  const Setting& setting_;
  SceneCheck& check_;
  grid::GridDef def_;
};

SolverPlan Plan(const grid::GridDef& def, double dt, SceneCheck& check) {
  const grid::Estimate estimate = grid::EstimateGrid(def, dt);
  for (const auto& [path, message] : estimate.problems) check.Error(path, message);
  const double cells = 1.0 * def.cells[0] * def.cells[1] * def.cells[2];
  SolverPlan plan{.kind = MatterKind::kGridFluid,
                  .frame_bytes = kFramesHeld * kFrameBytesPerCell * cells,
                  .metered_bytes = estimate.metered_bytes,
                  .size_path = kCellsPath};
  v1::GroupEstimate fluid;
  fluid.set_name(def.name);
  fluid.set_count(static_cast<int64_t>(cells));
  const double substep = dt / estimate.substeps;
  fluid.set_substeps(CountSubsteps(
      dt, substep * (1 + 1e-12),
      absl::StrFormat("the grid fluid needs substeps of %.3g s for %s", substep, estimate.cause),
      "use fewer cells", check));
  if (estimate.substeps > 1) fluid.set_substep_cause(estimate.cause);
  plan.groups.push_back(fluid);
  double most_tracers = 0;
  for (const grid::TracersDef& tracers : def.tracers) {
    v1::GroupEstimate& group = plan.groups.emplace_back(fluid);
    group.set_name(tracers.name);
    group.set_count(tracers.count);
    plan.frame_bytes += kFramesHeld * kFrameBytesPerTracer * static_cast<double>(tracers.count);
    most_tracers = std::max(most_tracers, static_cast<double>(tracers.count));
  }
  plan.bytes = estimate.bytes + plan.frame_bytes;
  plan.advise = [=, bytes = plan.bytes](double allowed) {
    if (most_tracers > cells) return std::string("Use fewer tracers");
    return absl::StrFormat("It has %.3g cells, and about %.2g would fit", cells,
                           0.9 * cells * std::max(allowed, 0.0) / bytes);
  };
  if (cells > grid::kMaxCells) {
    plan.too_large.emplace().set_path(kCellsPath);
    plan.too_large->set_message(
        absl::StrFormat("are %.3g in all, and the limit is %.3g", cells, grid::kMaxCells));
  }
  const auto shared = std::make_shared<const grid::GridDef>(def);
  plan.definition = shared;
  plan.make = [shared](Executor& executor) { return grid::MakeGridSolver(*shared, executor); };
  return plan;
}

}  // namespace

std::vector<SolverPlan> LoadGridFluid(const v1::Scene& scene, const Setting& setting, SceneCheck& check) {
  if (!scene.has_grid_fluid()) return {};
  if (!scene.has_domain())
    check.Error("domain", "is required, because grid_fluid fills it: give its min and max");
  check.Number("dt", setting.dt, kParticleSteps);
  const grid::GridDef def = GridLoader(scene, setting, check).Load();
  if (check.error_count() > 0) return {};
  return {Plan(def, setting.dt, check)};
}

}  // namespace orrery
