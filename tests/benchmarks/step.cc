// Steps a scene in this process, with no server, and prints what that took as JSON.
#include <CLI/CLI.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/scene_file/scene_file.h"
#include "server/physics/math/simd_target.h"
#include "server/world/world.h"
#include "tests/benchmarks/bench.h"
#include "tests/benchmarks/loop_probe.h"

namespace orrery::bench {
namespace {

struct Options {
  std::string scene, simd = "auto";
  int threads = 1;
  bool probe = false, frames = false;
};

void TakeSteps(World& world, int64_t steps, bool frames, Executor& executor) {
  const Selection selection = Select(*world.layout(), {}, 1, Unnamed::kDefaults).value();
  while (world.step() < steps) {
    if (const absl::Status status = world.Step(executor); !status.ok())
      throw std::runtime_error(status.ToString());
    if (frames) world.Read(selection, executor);
  }
}

// Equations do not count theirs.
double Substeps(const v1::Frame& frame) {
  auto most = static_cast<double>(frame.step());
  for (const auto& [name, group] : frame.groups()) {
    if (group.diagnostics().contains("substeps")) most = std::max(most, group.diagnostics().at("substeps"));
  }
  return most;
}

void Run(const Options& options) {
  const ScenePlan plan = PlanScene(ReadSceneFile(options.scene).value().scene, {int64_t{1} << 40U});
  for (const absl::Status& status : {plan.status, PinSimdTarget(options.simd)}) {
    if (!status.ok()) throw std::runtime_error(status.ToString());
  }
  LoopProbe probe;
  FixedCores cores(options.threads);
  Executor executor(options.probe ? static_cast<CoreSource&>(probe) : cores);
  World world(plan, executor);

  probe.Take();
  const double seconds = Seconds([&] { TakeSteps(world, plan.steps, options.frames, executor); });
  const LoopProbe::Totals totals = probe.Take();

  const v1::Frame& last = world.Summary(executor);
  absl::PrintF(R"({"simd": "%s", "hash": "%s", "substeps": %.0f, "seconds": %g)", CurrentSimdTarget(),
               last.hash(), Substeps(last), options.probe ? totals.seconds : seconds);
  if (options.probe) {
    absl::PrintF(R"(, "serial": %g, "barriers": %d, "teams": [%s], "ideal": [%s])", totals.serial,
                 totals.barriers, absl::StrJoin(LoopProbe::kTeams, ", "), absl::StrJoin(totals.ideal, ", "));
  }
  absl::PrintF("}\n");
}

}  // namespace
}  // namespace orrery::bench

int main(int argc, char** argv) {
  orrery::bench::Options options;
  CLI::App app("Steps a scene with no server, and prints what that took");
  app.add_option("scene", options.scene, "A file, or - for standard input")->required();
  app.add_option("--threads", options.threads)->check(CLI::PositiveNumber);
  app.add_option("--simd", options.simd);
  app.add_flag("--probe", options.probe, "Time the parallel loops and what lies between them, on one thread");
  app.add_flag("--frames", options.frames, "Make a frame of each step");
  CLI11_PARSE(app, argc, argv);
  orrery::bench::Run(options);
}
