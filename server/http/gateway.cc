#include "server/http/gateway.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/error_info.h"
#include "common/grpc_status.h"
#include "common/text/byte_size.h"
#include "server/http/grpc_web.h"
#include "server/http/quota.h"
#include "server/session/mutex.h"

namespace orrery::http {
namespace {

// Every tag on the queue is one of these. The listener's thread calls it and deletes it.
using Continuation = std::function<void(bool ok)>;

// Calls start under its lock, and only while it has a channel, because gRPC crashes at a call inside the
// process to a server that has been shut down.
struct Gate {
  Mutex mutex;
  Condition call_ended;
  std::shared_ptr<grpc::Channel> channel ABSL_GUARDED_BY(mutex);
  int open_calls ABSL_GUARDED_BY(mutex) = 0;
};

// What all calls share. The quotas belong to the listener's thread.
struct CallContext {
  const Limits limits;
  Quota calls{limits.calls}, body_bytes{limits.body_bytes};
  Gate gate;
  grpc::CompletionQueue queue;
};

bool NeedsToken(const std::string& method) {
  return !method.starts_with("/grpc.health.v1.Health/") &&
         !method.starts_with("/grpc.reflection.v1.ServerReflection/") &&
         !method.starts_with("/grpc.reflection.v1alpha.ServerReflection/");
}

std::string Size(int64_t bytes) { return FormatByteSize(static_cast<double>(bytes)); }

// One call. It collects the request's messages, writes them to the service, and reads one reply whenever the
// connection has sent the one before.
class Relay final : public Exchange, public std::enable_shared_from_this<Relay> {
 public:
  Relay(const Request& request, std::optional<Payer> payer, CallContext& shared)
      : shared_(shared),
        method_(request.path),
        payer_(std::move(payer)),
        decoder_(RequestEncoding(request)),
        encoder_(ResponseEncoding(request)) {
    CopyHeaders(request);
    has_call_slot_ = payer_ && shared_.calls.Take(*payer_, 1);
    if (payer_ && !has_call_slot_) {
      const Limits::Shares& most = shared_.limits.calls;
      refusal_ = OverLimit(v1::LIMIT_CALLS,
                           absl::StrCat("the HTTP port has too many calls under way: it takes ", most.all,
                                        ", and ", most.tenant, " from one tenant. Wait for some to end"));
    }
  }

  ~Relay() override {
    if (!has_call_slot_) return;
    shared_.calls.Return(*payer_, 1);
    shared_.body_bytes.Return(*payer_, charged_bytes_);
  }

  bool is_protected() const override { return has_call_slot_; }

  bool wants_body() const override { return refusal_.ok() && !lacks_token(); }

  void Receive(std::string_view bytes) override {
    refusal_.Update(decoder_.Add(bytes));
    if (refusal_.ok()) refusal_ = ChargeBody();
  }

  void Start() override {
    // A stranger's body takes no memory. The handler refuses an empty message as it would on the gRPC port.
    if (lacks_token()) {
      const grpc::Slice nothing;
      requests().emplace_back(&nothing, 1);
    }
    if (refusal_.ok()) refusal_ = decoder_.Finish();
    if (refusal_.ok()) refusal_ = StartCall();
    if (refusal_.ok()) return;
    encoder_.AddTrailers(ToGrpc(refusal_));
    has_trailers_ = true;
  }

  void Pull(Deliver deliver) override {
    deliver_ = std::move(deliver);
    Advance();
  }

  void Cancel() override {
    is_cancelled_ = true;
    deliver_ = nullptr;
    if (call_) context_.TryCancel();
    Advance();
  }

 private:
  bool lacks_token() const { return !payer_ && NeedsToken(method_); }
  std::deque<grpc::ByteBuffer>& requests() { return decoder_.messages(); }

  void CopyHeaders(const Request& request) {
    for (const char* name : {"authorization", "orrery-max-reply-bytes"}) {
      std::string value = request.Header(name);
      // gRPC aborts at metadata that is not printable.
      std::replace_if(
          value.begin(), value.end(), [](unsigned char letter) { return !absl::ascii_isprint(letter); }, '?');
      if (!value.empty()) context_.AddMetadata(name, value);
    }
    if (const auto timeout = TimeoutOf(request))
      context_.set_deadline(std::chrono::system_clock::now() + *timeout);
  }

  // Bytes count as they arrive, so a length that is only announced holds nothing. They count until the call
  // ends, because the service keeps the request that long.
  absl::Status ChargeBody() {
    const Limits& limits = shared_.limits;
    const int64_t bytes = decoder_.bytes();
    if (bytes > limits.message_bytes + static_cast<int64_t>(kPrefixBytes)) {
      return OverLimit(v1::LIMIT_MESSAGE_SIZE, "the request is over the server's --max-message-size of " +
                                                   Size(limits.message_bytes));
    }
    const int64_t messages = std::ssize(requests());
    if (!payer_) {
      if (bytes <= kSmallBody && messages <= kMostMessagesWithoutToken) return absl::OkStatus();
      return OverLimit(v1::LIMIT_MESSAGE_SIZE,
                       absl::StrCat("without a token, a request has at most ", Size(kSmallBody), " and ",
                                    kMostMessagesWithoutToken, " messages"));
    }
    const int64_t memory = bytes + messages * kMessageOverhead;
    if (memory <= kSmallBody) return absl::OkStatus();
    if (!shared_.body_bytes.Take(*payer_, memory - charged_bytes_)) {
      return OverLimit(v1::LIMIT_CALLS,
                       absl::StrCat("the HTTP port has too many large requests under way: it holds ",
                                    Size(limits.body_bytes.all), ", and ", Size(limits.body_bytes.tenant),
                                    " from one tenant. Wait for some to end"));
    }
    charged_bytes_ = memory;
    return absl::OkStatus();
  }

