// A call with one answer.
#pragma once

#include <type_traits>
#include <utility>

#include "server/rpc/call.h"

namespace orrery::rpc {

// kAccept is the generated Request method. kHandle is the Service's, which returns its answer or takes a
// Reply.
template <typename In, typename Out, auto kAccept, auto kHandle>
class UnaryCall final : public Call {
 public:
  using Call::Call;

 private:
  std::shared_ptr<Call> Successor() const override { return Another<UnaryCall>(); }

  void Request(Continuation* tag) override {
    (host().methods.*kAccept)(&context(), &request_, &responder_, &host().queue, &host().queue, tag);
  }

  void Begin() override {
    const absl::StatusOr<Caller> caller = Admit(request_);
    if (!caller.ok()) return Finish(caller.status());
    if constexpr (std::is_invocable_v<decltype(kHandle), Service&, const Caller&, const In&>) {
      Finish((host().service.*kHandle)(*caller, request_));
    } else {
      const std::lock_guard lock(mutex_);
      if (over_) return;
      abandon_ = (host().service.*kHandle)(
          *caller, request_,
          [this, self = shared_from_this()](const absl::StatusOr<Out>& answer) { Finish(answer); });
    }
  }

  void Finish(const absl::StatusOr<Out>& answer) {
    if (answer.ok()) {
      responder_.Finish(*answer, Outcome(absl::OkStatus()), ThenNothing());
    } else {
      responder_.FinishWithError(Outcome(answer.status()), ThenNothing());
    }
  }

  void Over(bool cancelled) override {
    const std::lock_guard lock(mutex_);
    over_ = true;
    if (cancelled && abandon_) abandon_();
  }

  In request_;
  grpc::ServerAsyncResponseWriter<Out> responder_{&context()};
  std::mutex mutex_;
  bool over_ = false;
  Service::Abandon abandon_;
};

}  // namespace orrery::rpc
