#include "server/world/load/load_velocity_field.h"

#include "absl/strings/str_cat.h"
#include "server/physics/math/index3.h"
#include "server/physics/ode/formula/program.h"
#include "server/physics/parallel/yield.h"
#include "server/world/load/formula_reader.h"

namespace orrery {
namespace {

std::shared_ptr<const ode::Program> CompileField(const std::string& path,
                                                 const google::protobuf::RepeatedPtrField<std::string>& texts,
                                                 SceneCheck& check) {
  ode::Graph graph;
  ode::Scope scope{&graph};
  for (size_t axis = 0; axis < 3; ++axis)
    scope.names[std::string(1, "xyz"[axis])] = graph.Input(ode::Bank::kState, axis);
  const size_t errors = check.error_count();
  try {
    ode::Exprs formulas;
    for (int axis = 0; axis < 3; ++axis)
      formulas.push_back(FormulaReader(check).Formula(Indexed(path, axis), texts[axis], scope));
    if (check.error_count() == errors) return std::make_shared<const ode::Program>(formulas);
  } catch (const ode::TooComplex&) {
    check.Error(path, "is too complex");
  }
  return nullptr;
}

// The samples are the centres of a grid of `side` cells along each axis of the box. It throws BadFillField.
double LargestFieldSpeed(const Fill& fill, const Aabb& box, int side) {
  double fastest = 0;
  for (int i = 0; i < side * side * side; ++i) {
    YieldPoint(200);
    const Index3 cell = {i % side, i / side % side, i / side / side};
    const Vec3 point =
        box.min + Times(box.max - box.min, {cell[0] + 0.5, cell[1] + 0.5, cell[2] + 0.5}) / side;
    if (Contains(fill.region, point)) fastest = std::max(fastest, Norm(fill.FieldAt(point)));
  }
  return fastest;
}

}  // namespace

void LoadVelocityField(const std::string& path, const google::protobuf::RepeatedPtrField<std::string>& texts,
                       const Setting& setting, Fill& fill, SceneCheck& check) {
  if (texts.size() != 3)
    return check.Error(path, absl::StrCat("must have 3 formulas, [x, y, z], not ", texts.size()));
  const std::shared_ptr<const ode::Program> program = CompileField(path, texts, check);
  if (!program) return;
  fill.field.path = path;
  fill.field.evaluate = [program](const Vec3& point) {
    const std::array<double, 3> place = {point.x, point.y, point.z};
    std::array<double, 3> velocity = {};
    ode::Machine(*program, nullptr, 1).Run(nullptr, place.data(), velocity.data());
    return Vec3{velocity[0], velocity[1], velocity[2]};
  };

  Aabb box = BoundsOf(fill.region);
  if (setting.domain) box = {Max(box.min, setting.domain->min), Min(box.max, setting.domain->max)};
  // Long formulas get fewer samples, which keeps the check quick.
  const int side = program->code.size() < 200 ? 16 : 6;
  try {
    fill.field.fastest = LargestFieldSpeed(fill, box, side);
  } catch (const BadFillField& error) {
    check.Error(error.path, error.what());
  }
}

}  // namespace orrery
