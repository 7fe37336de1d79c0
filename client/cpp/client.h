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

struct Credentials {
  std::string token;
  bool tls = false;
  std::string tls_roots;  // PEM; empty for the system's
};

// An Interact stream. One thread may send while another receives.
class Interaction {
 public:
  virtual ~Interaction() = default;

  // False once the stream has ended; Receive then says why.
  virtual bool Send(v1::StepRequest request) = 0;

  // The answer to the oldest request that has none yet. Its error is returned as any other.
  virtual absl::StatusOr<v1::StepResponse> Receive() = 0;
};

// Any number of threads may share a client. Calls block, and one with a stop token is cancelled when that is
// triggered. A request that is over the server's --max-message-size is sent in parts.
//
// InfoOf, in common/error_info.h, gives the reason for an error, with its limit, step and groups. ProblemsOf,
// in common/problems.h, lists what is wrong with a scene that CreateSession refused. A call that the server
// or the network has cut off is UNAVAILABLE, and CANCELLED always comes from the caller's own stop token or
// handler.
class Client {
 public:
  // Receives each whole frame of a stream. An error from it cancels the stream, and becomes the call's
  // result.
  using FrameHandler = std::function<absl::Status(const v1::Layout& layout, v1::Frame frame)>;

  // `address` is "HOST:PORT" or "unix:PATH". The first call connects.
  explicit Client(const std::string& address = kDefaultServer, const Credentials& credentials = {});
  ~Client();

  // `handle` hears once of each session whose state may differ from what was shown before a restart. Set it
  // before the first call. It runs on the thread of the call that has met the warning.
  using WarningHandler = std::function<void(const std::string& session_id, const std::string& warning)>;
  void OnRecoveryWarning(WarningHandler handle);

  // For a server that may still be starting: a call fails at once when nothing listens. False if it did not
  // come.
  bool WaitForServer(std::chrono::milliseconds patience) const;

  absl::StatusOr<v1::CreateSessionResponse> CreateSession(const v1::Scene& scene,
                                                          const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::ValidateSceneResponse> ValidateScene(const v1::Scene& scene,
                                                          const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::Session> GetSession(const std::string& id, const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::Scene> GetScene(const std::string& id, const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::ListSessionsResponse> ListSessions(const std::stop_token& stop = {}) const;
  absl::Status DeleteSession(const std::string& id, const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(const std::stop_token& stop = {}) const;

  // This client takes replies of up to 2 GiB, unless the request names a limit.
  absl::StatusOr<v1::Frame> Step(v1::StepRequest request, const std::stop_token& stop = {}) const;

  absl::StatusOr<v1::StepManyResponse> StepMany(v1::StepManyRequest request,
                                                const std::stop_token& stop = {}) const;

  absl::Status Run(const v1::RunRequest& request, const FrameHandler& handle,
                   const std::stop_token& stop = {}) const;
  absl::Status Watch(const v1::WatchRequest& request, const FrameHandler& handle,
                     const std::stop_token& stop = {}) const;

  std::unique_ptr<Interaction> Interact() const;
  absl::StatusOr<v1::Session> Play(const v1::PlayRequest& request, const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::Session> Pause(const std::string& id, const std::stop_token& stop = {}) const;

  absl::StatusOr<v1::Session> ResetSession(const std::string& id, const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::Session> ResetSession(const v1::ResetSessionRequest& request,
                                           const std::stop_token& stop = {}) const;

  // Hands over the parts of the file in order, and returns the step that was saved.
  using PartHandler = std::function<absl::Status(std::string_view part)>;
  absl::StatusOr<int64_t> SaveSnapshot(const std::string& id, const PartHandler& handle,
                                       const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::RestoreSnapshotResponse> RestoreSnapshot(std::string_view bytes,
                                                              const std::stop_token& stop = {}) const;
  absl::StatusOr<v1::Session> ForkSession(const v1::ForkSessionRequest& request,
                                          const std::stop_token& stop = {}) const;

  absl::StatusOr<v1::Session> KeepSession(const std::string& id, double seconds,
                                          const std::stop_token& stop = {}) const;
  absl::StatusOr<std::string> ShareSession(const std::string& id, bool renew = false,
                                           const std::stop_token& stop = {}) const;

 private:
  struct Connection;

  std::unique_ptr<Connection> connection_;
};

}  // namespace orrery
