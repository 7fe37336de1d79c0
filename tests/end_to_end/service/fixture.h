// A real server, with the library's client and a stock gRPC stub.
#pragma once

#include <gmock/gmock.h>
#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <thread>

#include "client/cpp/client.h"
#include "orrery/v1/service.grpc.pb.h"
#include "tests/support/scenes.h"
#include "tests/support/test_server.h"

namespace orrery::test {

inline constexpr int64_t kEndless = 1'000'000'000;

template <typename Request>
Request RequestFor(const std::string& id, const std::vector<std::string>& arrays = {}) {
  Request request;
  request.set_session_id(id);
  request.mutable_arrays()->Add(arrays.begin(), arrays.end());
  return request;
}

inline v1::RunRequest RunOf(const std::string& id, int64_t steps,
                            const std::vector<std::string>& arrays = {}) {
  auto request = RequestFor<v1::RunRequest>(id, arrays);
  request.set_steps(steps);
  return request;
}

struct Served {
  explicit Served(const std::vector<std::string>& flags = {})
      : server(flags),
        client(server.address()),
        stock(v1::SimulationService::NewStub(
            grpc::CreateChannel(server.address(), grpc::InsecureChannelCredentials()))) {}

  std::string Create(const std::vector<std::string>& changes = {}) const {
    return client.CreateSession(SmallDamBreak(changes)).value().session().id();
  }

  absl::StatusOr<v1::Frame> Step(const std::string& id, int64_t steps,
                                 const std::stop_token& stop = {}) const {
    auto request = RequestFor<v1::StepRequest>(id);
    request.set_steps(steps);
    return client.Step(request, stop);
  }

  int64_t StepOf(const std::string& id) const { return client.GetSession(id).value().step(); }

  bool Becomes(const std::string& id, v1::SessionState state) const {
    return Eventually([&] { return client.GetSession(id).value().state() == state; });
  }

  // A field of /proc/PID/stat, counted from 1.
  int64_t Stat(size_t field) {
    std::ifstream file("/proc/" + std::to_string(server.process().pid()) + "/stat");
    return std::stoll(std::vector<std::string>(std::istream_iterator<std::string>(file), {}).at(field - 1));
  }

  // Whether it comes to spend no CPU tick at all for a while.
  bool FallsIdle() {
    return Eventually(
        [&] {
          const int64_t before = Stat(14) + Stat(15);
          std::this_thread::sleep_for(std::chrono::milliseconds(400));
          return Stat(14) + Stat(15) == before;
        },
        std::chrono::seconds(30));
  }

  TestServer server;
  Client client;
  std::unique_ptr<v1::SimulationService::Stub> stock;
};

// A Step on another thread, which is cancelled when this is destroyed.
struct BackgroundStep {
  BackgroundStep(const Served& served, const std::string& id, int64_t steps)
      : thread([this, &served, id, steps](const std::stop_token& stop) {
          result = served.Step(id, steps, stop);
        }) {}

  absl::StatusOr<v1::Frame> Join() {
    thread.join();
    return result;
  }

  absl::StatusOr<v1::Frame> result;
  std::jthread thread;
};

}  // namespace orrery::test
