// A Step with no work against a bare gRPC call, and the speed of a stream, over TCP on loopback.
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <stdexcept>

#include "absl/strings/str_format.h"
#include "client/cpp/client.h"
#include "orrery/v1/service.grpc.pb.h"
#include "tests/benchmarks/bench.h"
#include "tests/support/scenes.h"
#include "tests/support/test_server.h"

namespace orrery::bench {
namespace {

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Answers every Step with an empty message.
class BareService final : public v1::SimulationService::Service {
  grpc::Status Step(grpc::ServerContext* /*context*/, const v1::StepRequest* /*request*/,
                    v1::StepResponse* /*response*/) override {
    return grpc::Status::OK;
  }
};

void ServeBare() {
  BareService service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  std::cout << "127.0.0.1:" << port << std::endl;
  std::cin.get();
}

double MicrosecondsEach(const Client& client, const std::string& id, int steps) {
  constexpr int kCalls = 5000;
  v1::StepRequest request;
  request.set_session_id(id);
  request.set_steps(steps);
  const Clock::time_point start = Clock::now();
  for (int call = 0; call < kCalls; ++call) client.Step(request).value();
  return 1e6 * SecondsSince(start) / kCalls;
}

double MegabytesEachSecond(const Client& client, const std::string& id) {
  v1::RunRequest request;
  request.set_session_id(id);
  request.set_steps(0);
  double bytes = 0;
  const Clock::time_point start = Clock::now();
  const absl::Status status = client.Run(request, [&](const v1::Layout& /*layout*/, const v1::Frame& frame) {
    bytes += static_cast<double>(frame.ByteSizeLong());
    return absl::OkStatus();
  });
  if (!status.ok()) throw std::runtime_error(status.ToString());
  return bytes / 1e6 / SecondsSince(start);
}

void Compare() {
  test::Process bare_server({test::ProgramPath("orrery-bench-transport"), "--bare"},
                            {.keep_input_open = true});
  bare_server.WaitForOutput("\n");
  const Client bare_client(bare_server.out().substr(0, bare_server.out().find('\n')));
  const test::TestServer server;
  const Client client(server.address());
  const auto create = [&](const v1::Scene& scene) {
    return client.CreateSession(scene).value().session().id();
  };
  const std::string liquid = create(test::SmallDamBreak());
  const std::string nothing = create({});
  const std::string million = create(test::SmallDamBreak({"liquids[0].spacing=0.00073"}));

  double bare = 1e9, read = 1e9, step = 1e9, stream = 0;
  for (int round = 0; round < 2 * kRounds; ++round) {
    bare = std::min(bare, MicrosecondsEach(bare_client, liquid, 0));
    read = std::min(read, MicrosecondsEach(client, liquid, 0));
    step = std::min(step, MicrosecondsEach(client, nothing, 1));
    stream = std::max(stream, MegabytesEachSecond(client, million));
  }
  absl::PrintF("Transport, on %s, best of %d\n", CpuName(), 2 * kRounds);
  absl::PrintF("  a bare gRPC call                       %6.1f us\n", bare);
  absl::PrintF("  Step: 0 steps, with its diagnostics    %6.1f us  %.2fx\n", read, read / bare);
  absl::PrintF("  Step: 1 step of an empty scene         %6.1f us  %.2fx\n", step, step / bare);
  absl::PrintF("  Run: a frame of a million particles    %6.0f MB/s\n\n", stream);
}

}  // namespace
}  // namespace orrery::bench

int main(int argc, char** /*argv*/) { argc > 1 ? orrery::bench::ServeBare() : orrery::bench::Compare(); }
