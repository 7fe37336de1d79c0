// The calls that stream a session's frames: Run and Watch.
#pragma once

#include <optional>
#include <utility>

#include "common/frame_parts.h"
#include "server/rpc/call.h"
#include "server/rpc/feed_reader.h"

namespace orrery::rpc {

// Opens a feed with the Service's kOpen. It writes one part of a frame at a time, and takes the next frame
// only when gRPC has sent them all. So flow control reaches back to the session.
template <typename In, typename Out, auto kOpen>
class FramesCall final : public Call {
 public:
  using Call::Call;

 private:
  std::shared_ptr<Call> Successor() const override { return Another<FramesCall>(); }

  void Accept(Continuation* tag) override {
    host().methods.RequestAsyncServerStreaming(method().index(), &context(), &bytes_, &writer_, &host().queue,
                                               &host().queue, tag);
  }

  void Begin() override {
    Receive(bytes_, In::default_instance(), [this](const absl::StatusOr<Request>& request) {
      if (!request.ok()) return End(request.status());
      max_bytes_ = request->caller.max_reply_bytes;
      StartWork([&] {
        reader_ = FeedReader::Open([&](FeedReader::Wake wake) {
          return (host().service.*kOpen)(request->caller, static_cast<const In&>(*request->message),
                                         std::move(wake));
        });
        return [reader = reader_] { reader->Close(); };
      });
      if (reader_) AwaitFrame();
    });
  }

  void AwaitFrame() {
    reader_->Next([this, self = shared_from_this()](Delivery delivery) {
      if (!delivery.end) return WriteFirstPart(std::move(delivery));
      reader_->Close();
      host().service.WhenKept(
          [this, self, end = *delivery.end](const absl::Status& kept) { End(kept.ok() ? end : kept); });
    });
  }

  void WriteFirstPart(Delivery delivery) {
    const auto response = std::make_shared<Out>();
    if (delivery.frame->layout_version() != layout_version_) *response->mutable_layout() = *delivery.layout;
    layout_version_ = delivery.frame->layout_version();
    parts_.emplace(std::move(delivery.frame));
    // A large layout gets the room of the arrays.
    const bool with_arrays = response->layout().ByteSizeLong() < kFramePartBytes / 2;
    parts_->Next(*response->mutable_frame(), with_arrays);
    Write(response, Shows::kSession);
  }

  // The first part has waited until the whole frame was kept.
  void WriteNextPart() {
    const auto response = std::make_shared<Out>();
    parts_->Next(*response->mutable_frame());
    Write(response, Shows::kNoSession);
  }

  void Write(std::shared_ptr<const Out> response, Shows shows) {
    if (parts_->done()) parts_.reset();
    Prepare(Answer{std::move(response), max_bytes_}, shows,
            [this](const absl::StatusOr<grpc::ByteBuffer>& part) {
              if (!part.ok()) return End(part.status());
              writer_.Write(*part, Then([this](bool ok) {
                if (!ok) return AbandonWork();
                if (parts_) return WriteNextPart();
                AwaitFrame();
              }));
            });
  }

  void End(const absl::Status& status) {
    AbandonWork();
    writer_.Finish(Outcome(status), ThenNothing());
  }

  grpc::ByteBuffer bytes_;
  grpc::ServerAsyncWriter<grpc::ByteBuffer> writer_{&context()};
  int64_t max_bytes_ = 0;
  std::shared_ptr<FeedReader> reader_;
  std::optional<FrameSplitter> parts_;
  int64_t layout_version_ = 0;
};

}  // namespace orrery::rpc
