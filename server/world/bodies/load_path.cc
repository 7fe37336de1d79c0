#include "absl/strings/str_cat.h"
#include "server/physics/ode/formula/program.h"
#include "server/world/bodies/catalog.h"
#include "server/world/load/formula_reader.h"

namespace orrery {

rigid::Path LoadPath(const std::string& path, const v1::Body& body, SceneCheck& check) {
  const size_t errors = check.error_count();
  const v1::Path& in = body.path();
  const std::string at = path + ".path";
  if (body.fixed()) check.Error(at, "is not allowed beside fixed");
  if (!body.velocity().empty() || !body.angular_velocity().empty())
    check.Error(at, "is not allowed beside velocity or angular_velocity");
  if (!in.position().empty() && in.position_size() != 3)
    check.Error(at + ".position", absl::StrCat("must have 3 formulas, [x, y, z], not ", in.position_size()));
  if (!in.position().empty() && !body.position().empty())
    check.Warn(path + ".position", "is left out: the path gives it");
  const Vec3 axis = in.degrees().empty() ? Vec3() : LoadDirection(at + ".axis", in.axis(), check);
  if (check.error_count() > errors) return nullptr;

  const Vec3 given = in.position().empty() || body.position_size() != 3
                         ? Vec3()
                         : Vec3{body.position(0), body.position(1), body.position(2)};
  std::shared_ptr<const ode::Program> program;
  try {
    ode::Graph graph;
    const ode::Scope scope{&graph, {{"t", graph.Input(ode::Bank::kTime, 0)}}};
    FormulaReader reader(check);
    ode::Exprs formulas(3, graph.Constant(0));
    for (int i = 0; i < in.position_size(); ++i)
      formulas[i] = reader.Formula(Indexed(at + ".position", i), in.position(i), scope);
    formulas.push_back(reader.Formula(at + ".degrees", in.degrees(), scope, 0));
    program = std::make_shared<const ode::Program>(formulas);
  } catch (const ode::TooComplex&) {
    check.Error(at, "is too complex");
    return nullptr;
  }

  rigid::Path change = [program, given, axis](double time) {
    std::array<double, 4> values = {};
    ode::Machine(*program, nullptr, 1).Run(&time, nullptr, values.data());
    return Pose{Vec3{values[0], values[1], values[2]} - given,
                Quat::Turn(values[3] * std::numbers::pi / 180 * axis)};
  };
  if (const Pose first = change(0);
      !(Norm(first.position) <= kPlaces.high && std::isfinite(first.rotation.w)))
    check.Error(at, "must be finite, and within 1e9 m, at t = 0");
  return change;
}

}  // namespace orrery
