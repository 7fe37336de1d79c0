// 96,000 particles on a real server: against textbook_pbf, with and without frames, and at ten times the
// size. Usage: orrery-bench-liquid [textbook | streaming | size]
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <limits>
#include <numeric>
#include <set>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cpp/client.h"
#include "common/array_view.h"
#include "common/scene_file/scene_file.h"
#include "tests/benchmarks/bench.h"
#include "tests/support/test_server.h"

namespace orrery::bench {
namespace {

struct Result {
  double seconds = std::numeric_limits<double>::infinity();
  double particles = 0, substeps = 0, iterations = 0;
  double front = 0, mean_height = 0;  // m, at the end
  double bytes_each = 0;              // peak memory beyond an empty server's, frames included

  void KeepBest(const Result& other) { *this = other.seconds < seconds ? other : *this; }
  double NanosecondsEach() const { return 1e9 * seconds / (particles * iterations); }
};

v1::Scene DamBreak(std::vector<std::string> changes = {}) {
  changes.emplace_back("liquids[0].method=position_based");
  return ReadSceneFile(ORRERY_SOURCE_DIR "/examples/dam_break_large.json", changes).value().scene;
}

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

Result RunOurs(const v1::Scene& scene, double duration, int threads) {
  test::TestServer server({"--threads", std::to_string(threads)});
  const Client client(server.address());
  const auto peak_bytes = [&] {
    return 1024 * std::stod(ProcValue(absl::StrCat("/proc/", server.process().pid(), "/status"), "VmHWM"));
  };
  client.GetServerInfo().value();
  const double empty = peak_bytes();

  v1::RunRequest request;
  request.set_session_id(client.CreateSession(scene).value().session().id());
  request.set_steps(std::lround(duration / scene.dt()));
  v1::Frame last;
  Require(client.Run(request, [&](const v1::Layout& /*layout*/, v1::Frame frame) {
    last = std::move(frame);
    return absl::OkStatus();
  }));

  const auto& totals = last.groups().at("water").diagnostics();
  Result result{last.compute_seconds(), totals.at("count"), totals.at("substeps"), totals.at("iterations")};
  result.bytes_each = (peak_bytes() - empty) / result.particles;
  const ArrayView positions = ArrayView::Of(last, "water", "position").value();
  std::vector<double> along(positions.rows());
  for (size_t i = 0; i < along.size(); ++i) {
    along[i] = positions(i, 0);
    result.mean_height += positions(i, 2) / result.particles;
  }
  std::ranges::sort(along);
  result.front = along[static_cast<size_t>(0.999 * result.particles)] + scene.liquids(0).spacing() / 2;
  return result;
}

Result RunTextbook(const v1::Scene& scene, double duration, int threads) {
  std::vector<std::string> command = {test::ProgramPath("textbook_pbf"),
                                      absl::StrCat(scene.liquids(0).spacing())};
  for (const double length : scene.domain().max()) command.push_back(absl::StrCat(length));
  for (const double length : scene.liquids(0).fill(0).box().max()) command.push_back(absl::StrCat(length));
  command.push_back(absl::StrCat(duration));
  const std::string out =
      test::RunProcess(command, {.environment = {{"OMP_NUM_THREADS", std::to_string(threads)}}},
                       std::chrono::hours(1))
          .out;
  const std::string ending = out.substr(out.rfind('\n', out.rfind("\n#") - 1) + 1);
  Result r;
  if (std::sscanf(ending.c_str(),
                  "%*f,%lf,%*f,%lf,%*f # particles %lf substeps %lf iterations %lf seconds %lf", &r.front,
                  &r.mean_height, &r.particles, &r.substeps, &r.iterations, &r.seconds) != 6) {
    throw std::runtime_error("textbook_pbf printed: " + ending);
  }
  return r;
}

void Print(const std::string& name, const Result& r) {
  absl::PrintF("  %-26s %8.2f %9.0f %11.0f %8.3f %12.4f\n", name, r.seconds, r.substeps, r.iterations,
               r.front, r.mean_height);
}

void CompareWithTextbook(const std::string& name, const v1::Scene& scene, double duration, int cores) {
  std::map<int, Result> ours, textbook;
  for (int round = 0; round < kRounds; ++round) {
    for (const int threads : std::set{1, std::min(cores, 2), cores}) {
      textbook[threads].KeepBest(RunTextbook(scene, duration, threads));
      ours[threads].KeepBest(RunOurs(scene, duration, threads));
    }
  }
  absl::PrintF("  %-26s  seconds  substeps  iterations  front m  mean height m\n",
               absl::StrCat(name, ", ", duration, " s"));
  for (const auto& [threads, result] : textbook)
    Print(absl::StrCat("textbook_pbf, threads: ", threads), result);
  for (const auto& [threads, result] : ours) Print(absl::StrCat("orrery, threads: ", threads), result);
  for (const auto& [threads, result] : ours) {
    absl::PrintF("  threads: %d: %.2fx textbook_pbf, and %.2fx one thread\n", threads,
                 textbook[threads].seconds / result.seconds, ours[1].seconds / result.seconds);
  }
}

// The wall time of a client that takes every frame, and of one that takes none. Their sessions take some
// steps in turn, so that both meet the same noise, and each turn counts with its best round.
void CompareStreaming(int threads) {
  constexpr int kTurns = 5, kSteps = 20;
  const test::TestServer server({"--threads", std::to_string(threads)});
  const Client client(server.address());
  std::array<std::array<double, kTurns>, 2> best;
  for (auto& turns : best) turns.fill(std::numeric_limits<double>::infinity());
  size_t bytes = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::array<v1::RunRequest, 2> requests;
    for (v1::RunRequest& request : requests) {
      request.set_session_id(client.CreateSession(DamBreak()).value().session().id());
      request.set_steps(kSteps);
    }
    requests[0].set_every(kSteps);
    requests[0].add_arrays("none");
    const auto take = [&](const v1::Layout& /*layout*/, const v1::Frame& frame) {
      bytes = std::max(bytes, frame.ByteSizeLong());
      return absl::OkStatus();
    };
    for (int turn = 0; turn < kTurns; ++turn) {
      for (size_t i = 0; i < requests.size(); ++i)
        best[i][turn] = std::min(best[i][turn], Seconds([&] { Require(client.Run(requests[i], take)); }));
    }
  }
  const auto total = [](const auto& turns) { return std::accumulate(turns.begin(), turns.end(), 0.0); };
  absl::PrintF("  threads: %d: %.2f s with no frames, and %.3fx that with every frame of %.1f MB\n", threads,
               total(best[0]), total(best[1]) / total(best[0]), 1e-6 * static_cast<double>(bytes));
}

void CompareSizes() {
  constexpr double kDuration = 0.04;
  Result small, large;
  for (int round = 0; round < kRounds; ++round) {
    small.KeepBest(RunOurs(DamBreak(), kDuration, 1));
    large.KeepBest(RunOurs(DamBreak({"liquids[0].spacing=0.00456"}), kDuration, 1));
  }
  absl::PrintF("\n  particles  iterations a substep  ns a particle and iteration  bytes a particle\n");
  for (const Result& r : {small, large}) {
    absl::PrintF("  %9.0f %21.2f %28.1f %17.0f\n", r.particles, r.iterations / r.substeps,
                 r.NanosecondsEach(), r.bytes_each);
  }
  absl::PrintF("  the larger takes %.2fx the time a particle and iteration\n\n",
               large.NanosecondsEach() / small.NanosecondsEach());
}

}  // namespace
}  // namespace orrery::bench

int main(int argc, char** argv) {
  const orrery::test::TestServer idle;
  const orrery::v1::GetServerInfoResponse info = orrery::Client(idle.address()).GetServerInfo().value();
  absl::PrintF("Liquid, on %s with %s, best of %d\n", orrery::bench::CpuName(), info.simd_target(),
               orrery::bench::kRounds);
  std::fflush(stdout);
  using namespace orrery::bench;  // NOLINT(google-build-using-namespace)
  const auto wants = [&](std::string_view part) { return argc == 1 || argv[1] == part; };
  if (wants("textbook")) {
    CompareWithTextbook("dam break", DamBreak(), 0.2, info.threads());
    CompareWithTextbook("still water", DamBreak({"domain.max[0]=0.4"}), 0.2, info.threads());
  }
  for (const int threads : std::set{1, info.threads()}) {
    if (wants("streaming")) CompareStreaming(threads);
  }
  if (wants("size")) CompareSizes();
}
