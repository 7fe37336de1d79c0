// A scene, from YAML through the loader into a world.
#pragma once

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include <cmath>
#include <numbers>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "common/array_view.h"
#include "common/scene_file/scene_file.h"
#include "server/world/world.h"

namespace orrery::test {

inline constexpr double kG = 9.81, kPi = std::numbers::pi, kDegree = kPi / 180;

inline std::string Text(const Vec3& v) { return absl::StrFormat("[%.17g, %.17g, %.17g]", v.x, v.y, v.z); }

// The parts are joined into the fields of a scene in YAML.
template <typename... Parts>
ScenePlan PlanOfFields(const Parts&... parts) {
  return PlanScene(ParseSceneFile(absl::StrCat("{", parts..., "}"), "test.yaml").value().scene,
                   {int64_t{4} << 30});
}

// `system` is the fields of an entry of `equations`, and `integrator` those of its integrator.
inline ScenePlan PlanOf(const std::string& system, const std::string& integrator = "", double dt = 1) {
  const std::string text =
      absl::StrCat("equations: [{name: s, ", system, ", integrator: {", integrator, "}}]");
  v1::Scene scene = ParseSceneFile(text, "test.yaml").value().scene;
  scene.set_dt(dt);
  return PlanScene(scene, {int64_t{1} << 30});
}

inline std::string RefusalOf(const std::string& system, const std::string& integrator = "") {
  return std::string(PlanOf(system, integrator).status.message());
}

class Simulation {
 public:
  Simulation(const std::string& system, const std::string& integrator, double dt, int threads = 1)
      : Simulation(PlanOf(system, integrator, dt), threads) {}

  explicit Simulation(const ScenePlan& plan, int threads = 1) : cores_(threads) {
    if (!plan.status.ok()) throw std::runtime_error(plan.status.ToString());
    world_ = std::make_unique<World>(plan, executor_);
  }

  // Picks the group that is read from now on. At first that is group 0.
  Simulation& Group(int index) {
    group_ = index;
    return *this;
  }

  void SetMemorySource(MemorySource source) { world_->SetMemorySource(std::move(source)); }

  // The failure's message, or nothing.
  std::string Try(int steps) {
    for (int step = 0; step < steps; ++step) {
      if (const absl::Status status = world_->Step(executor_); !status.ok())
        return std::string(status.message());
    }
    return "";
  }

  Simulation& Step(int steps = 1) {
    if (const std::string failure = Try(steps); !failure.empty()) throw std::runtime_error(failure);
    return *this;
  }

  // Commands in protobuf's text format, with "|" between them. Returns the refusal, or nothing.
  std::string Command(const std::string& text) {
    google::protobuf::RepeatedPtrField<v1::Command> commands;
    for (const auto part : absl::StrSplit(text, '|')) {
      if (!google::protobuf::TextFormat::ParseFromString(std::string(part), commands.Add()))
        throw std::runtime_error(text);
    }
    return std::string(world_->Apply(commands, executor_).message());
  }

  std::vector<double> All(const std::string& name) {
    const std::vector<std::string> names = {name};
    const v1::Frame frame = world_->Read(
        Select(*world_->layout(), {names.begin(), names.end()}, 1, Unnamed::kNothing).value(), executor_);
    const ArrayView view = ArrayView::Of(frame, group(), name).value();
    std::vector<double> values(view.size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = view[i];
    return values;
  }

  double operator[](const std::string& name) { return All(name).at(0); }
  double Count(const std::string& name) {
    return world_->Summary(executor_).groups().at(group()).diagnostics().at(name);
  }
  std::string Hash() { return world_->Summary(executor_).hash(); }

  v1::RayHit Cast(const std::string& text) {
    World::Rays rays;
    if (!google::protobuf::TextFormat::ParseFromString(text, rays.Add()) || !world_->CheckRays(rays).ok())
      throw std::runtime_error(text);
    return world_->CastRays(rays, executor_)[0];
  }

  // Of an array with three columns.
  Vec3 Row(const std::string& array, size_t row = 0) {
    const std::vector<double> all = All(array);
    return {all.at(3 * row), all.at(3 * row + 1), all.at(3 * row + 2)};
  }
  std::vector<Vec3> Rows(const std::string& array) {
    const std::vector<double> all = All(array);
    std::vector<Vec3> rows(all.size() / 3);
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = {all[3 * i], all[3 * i + 1], all[3 * i + 2]};
    return rows;
  }

  double time() const { return world_->time(); }
  double Energy() { return Count("kinetic_energy") + Count("potential_energy"); }
  const v1::Layout& layout() const { return *world_->layout(); }

 private:
  const std::string& group() const { return layout().groups(group_).name(); }

  int group_ = 0;
  FixedCores cores_;
  Executor executor_{cores_};
  std::unique_ptr<World> world_;
};

inline Vec3 Total(Simulation& run, const std::string& name) {
  return {run.Count(name + "_x"), run.Count(name + "_y"), run.Count(name + "_z")};
}

inline double RmsSpeed(Simulation& run) {
  return std::sqrt(2 * run.Count("kinetic_energy") / run.Count("mass"));
}

// Prints a figure that the manual quotes, and passes it on.
inline double Measured(const std::string& name, double value) {
  absl::PrintF("measured: %s: %.4g\n", name, value);
  return value;
}

}  // namespace orrery::test
