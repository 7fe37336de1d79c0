// The 96,000-particle dam break on a real server, against textbook_pbf, and at ten times the size.
// Usage: orrery-bench-liquid [SIMULATED SECONDS]
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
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

v1::Scene DamBreak(const std::vector<std::string>& changes = {}) {
  return ReadSceneFile(ORRERY_SOURCE_DIR "/examples/dam_break_large.json", changes).value().scene;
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
  const absl::Status status = client.Run(request, [&](const v1::Layout& /*layout*/, v1::Frame frame) {
    last = std::move(frame);
    return absl::OkStatus();
  });
  if (!status.ok()) throw std::runtime_error(status.ToString());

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

void CompareWithTextbook(double duration, int cores) {
  const v1::Scene scene = DamBreak();
  std::map<int, Result> ours, textbook;
  for (int round = 0; round < kRounds; ++round) {
    for (const int threads : std::set{1, std::min(cores, 2), cores}) {
      textbook[threads].KeepBest(RunTextbook(scene, duration, threads));
      ours[threads].KeepBest(RunOurs(scene, duration, threads));
    }
  }
  absl::PrintF("  %-26s  seconds  substeps  iterations  front m  mean height m\n",
               absl::StrCat(duration, " s, 96,000 particles"));
  for (const auto& [threads, result] : textbook)
    Print(absl::StrCat("textbook_pbf, threads: ", threads), result);
  for (const auto& [threads, result] : ours) Print(absl::StrCat("orrery, threads: ", threads), result);
  for (const auto& [threads, result] : ours) {
    absl::PrintF("  threads: %d: %.2fx textbook_pbf, and %.2fx one thread\n", threads,
                 textbook[threads].seconds / result.seconds, ours[1].seconds / result.seconds);
  }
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
  orrery::bench::CompareWithTextbook(argc > 1 ? std::stod(argv[1]) : 0.2, info.threads());
  orrery::bench::CompareSizes();
}
