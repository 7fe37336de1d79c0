// A C++ client of orrery.v1.SimulationService.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "orrery/v1/service.pb.h"

namespace orrery {

inline constexpr const char* kDefaultServer = "127.0.0.1:50051";

// Any number of threads may share a client. Calls block, and one with a stop token is cancelled when that is
// triggered. ProblemsOf, in common/problems.h, lists what is wrong with a scene that CreateSession refused.
class Client {
 public:
  // Receives each whole frame of a stream. An error from it cancels the stream, and becomes the call's
  // result.
  using FrameHandler = std::function<absl::Status(const v1::Layout& layout, v1::Frame frame)>;

  // `address` is "HOST:PORT" or "unix:PATH". The first call connects.
  explicit Client(const std::string& address = kDefaultServer);
  ~Client();

  // For a server that may still be starting: a call fails at once when nothing listens. False if it did not
  // come.
  bool WaitForServer(std::chrono::milliseconds patience) const;

  absl::StatusOr<v1::CreateSessionResponse> CreateSession(const v1::Scene& scene,
                                                          const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::ValidateSceneResponse> ValidateScene(const v1::Scene& scene,
                                                          const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::Session> GetSession(const std::string& id, const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::ListSessionsResponse> ListSessions(const std::stop_token& stop = {}) const;
  absl::Status DeleteSession(const std::string& id, const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(const std::stop_token& stop = {}) const;

  // This client takes replies of up to 2 GiB, and says so unless the request names a limit.
  absl::StatusOr<v1::Frame> Step(v1::StepRequest request, const std::stop_token& stop = {}) const;

  absl::Status Run(const v1::RunRequest& request, const FrameHandler& handle,
                   const std::stop_token& stop = {}) const;
  absl::Status Watch(const v1::WatchRequest& request, const FrameHandler& handle,
                     const std::stop_token& stop = {}) const;

 private:
  struct Connection;

  std::unique_ptr<Connection> connection_;
};

}  // namespace orrery
