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

  void Request(Continuation* tag) override {
    host().methods.RequestSaveSnapshot(&context(), &request_, &writer_, &host().queue, &host().queue, tag);
  }

  void Begin() override {
    const absl::StatusOr<Caller> caller = Admit(request_);
    if (!caller.ok()) return End(caller.status());
    const std::lock_guard lock(mutex_);
    if (over_) return;
    abandon_ = host().service.SaveSnapshot(
        *caller, request_, [this, self = shared_from_this()](const absl::StatusOr<Saved>& saved) {
          saved.ok() ? Write(*saved, 0) : End(saved.status());
        });
  }

  void Write(const Saved& saved, size_t from) {
    v1::SaveSnapshotResponse response;
    response.set_data(saved->bytes.substr(from, snapshot::kPartBytes));
    response.set_step(saved->step);
    response.set_total_bytes(std::ssize(saved->bytes));
    const size_t next = from + response.data().size();
    writer_.Write(response, Then([this, rest = next < saved->bytes.size() ? saved : nullptr, next](bool ok) {
                    if (ok && rest) return Write(rest, next);
                    Release();
                    if (ok) End(absl::OkStatus());
                  }));
  }

  void End(const absl::Status& status) { writer_.Finish(Outcome(status), ThenNothing()); }

  void Release() {
    const std::lock_guard lock(mutex_);
    over_ = true;
    abandon_ = nullptr;
  }
  void Over(bool /*cancelled*/) override { Release(); }

  v1::SaveSnapshotRequest request_;
  grpc::ServerAsyncWriter<v1::SaveSnapshotResponse> writer_{&context()};
  std::mutex mutex_;
  bool over_ = false;
  Service::Abandon abandon_;  // holds the snapshot
};

class RestoreCall final : public Call {
 public:
  using Call::Call;

 private:
  std::shared_ptr<Call> Successor() const override { return Another<RestoreCall>(); }

  void Request(Continuation* tag) override {
    host().methods.RequestRestoreSnapshot(&context(), &reader_, &host().queue, &host().queue, tag);
  }

  void Begin() override {
    const absl::StatusOr<Caller> caller = Admit(part_);
    auto upload = caller.ok() ? Service::StartUpload(*caller) : caller.status();
    if (!upload.ok()) return Finish(upload.status());
    upload_ = *std::move(upload);
    Read();
  }

  void Read() {
    reader_.Read(&part_, Then([this](bool ok) {
      if (!ok) return Restore();
      absl::Status status = host().service.CheckSize(part_);
      if (status.ok()) status = host().service.AddPart(*upload_, std::move(part_));
      if (status.ok()) return Read();
      upload_.reset();
      Finish(status);
    }));
  }

  void Restore() {
    const std::lock_guard lock(mutex_);
    if (over_) return;
    abandon_ = host().service.RestoreSnapshot(
        std::move(upload_), [this, self = shared_from_this()](const auto& answer) { Finish(answer); });
  }

  void Finish(const absl::StatusOr<v1::RestoreSnapshotResponse>& answer) {
    answer.ok() ? reader_.Finish(*answer, Outcome(absl::OkStatus()), ThenNothing())
                : reader_.FinishWithError(Outcome(answer.status()), ThenNothing());
  }

  void Over(bool cancelled) override {
    const std::lock_guard lock(mutex_);
    over_ = true;
    if (cancelled && abandon_) abandon_();
  }

  v1::RestoreSnapshotRequest part_;
  grpc::ServerAsyncReader<v1::RestoreSnapshotResponse, v1::RestoreSnapshotRequest> reader_{&context()};
  std::shared_ptr<Service::Upload> upload_;
  std::mutex mutex_;
  bool over_ = false;
  Service::Abandon abandon_;
};

}  // namespace orrery::rpc
