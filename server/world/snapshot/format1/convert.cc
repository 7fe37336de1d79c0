#include "server/world/snapshot/format1/convert.h"

#include <cmath>

#include "server/physics/math/elementary.h"
#include "server/world/snapshot/format1/converters.h"
#include "server/world/snapshot/snapshot.h"

namespace orrery::format1 {

namespace {

template <typename Def>
void ForDefinitions(const ScenePlan& plan, const std::function<void(const Def&)>& visit) {
  for (const SolverPlan& solver : plan.solvers) {
    if (const auto* def = solver.Definition<Def>()) visit(*def);
  }
}

void WriteLeads(const Conversion& c, const std::string& name, const Motions& bodies, const Motions& own) {
  const auto write = [&](const char* suffix, const char* unit, const auto& value_of) {
    c.WriteRows(name + suffix, unit, bodies.size(), value_of);
  };
  write("_shift", "m", [&](size_t i) { return own[i].pose.position - bodies[i].pose.position; });
  write("_velocity", "m/s", [&](size_t i) { return own[i].velocity - bodies[i].velocity; });
  write("_angular_velocity", "rad/s", [&](size_t i) { return own[i].spin - bodies[i].spin; });
  write("_turn", "rad", [&](size_t i) { return TurnBetween(bodies[i].pose.rotation, own[i].pose.rotation); });
}

void ConvertCoupling(const Conversion& c, const ScenePlan& plan, const Motions& bodies) {
  c.out.EnterGroup("");
  // Point masses met no bodies, so they start to see those where they are.
  int groups = 0;
  ForDefinitions<ode::PointMassesDef>(plan, [&](const auto& /*def*/) {
    WriteLeads(c, "point_copies" + std::to_string(groups++), bodies, bodies);
  });
  if (c.in.NextName() != "memories") {
    if (groups > 0) WriteLeads(c, "exchanged", bodies, bodies);
    return;
  }
  // This list, that time and the slacks below steered the solvers' views of the bodies, and are no state of
  // the scene.
  c.ReadList<std::array<double, 4>>("memories");
  c.Read<double>("last_exchange");
  const Motions exchanged = c.ReadList<MotionRecord>("exchanged", bodies.size());
  WriteLeads(c, "exchanged", bodies, exchanged);
  for (int solver = 0; c.in.NextName() == "copies"; ++solver) {
    const std::string name = "copies" + std::to_string(solver);
    WriteLeads(c, name, exchanged, c.ReadList<MotionRecord>("copies", bodies.size()));
    c.ReadList<std::array<Vec3, 2>>("slacks", bodies.size());
  }
}

void ConvertWorld(const Conversion& c, const ScenePlan& plan) {
  c.out.EnterGroup("");
  c.Write("step", "", c.Read<int64_t>("step"));
  c.Write("layout_version", "", c.Read<int64_t>("layout_version"));
  std::optional<ShapeFrames> frames;
  ForDefinitions<rigid::RigidDef>(plan, [&](const auto& def) { frames = ConvertBodyRegistry(c, def); });
  ForDefinitions<ode::EquationsDef>(plan, std::bind_front(ConvertEquations, c));
  ForDefinitions<ode::PointMassesDef>(plan, std::bind_front(ConvertPointMasses, c));
  ConvertCoupling(c, plan, frames ? ConvertBodies(c, *frames) : Motions());
  ForDefinitions<TankDef>(plan, std::bind_front(ConvertLiquids, c));
  ForDefinitions<mpm::MpmDef>(plan, std::bind_front(ConvertMpm, c));
  ForDefinitions<grid::GridDef>(plan, std::bind_front(ConvertGridFluid, c));
  ForDefinitions<soft::SoftDef>(plan, std::bind_front(ConvertSoft, c));
  SnapshotFailure::Check(c.in.Finish());
}

}  // namespace

std::string Convert(snapshot::Reader& reader, const Model& model, const MemorySource& memory,
                    Executor& executor) {
  const YieldScope yielding(executor);

  // The old blocks are in terms of principal axes and of an order of points. A symmetric shape's depend on
  // the last bit of the scene's rotations, which that release took from the C library. So the scene is
  // planned again that way.
  const math::SinCosSubstitute as_released([](double x) { return std::sin(x); },
                                           [](double x) { return std::cos(x); });
  v1::Scene scene;
  snapshot::ParseYielding(model.scene(), scene, OnCoresOf(executor));
  const ScenePlan plan = PlanScene(
      scene,
      {.memory_bytes = INT64_MAX / 2, .substeps = model.plan().max_substeps, .planning_memory = memory},
      executor);
  SnapshotFailure::Check(plan.status);
  const auto meter = std::make_shared<MemoryMeter>(
      [&](int64_t bytes) { return memory ? memory(plan.model_bytes + bytes) : absl::OkStatus(); });
  const MeterScope metering(meter);

  std::string bytes;
  bytes.reserve(reader.size() + reader.size() / 4);
  const auto append = [&bytes](std::string_view part) {
    bytes += part;
    return absl::OkStatus();
  };
  snapshot::Writer writer(append, snapshot::Writer::Packing::kPlain, OnCoresOf(executor));
  SnapshotFailure::Check(writer.Start({}, ""));
  Saver saver(writer, executor);
  ConvertWorld({reader, saver}, plan);
  SnapshotFailure::Check(writer.Finish());
  return bytes;
}

}  // namespace orrery::format1
