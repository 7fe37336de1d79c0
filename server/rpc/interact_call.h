// Interact: reads a Step, answers it, and reads the next. Those that a caller has sent ahead wait in gRPC's
// buffers.
#pragma once

#include "common/problems.h"
#include "server/rpc/call.h"

namespace orrery::rpc {

class InteractCall final : public Call {
 public:
  using Call::Call;

 private:
  std::shared_ptr<Call> Successor() const override { return Another<InteractCall>(); }

  void Accept(Continuation* tag) override {
    host().methods.RequestAsyncBidiStreaming(method().index(), &context(), &stream_, &host().queue,
                                             &host().queue, tag);
  }

  void Begin() override {
    const absl::StatusOr<Caller> caller = Admit();
    absl::StatusOr<Budget::Reservation> place = caller.ok() ? Service::OpenStream(*caller) : caller.status();
    if (!place.ok()) return End(place.status());
    place_ = *std::move(place);
    Read();
  }

  void Read() {
    stream_.Read(&bytes_, Then([this](bool ok) {
      if (!ok) return End(absl::OkStatus());
      // The token is checked each time, since it may have been withdrawn.
      Receive(bytes_, step_.empty_request, [this](const absl::StatusOr<Request>& request) { Step(request); });
    }));
  }

  void Step(const absl::StatusOr<Request>& request) {
    if (!request.ok()) return Write(request.status());
    auto& step = static_cast<v1::StepRequest&>(*request->message);
    if (!step.session_id().empty()) session_id_ = step.session_id();
    step.set_session_id(session_id_);
    Invoke(step_, *request, [this](const absl::StatusOr<grpc::ByteBuffer>& reply) { Write(reply); });
  }

  static grpc::ByteBuffer ErrorReply(const absl::Status& status) {
    v1::StepResponse response;
    *response.mutable_error() = ToDetails(status);
    const grpc::Slice bytes(response.SerializeAsString());
    return {&bytes, 1};
  }

  void Write(const absl::StatusOr<grpc::ByteBuffer>& reply) {
    const absl::Status& status = reply.status();
    if (absl::IsUnavailable(status) || absl::IsUnauthenticated(status)) return End(status);
    stream_.Write(reply.ok() ? *reply : ErrorReply(status), Then([this](bool ok) {
                    if (ok) Read();
                  }));
  }

  void End(const absl::Status& status) {
    place_.reset();
    stream_.Finish(Outcome(status), ThenNothing());
  }

  const UnaryMethod& step_ = *FindUnaryMethod("Step");
  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context()};
  grpc::ByteBuffer bytes_;
  std::string session_id_;
  Budget::Reservation place_;
};

}  // namespace orrery::rpc
