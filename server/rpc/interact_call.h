// Interact: reads a Step, answers it, and reads the next. Those that a caller has sent ahead wait in gRPC's
// buffers.
#pragma once

#include "common/problems.h"
#include "server/rpc/feed_calls.h"

namespace orrery::rpc {

class InteractCall final : public Call {
 public:
  using Call::Call;

 private:
  std::shared_ptr<Call> Successor() const override { return Another<InteractCall>(); }

  void Request(Continuation* tag) override {
    host().methods.RequestInteract(&context(), &stream_, &host().queue, &host().queue, tag);
  }

  // A tag whose action runs under the mutex, unless the call is over.
  template <typename Action>
  Continuation* ThenLocked(Action action) {
    return Then([this, action](bool ok) {
      const std::lock_guard lock(mutex_);
      if (!over_) action(ok);
    });
  }

  void Begin() override {
    const std::lock_guard lock(mutex_);
    if (over_) return;
    const absl::StatusOr<Caller> caller = Admit(request_);
    absl::StatusOr<Budget::Reservation> place = caller.ok() ? Service::OpenStream(*caller) : caller.status();
    if (!place.ok()) return End(place.status());
    place_ = *std::move(place);
    Read();
  }

  void Read() {
    stream_.Read(&request_, ThenLocked([this](bool ok) { ok ? Start() : End(absl::OkStatus()); }));
  }

  // The token is checked each time, since it may have been withdrawn.
  void Start() {
    if (!request_.session_id().empty()) session_id_ = request_.session_id();
    request_.set_session_id(session_id_);
    const absl::StatusOr<Caller> caller = Admit(request_);
    if (!caller.ok()) return Refuse(caller.status());
    Service::Feed feed = host().service.Step(*caller, request_, [this, weak = weak_from_this()] {
      if (const auto self = weak.lock()) {
        const std::lock_guard woken(mutex_);
        if (feed_) Pump();
      }
    });
    if (!feed.ok()) return Refuse(feed.status());
    feed_ = *std::move(feed);
    Pump();
  }

  void Pump() {
    const Delivery delivery = feed_->Take();
    if (!delivery.end && !delivery.frame) return;
    feed_.reset();
    if (delivery.end) return Refuse(*delivery.end);
    Respond(request_, delivery, [this](const v1::StepResponse& response) { Write(response); });
  }

  void Refuse(const absl::Status& status) {
    if (absl::IsUnavailable(status) || absl::IsUnauthenticated(status)) return End(status);
    v1::StepResponse response;
    *response.mutable_error() = ToDetails(status);
    Write(response);
  }

  void Write(const v1::StepResponse& response) {
    stream_.Write(response, ThenLocked([this](bool ok) {
                    if (ok) Read();
                  }));
  }

  void End(const absl::Status& status) {
    place_.reset();
    stream_.Finish(Outcome(status), ThenNothing());
  }

  void Over(bool /*cancelled*/) override {
    const std::lock_guard lock(mutex_);
    over_ = true;
    feed_.reset();
    place_.reset();
  }

  grpc::ServerAsyncReaderWriter<v1::StepResponse, v1::StepRequest> stream_{&context()};
  std::mutex mutex_;
  v1::StepRequest request_;
  std::string session_id_;
  Budget::Reservation place_;
  std::unique_ptr<Session::Feed> feed_;  // of the Step under way
  bool over_ = false;
};

}  // namespace orrery::rpc