  // A tag that keeps this call alive, and counts it as open until its last operation is over.
  Continuation* Then(void (Relay::*step)(bool ok)) {
    ++operations_;
    return new Continuation([this, self = shared_from_this(), step](bool ok) {
      (this->*step)(ok);
      Advance();
      --operations_;
      if (operations_ > 0 || !has_trailers_) return;
      const MutexLock lock(shared_.gate.mutex);
      --shared_.gate.open_calls;
      shared_.gate.call_ended.NotifyAll();
    });
  }

  absl::Status StartCall() {
    const MutexLock lock(shared_.gate.mutex);
    if (!shared_.gate.channel) return absl::UnavailableError("the server is shutting down");
    ++shared_.gate.open_calls;
    call_ = grpc::GenericStub(shared_.gate.channel).PrepareCall(&context_, method_, &shared_.queue);
    call_->StartCall(Then(&Relay::OnStarted));
    return absl::OkStatus();
  }

  void OnStarted(bool ok) {
    if (!ok) return call_->Finish(&status_, Then(&Relay::OnFinished));
    may_read_ = true;
    WriteNext(ok);
  }

  void WriteNext(bool ok) {
    if (!ok || is_cancelled_ || has_last_reply_ || requests().empty()) return;
    grpc::WriteOptions options;
    if (requests().size() == 1) options.set_last_message();
    call_->Write(requests().front(), options, Then(&Relay::WriteNext));
    requests().pop_front();
  }

  void OnRead(bool ok) {
    if (!ok) {
      has_last_reply_ = true;
      return call_->Finish(&status_, Then(&Relay::OnFinished));
    }
    if (!is_cancelled_) encoder_.AddMessage(reply_);
    reply_.Clear();
    may_read_ = true;
  }

  void OnFinished(bool /*ok*/) {
    if (!is_cancelled_) encoder_.AddTrailers(status_);
    has_trailers_ = true;
  }

  // Gives the connection the piece that it waits for, or reads the next reply. A cancelled call reads on to
  // its end.
  void Advance() {
    if (deliver_ && !encoder_.empty()) {
      std::string piece = encoder_.TakePiece();
      std::exchange(deliver_, nullptr)(std::move(piece), has_trailers_ && encoder_.empty());
    } else if (may_read_ && (deliver_ || is_cancelled_)) {
      may_read_ = false;
      call_->Read(&reply_, Then(&Relay::OnRead));
    }
  }

  CallContext& shared_;
  const std::string method_;
  const std::optional<Payer> payer_;
  bool has_call_slot_ = false;
  int64_t charged_bytes_ = 0;
  absl::Status refusal_;  // The gateway's own error, with which the call never reaches the service.

  BodyDecoder decoder_;
  BodyEncoder encoder_;
  Deliver deliver_;

  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  grpc::ByteBuffer reply_;
  grpc::Status status_;
  int operations_ = 0;  // How many tags of this call gRPC has yet to return.
  bool may_read_ = false, has_last_reply_ = false, has_trailers_ = false, is_cancelled_ = false;
};

class QueueGateway final : public Gateway {
 public:
  QueueGateway(std::shared_ptr<grpc::Channel> channel, Identify identify, const Limits& limits,
               Listener& listener)
      : identify_(std::move(identify)), shared_{limits} {
    const MutexLock lock(shared_.gate.mutex);
    shared_.gate.channel = std::move(channel);
    thread_ = std::thread([this, &listener] { Poll(listener); });
  }

  Response Answer(const Request& request) override {
    Response response;
    response.headers = {{"Content-Type", ContentType(ResponseEncoding(request))},
                        {"Cache-Control", "no-store"},
                        {"X-Accel-Buffering", "no"}};
    response.exchange = std::make_shared<Relay>(request, identify_(request.Header("authorization")), shared_);
    return response;
  }

  void RefuseCalls() override {
    const MutexLock lock(shared_.gate.mutex);
    shared_.gate.channel = nullptr;
  }

  void Stop() override {
    RefuseCalls();
    AwaitEndOfCalls();
    shared_.queue.Shutdown();
    thread_.join();
  }

 private:
  void AwaitEndOfCalls() {
    const MutexLock lock(shared_.gate.mutex);
    while (shared_.gate.open_calls > 0) shared_.gate.call_ended.Wait(shared_.gate.mutex);
  }

  void Poll(Listener& listener) {
    void* tag = nullptr;
    bool ok = false;
    while (shared_.queue.Next(&tag, &ok)) {
      listener.Post([tag, ok] {
        const std::unique_ptr<Continuation> continuation(static_cast<Continuation*>(tag));
        (*continuation)(ok);
      });
    }
  }

  const Identify identify_;
  CallContext shared_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Gateway> Gateway::Start(std::shared_ptr<grpc::Channel> channel, Identify identify,
                                        const Limits& limits, Listener& listener) {
  return std::make_unique<QueueGateway>(std::move(channel), std::move(identify), limits, listener);
}

}  // namespace orrery::http
