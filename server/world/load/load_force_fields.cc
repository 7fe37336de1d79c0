#include "server/world/load/load_force_fields.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/text/quote.h"
#include "server/physics/ode/formula/program.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/catalog.h"
#include "server/world/load/formula_reader.h"

namespace orrery {
namespace {

constexpr int kMaxFields = 64, kMaxFieldGroups = 4096;
constexpr double kMaxAcceleration = 1e9;  // m/s^2

void AddField(const ode::Program& program, const std::string& path, std::span<const Vec3> points, double time,
              std::span<Vec3> sums) {
  constexpr size_t kMostLanes = 4 * ode::kLaneBlock;
  const size_t lanes = points.size() < 4 ? 1 : kMostLanes;
  ode::Machine machine(program, nullptr, lanes);
  std::array<double, 3 *kMostLanes> places = {}, values = {};
  std::array<double, kMostLanes> times = {};
  times.fill(time);
  for (size_t first = 0; first < points.size(); first += lanes) {
    const size_t count = std::min(lanes, points.size() - first);
    YieldPoint(count * (10 + program.code.size()));
    for (size_t i = 0; i < 3 * count; ++i)
      places[i % 3 * lanes + i / 3] = points[first + i / 3][static_cast<int>(i % 3)];
    machine.Run(times.data(), places.data(), values.data());
    for (size_t i = 0; i < count; ++i) {
      const Vec3 value = {values[i], values[lanes + i], values[2 * lanes + i]}, &at = points[first + i];
      if (std::isfinite(Square(at)) && !(Square(value) <= kMaxAcceleration * kMaxAcceleration))
        throw BadForceField(
            absl::StrFormat("%s: is not finite, or is above 1e9 m/s^2, at [%.6g, %.6g, %.6g] and t = %.9g s",
                            path, at.x, at.y, at.z, time));
      sums[first + i] += value;
    }
  }
}

std::shared_ptr<const ForceField> LoadForceField(const std::string& path, const v1::ForceField& in,
                                                 SceneCheck& check) {
  const size_t errors = check.error_count();
  const std::string at = path + ".acceleration";
  if (in.acceleration_size() != 3)
    check.Error(at, absl::StrCat("must have 3 formulas, [x, y, z], not ", in.acceleration_size()));
  if (in.groups_size() > kMaxFieldGroups)
    check.Error(path + ".groups", absl::StrCat("must have at most ", kMaxFieldGroups, " entries"));
  if (check.error_count() > errors) return nullptr;
  ode::Graph graph;
  ode::Scope scope{&graph, {{"t", graph.Input(ode::Bank::kTime, 0)}}};
  for (size_t axis = 0; axis < 3; ++axis)
    scope.names[std::string(1, "xyz"[axis])] = graph.Input(ode::Bank::kState, axis);
  try {
    ode::Exprs formulas;
    for (int axis = 0; axis < 3; ++axis)
      formulas.push_back(FormulaReader(check).Formula(Indexed(at, axis), in.acceleration(axis), scope));
    const auto program = std::make_shared<const ode::Program>(formulas);
    return std::make_shared<const ForceField>(ForceField{
        [program, at](auto points, double time, auto sums) { AddField(*program, at, points, time, sums); },
        program->Reads(ode::Bank::kTime),
        {in.groups().begin(), in.groups().end()}});
  } catch (const ode::TooComplex&) {
    check.Error(at, "is too complex");
  } catch (const NoRoom& error) {
    check.Error(at, error.what());
  }
  return nullptr;
}

}  // namespace

ForceFields LoadForceFields(const v1::Scene& scene, SceneCheck& check) {
  if (scene.force_fields_size() > kMaxFields) {
    check.Error("force_fields",
                absl::StrCat("must have at most ", kMaxFields, " entries, not ", scene.force_fields_size()));
    return {};
  }
  ForceFields fields;
  for (int i = 0; i < scene.force_fields_size(); ++i) {
    if (auto field = LoadForceField(Indexed("force_fields", i), scene.force_fields(i), check))
      fields.push_back(std::move(field));
  }
  return fields;
}

void CheckFieldGroups(const v1::Scene& scene, const v1::ValidateSceneResponse& report, SceneCheck& check) {
  if (scene.force_fields().empty()) return;
  // The systems of equations come first.
  absl::flat_hash_map<std::string, uint32_t> places;
  for (const v1::GroupEstimate& group : report.groups()) places.emplace(group.name(), places.size());
  const auto equations = static_cast<uint32_t>(scene.equations_size());
  if (places.size() == equations)
    check.Warn("force_fields", "act on nothing: the scene has no matter and no bodies");
  for (int i = 0; i < scene.force_fields_size(); ++i) {
    const auto& names = scene.force_fields(i).groups();
    for (int j = 0; j < names.size() && check.error_count() < SceneCheck::kMaxProblems; ++j) {
      YieldPoint(300);
      const std::string path = Indexed(Indexed("force_fields", i) + ".groups", j);
      if (FindName(path, names[j], "group", places, check) < equations)
        check.Error(
            path,
            absl::StrCat(Quote(names[j]),
                         " is a system of equations, which has no place. Put the force in its formulas"));
    }
  }
}

}  // namespace orrery
