// A call with one request and one reply.
#pragma once

#include "server/rpc/call.h"

namespace orrery::rpc {

class UnaryCall final : public Call {
 public:
  using Call::Call;

 private:
  std::shared_ptr<Call> Successor() const override { return Another<UnaryCall>(); }

  void Accept(Continuation* tag) override {
    host().methods.RequestAsyncUnary(method().index(), &context(), &bytes_, &responder_, &host().queue,
                                     &host().queue, tag);
  }

  void Begin() override {
    Receive(bytes_, unary_.empty_request, [this](const absl::StatusOr<Request>& request) {
      if (!request.ok()) return Finish(request.status());
      Invoke(unary_, *request, [this](const absl::StatusOr<grpc::ByteBuffer>& reply) { Finish(reply); });
    });
  }

  void Finish(const absl::StatusOr<grpc::ByteBuffer>& reply) {
    if (reply.ok()) {
      responder_.Finish(*reply, Outcome(absl::OkStatus()), ThenNothing());
    } else {
      responder_.FinishWithError(Outcome(reply.status()), ThenNothing());
    }
  }

  const UnaryMethod& unary_ = *FindUnaryMethod(method().name());
  grpc::ByteBuffer bytes_;
  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context()};
};

}  // namespace orrery::rpc
