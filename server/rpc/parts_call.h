// CallInParts: gathers a request, makes the call, and cuts up its reply.
#pragma once

#include <climits>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/error_info.h"
#include "common/text/byte_size.h"
#include "common/text/quote.h"
#include "server/rpc/call.h"

namespace orrery::rpc {

class PartsCall final : public Call {
 public:
  using Call::Call;

 private:
  static constexpr size_t kReplyPartBytes = 1 << 20;

  // A reply is held until the caller has read it. Beyond the size of an ordinary one, that counts against
  // memory.
  static constexpr int64_t kUncountedReplyBytes = 4 << 20;

  // Smaller parts are joined, or a list of them could take more memory than they count for.
  static constexpr size_t kLeastSliceBytes = 4096;

  std::shared_ptr<Call> Successor() const override { return Another<PartsCall>(); }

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
      if (!ok) return ConfirmEnd();
      Receive(bytes_, v1::CallInPartsRequest::default_instance(),
              [this](const absl::StatusOr<Request>& part) {
                const absl::Status status = part.ok() ? Add(*part) : part.status();
                if (!status.ok()) return End(status);
                Read();
              });
    }));
  }

  absl::Status Add(const Request& request) {
    const auto& part = static_cast<const v1::CallInPartsRequest&>(*request.message);
    if (unary_ == nullptr) unary_ = FindUnaryMethod(part.method());
    if (unary_ == nullptr) return NoSuchMethod(part.method());
    uploaded_bytes_ += std::ssize(part.data());
    const int64_t most = std::min<int64_t>(host().service.options().max_upload_bytes, INT_MAX);
    if (uploaded_bytes_ > most) {
      return OverLimit(v1::LIMIT_UPLOAD_SIZE, "the request is over the server's --max-upload-size of " +
                                                  FormatByteSize(static_cast<double>(most)));
    }
    if (absl::Status status =
            request.caller.tenant->memory.Extend(memory_, uploaded_bytes_, "the request's next part");
        !status.ok())
      return status;
    tail_ += part.data();
    if (tail_.size() >= kLeastSliceBytes) slices_.emplace_back(std::exchange(tail_, {}));
    return absl::OkStatus();
  }

  static absl::Status NoSuchMethod(const std::string& name) {
    return absl::InvalidArgumentError(
        "method: the first message must name a call with one request and one reply, such as "
        "\"CreateSession\", "
        "not " +
        Quote(name));
  }

  // A read fails alike when the caller has ended its stream and when it has gone. The first half of a request
  // may be a valid one, so they must be told apart: only to a caller that has gone can nothing be sent.
  void ConfirmEnd() {
    stream_.SendInitialMetadata(Then([this](bool ok) {
      if (ok) MakeCall();
    }));
  }

  void MakeCall() {
    absl::StatusOr<Caller> caller = Admit();
    if (!caller.ok()) return End(caller.status());
    if (unary_ == nullptr) return End(NoSuchMethod(""));
    caller->max_reply_bytes = INT_MAX;
    slices_.emplace_back(tail_);
    grpc::ByteBuffer whole(slices_.data(), slices_.size());
    slices_.clear();
    Parse(*caller, whole, unary_->empty_request, [this](const absl::StatusOr<Request>& request) {
      memory_.reset();
      if (!request.ok()) return End(request.status());
      Invoke(*unary_, *request,
             [this, &memory = request->caller.tenant->memory](const absl::StatusOr<grpc::ByteBuffer>& reply) {
               if (!reply.ok()) return End(reply.status());
               const int64_t held = static_cast<int64_t>(reply->Length()) - kUncountedReplyBytes;
               if (absl::Status status = memory.Extend(memory_, held, "the call was made, but its reply");
                   !status.ok())
                 return End(status);
               if (!reply->Dump(&slices_).ok()) return End(absl::InternalError("the reply cannot be read"));
               Write();
             });
    });
  }

  void Write() {
    if (next_slice_ == slices_.size()) return End(absl::OkStatus());
    grpc::Slice& slice = slices_[next_slice_];
    const size_t count = std::min(slice.size() - offset_, kReplyPartBytes);
    v1::CallInPartsResponse response;
    response.set_data(slice.begin() + offset_, count);
    offset_ += count;
    if (offset_ == slice.size()) {
      slice = grpc::Slice();
      offset_ = 0;
      ++next_slice_;
    }
    const grpc::Slice part(response.SerializeAsString());
    stream_.Write(grpc::ByteBuffer(&part, 1), Then([this](bool ok) {
                    if (ok) Write();
                  }));
  }

  void End(const absl::Status& status) {
    slices_.clear();
    memory_.reset();
    place_.reset();
    stream_.Finish(Outcome(status), ThenNothing());
  }

  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context()};
  grpc::ByteBuffer bytes_;
  Budget::Reservation place_, memory_;
  const UnaryMethod* unary_ = nullptr;
  int64_t uploaded_bytes_ = 0;
  std::vector<grpc::Slice> slices_;     // They hold first the request, and then the reply.
  std::string tail_;                    // The request's bytes after those.
  size_t next_slice_ = 0, offset_ = 0;  // How far the reply has been sent.
};

}  // namespace orrery::rpc
