// The calls that pass a session's frames on: Step, Run and Watch.
#pragma once

#include <optional>
#include <utility>

#include "common/frame_parts.h"

#include "server/rpc/call.h"

namespace orrery::rpc {

// `send` must serialise at once, since the response borrows the frame.
inline void Respond(const v1::StepRequest& request, const Delivery& delivery,
                    absl::FunctionRef<void(const v1::StepResponse&)> send) {
  v1::StepResponse response;
  if (!request.commands().empty()) response.set_commands_step(delivery.frame->step() - request.steps());
  response.mutable_hits()->Add(delivery.hits.begin(), delivery.hits.end());
  const auto changes_layout = [](const v1::Command& command) {
    return command.has_add_body() || command.has_remove_body();
  };
  if (std::any_of(request.commands().begin(), request.commands().end(), changes_layout))
    *response.mutable_layout() = *delivery.layout;
  response.unsafe_arena_set_allocated_frame(const_cast<v1::Frame*>(delivery.frame.get()));
  send(response);
  response.unsafe_arena_release_frame();
}

// Opens a feed with the Service's kOpen, and calls Pump whenever it may have news.
template <typename In, auto kOpen>
class FeedCall : public Call {
 public:
  using Call::Call;

 protected:
  void PumpIfOpen() {
    if (feed_) Pump();
  }

  In request_;
  std::mutex mutex_;
  std::unique_ptr<Session::Feed> feed_;  // null once the call has ended

 private:
  // These run under the mutex.
  virtual void Pump() = 0;
  virtual void End(const absl::Status& status) = 0;

  void Begin() final {
    const std::lock_guard lock(mutex_);
    if (over_) return;
    const absl::StatusOr<Caller> caller = Admit(request_);
    if (!caller.ok()) return End(caller.status());
    Service::Feed feed = (host().service.*kOpen)(*caller, request_, [this, weak = weak_from_this()] {
      if (const auto self = weak.lock()) {
        const std::lock_guard woken(mutex_);
        PumpIfOpen();
      }
    });
    if (!feed.ok()) return End(feed.status());
    feed_ = *std::move(feed);
    Pump();
  }

  void Over(bool /*cancelled*/) final {
    const std::lock_guard lock(mutex_);
    over_ = true;
    feed_.reset();
  }

  bool over_ = false;
};

class StepCall final : public FeedCall<v1::StepRequest, &Service::Step> {
 public:
  using FeedCall::FeedCall;

 private:
  std::shared_ptr<Call> Successor() const override { return Another<StepCall>(); }

  void Request(Continuation* tag) override {
    host().methods.RequestStep(&context(), &request_, &responder_, &host().queue, &host().queue, tag);
  }

  void Pump() override {
    const Delivery delivery = feed_->Take();
    if (delivery.end) {
      End(*delivery.end);
    } else if (delivery.frame) {
      feed_.reset();
      Respond(request_, delivery, [&](const v1::StepResponse& response) {
        responder_.Finish(response, Outcome(absl::OkStatus()), ThenNothing());
      });
    }
  }

  void End(const absl::Status& status) override {
    feed_.reset();
    responder_.FinishWithError(Outcome(status), ThenNothing());
  }

  grpc::ServerAsyncResponseWriter<v1::StepResponse> responder_{&context()};
};

// Writes one part of a frame at a time, and takes the next frame only when gRPC has sent them all. So flow
// control reaches back to the session.
template <typename In, typename Out, auto kAccept, auto kOpen>
class StreamCall final : public FeedCall<In, kOpen> {
 public:
  using FeedCall<In, kOpen>::FeedCall;

 private:
  std::shared_ptr<Call> Successor() const override { return this->template Another<StreamCall>(); }

  void Request(Continuation* tag) override {
    const Host& host = this->host();
    (host.methods.*kAccept)(&this->context(), &this->request_, &writer_, &host.queue, &host.queue, tag);
  }

  void Pump() override {
    if (writing_) return;
    Out response;
    if (!parts_) {
      Delivery delivery = this->feed_->Take();
      if (delivery.end) return End(*delivery.end);
      if (!delivery.frame) return;
      const int64_t version = delivery.frame->layout_version();
      if (std::exchange(layout_version_, version) != version) *response.mutable_layout() = *delivery.layout;
      parts_.emplace(std::move(delivery.frame));
    }
    parts_->Next(*response.mutable_frame());
    if (parts_->done()) parts_.reset();
    writing_ = true;
    writer_.Write(response, this->Then([this](bool ok) {
      const std::lock_guard lock(this->mutex_);
      writing_ = false;
      if (!ok) this->feed_.reset();
      this->PumpIfOpen();
    }));
  }

  void End(const absl::Status& status) override {
    this->feed_.reset();
    writer_.Finish(this->Outcome(status), this->ThenNothing());
  }

  grpc::ServerAsyncWriter<Out> writer_{&this->context()};
  std::optional<FrameSplitter> parts_;
  int64_t layout_version_ = 0;
  bool writing_ = false;
};

}  // namespace orrery::rpc
