// Follows a session through restarts of its server, so that no frame is missed or repeated.
//
// Steps are repeatable. So a session that comes back behind the frames is stepped on in silence, and one that
// is ahead of them gives way to a copy of an older checkpoint, or else to a new start. That needs a session
// which takes no commands.
#pragma once

#include <mutex>

#include "client/cpp/client.h"

namespace orrery {

class Tether {
 public:
  struct Rules {
    std::chrono::duration<double> patience{};  // for the server to come back
    // Makes the session anew, as it first was.
    std::function<absl::StatusOr<v1::Session>()> remake;
    std::function<void(const std::string&)> note;  // is told what happens
  };

  Tether(const Client& client, const v1::Session& session, Rules rules, std::stop_token stop)
      : client_(client),
        rules_(std::move(rules)),
        stop_(std::move(stop)),
        id_(session.id()),
        step_(session.step()) {}

  // As Client::Run, from the step at which it was left. The request must state `steps` and `every`.
  absl::Status Run(v1::RunRequest request, const Client::FrameHandler& handle);

  // Calls `action` with the session's id until that is not cut off, each time with the session at the step
  // where the last Run ended.
  absl::Status Do(const std::function<absl::Status(const std::string& id)>& action);

  // It changes when the session is replaced. Any thread may ask.
  std::string id() const;

 private:
  bool IsCutOff(const absl::Status& status) const;
  absl::StatusOr<v1::Session> AwaitServer() const;
  absl::StatusOr<v1::Session> Replace(bool exists);
  absl::Status Return();
  absl::Status Retry(const std::function<absl::Status(const std::string& id)>& action);

  const Client& client_;
  const Rules rules_;
  const std::stop_token stop_;
  mutable std::mutex mutex_;
  std::string id_;
  int64_t step_;           // at which the next action needs the session
  int64_t found_at_ = -1;  // after the last outage
};

}  // namespace orrery
