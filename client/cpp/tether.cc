#include "client/cpp/tether.h"

#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace orrery {
namespace {

// A session that ends its server each time must not keep a client for ever.
constexpr int kMostOutagesInVain = 20;

}  // namespace

std::string Tether::id() const {
  const std::lock_guard lock(mutex_);
  return id_;
}

bool Tether::IsCutOff(const absl::Status& status) const {
  return rules_.patience.count() > 0 && !stop_.stop_requested() &&
         (absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status));
}

// If only the connection was lost, the server may take a while to notice that the last call is over.
absl::StatusOr<v1::Session> Tether::AwaitServer() const {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    client_.WaitForServer(std::chrono::milliseconds(200));
    absl::StatusOr<v1::Session> session = client_.GetSession(id(), stop_);
    const bool is_busy = session.ok() && session->state() == v1::SESSION_STATE_RUNNING;
    if (!(is_busy || IsCutOff(session.status())) ||
        std::chrono::steady_clock::now() - start > rules_.patience)
      return session;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

absl::StatusOr<v1::Session> Tether::Replace(bool exists) {
  v1::ForkSessionRequest request;
  request.set_session_id(id());
  request.set_checkpoint_before(step_);
  absl::StatusOr<v1::Session> session =
      exists ? client_.ForkSession(request, stop_) : absl::OutOfRangeError("");
  if (!session.ok() && !absl::IsOutOfRange(session.status())) return session;
  if (exists) client_.DeleteSession(request.session_id(), stop_).IgnoreError();
  if (!session.ok()) session = rules_.remake();
  const std::lock_guard lock(mutex_);
  if (session.ok()) id_ = session->id();
  return session;
}

absl::Status Tether::Return() {
  absl::StatusOr<v1::Session> session = AwaitServer();
  v1::StepRequest request;
  request.set_session_id(id());
  // This finishes a step that was left half done.
  const absl::StatusOr<v1::Frame> now = session.ok() ? client_.Step(request, stop_) : session.status();
  if (now.ok()) session->set_step(now->step());
  if (now.ok() ? now->step() > step_ : absl::IsNotFound(now.status())) {
    session = Replace(now.ok());
  } else if (!now.ok()) {
    return now.status();
  }
  if (!session.ok()) return session.status();

  found_at_ = session->step();
  rules_.note(absl::StrCat("going on from step ", found_at_, " of session ", id()));
  request.set_session_id(id());
  request.set_expected_step(found_at_);
  request.set_steps(step_ - found_at_);
  return client_.Step(request, stop_).status();
}

// The server may have gone and come back since the last frame, and forgotten the session.
absl::Status Tether::Do(const std::function<absl::Status(const std::string& id)>& action) {
  absl::Status status = Retry(action);
  if (!absl::IsNotFound(status) || rules_.patience.count() <= 0 ||
      !absl::IsNotFound(client_.GetSession(id(), stop_).status()))
    return status;
  status = Return();
  return status.ok() ? Retry(action) : status;
}

absl::Status Tether::Retry(const std::function<absl::Status(const std::string& id)>& action) {
  absl::Status status = action(id());
  std::pair<int64_t, int64_t> progress;
  for (int in_vain = 0; IsCutOff(status) && in_vain < kMostOutagesInVain; ++in_vain) {
    if (std::exchange(progress, {step_, found_at_}) != std::pair(step_, found_at_)) in_vain = 0;
    rules_.note(absl::StrCat(status.message(), "; waiting for the server"));
    if (const auto back = AwaitServer(); IsCutOff(back.status())) return back.status();
    status = Return();
    if (status.ok()) status = action(id());
  }
  return status;
}

absl::Status Tether::Run(v1::RunRequest request, const Client::FrameHandler& handle) {
  const int64_t last = step_ + request.steps();
  bool has_last = false;
  absl::Status own;
  const auto pass_on = [&](const v1::Layout& layout, v1::Frame frame) {
    has_last = frame.step() == last;
    step_ = frame.step() + std::min(request.every(), last - frame.step());
    own = handle(layout, std::move(frame));
    return own;
  };
  const absl::Status status = Retry([&](const std::string& id) {
    if (has_last) return absl::OkStatus();
    request.set_session_id(id);
    request.set_expected_step(step_);
    request.set_steps(last - step_);
    const absl::Status end = client_.Run(request, pass_on, stop_);
    return own.ok() && !has_last ? end : absl::OkStatus();
  });
  return own.ok() ? status : own;
}

}  // namespace orrery
