// The calls that carry a snapshot in parts.
#pragma once

#include "server/rpc/call.h"

namespace orrery::rpc {

class SaveCall final : public Call {
 public:
  using Call::Call;

 private:
  using Saved = std::shared_ptr<const Service::Download>;

  std::shared_ptr<Call> Successor() const override { return Another<SaveCall>(); }

  void Accept(Continuation* tag) override {
    host().methods.RequestAsyncServerStreaming(method().index(), &context(), &bytes_, &writer_, &host().queue,
                                               &host().queue, tag);
  }

  void Begin() override {
    Receive(
        bytes_, v1::SaveSnapshotRequest::default_instance(), [this](const absl::StatusOr<Request>& request) {
          if (!request.ok()) return End(request.status());
          max_bytes_ = request->caller.max_reply_bytes;
          StartWork([&] {
            return host().service.SaveSnapshot(
                request->caller, static_cast<const v1::SaveSnapshotRequest&>(*request->message),
                [this, self = shared_from_this(),
                 held = request->message](const absl::StatusOr<Saved>& saved) {
                  if (saved.ok()) saved_ = *saved;
                  Write(saved.ok() ? NextPart() : absl::StatusOr<Answer>(saved.status()), Shows::kSession);
                });
          });
        });
  }

  Answer NextPart() {
    const auto response = std::make_shared<v1::SaveSnapshotResponse>();
    response->set_data(saved_->bytes.substr(sent_, snapshot::kPartBytes));
    response->set_step(saved_->step);
    response->set_total_bytes(std::ssize(saved_->bytes));
    sent_ += response->data().size();
    return {response, max_bytes_};
  }

  void Write(absl::StatusOr<Answer> answer, Shows shows) {
    Prepare(std::move(answer), shows, [this](const absl::StatusOr<grpc::ByteBuffer>& part) {
      if (!part.ok()) return End(part.status());
      writer_.Write(*part, Then([this](bool ok) {
        if (!ok) return;
        if (sent_ == saved_->bytes.size()) return End(absl::OkStatus());
        // The first part has waited until the whole state was kept.
        Write(NextPart(), Shows::kNoSession);
      }));
    });
  }

  // The snapshot's memory and stream are free by the time that the caller hears of the end.
  void End(const absl::Status& status) {
    saved_.reset();
    AbandonWork();
    writer_.Finish(Outcome(status), ThenNothing());
  }

  grpc::ByteBuffer bytes_;
  grpc::ServerAsyncWriter<grpc::ByteBuffer> writer_{&context()};
  int64_t max_bytes_ = 0;
  Saved saved_;
  size_t sent_ = 0;
};

class RestoreCall final : public Call {
 public:
  using Call::Call;

 private:
  std::shared_ptr<Call> Successor() const override { return Another<RestoreCall>(); }

  void Accept(Continuation* tag) override {
    host().methods.RequestAsyncClientStreaming(method().index(), &context(), &reader_, &host().queue,
                                               &host().queue, tag);
  }

  void Begin() override {
    const absl::StatusOr<Caller> caller = Admit();
    auto upload = caller.ok() ? Service::StartUpload(*caller) : caller.status();
    if (!upload.ok()) return Finish(upload.status());
    upload_ = *std::move(upload);
    max_bytes_ = caller->max_reply_bytes;
    Read();
  }

  void Read() {
    reader_.Read(&bytes_, Then([this](bool ok) {
      if (!ok) return Restore();
      Receive(bytes_, v1::RestoreSnapshotRequest::default_instance(),
              [this](const absl::StatusOr<Request>& request) { Add(request); });
    }));
  }

  void Add(const absl::StatusOr<Request>& request) {
    if (!request.ok()) return Finish(request.status());
    auto& part = static_cast<v1::RestoreSnapshotRequest&>(*request->message);
    if (absl::Status status = host().service.AddPart(*upload_, std::move(part)); !status.ok())
      return Finish(status);
    Read();
  }

  void Restore() {
    const auto reply = [this,
                        self = shared_from_this()](absl::StatusOr<v1::RestoreSnapshotResponse> response) {
      absl::StatusOr<Answer> answer;
      if (response.ok()) {
        answer = Answer{std::make_shared<v1::RestoreSnapshotResponse>(*std::move(response)), max_bytes_};
      } else {
        answer = response.status();
      }
      Prepare(std::move(answer), Shows::kSession,
              [this](const absl::StatusOr<grpc::ByteBuffer>& bytes) { Finish(bytes); });
    };
    StartWork([&] { return host().service.RestoreSnapshot(std::move(upload_), reply); });
  }

  void Finish(const absl::StatusOr<grpc::ByteBuffer>& reply) {
    upload_.reset();
    if (reply.ok()) {
      reader_.Finish(*reply, Outcome(absl::OkStatus()), ThenNothing());
    } else {
      reader_.FinishWithError(Outcome(reply.status()), ThenNothing());
    }
  }

  grpc::ByteBuffer bytes_;
  grpc::ServerAsyncReader<grpc::ByteBuffer, grpc::ByteBuffer> reader_{&context()};
  int64_t max_bytes_ = 0;
  std::shared_ptr<Service::Upload> upload_;
};

}  // namespace orrery::rpc
