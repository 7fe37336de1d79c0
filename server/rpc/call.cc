#include "server/rpc/call.h"

#include <google/protobuf/arena.h>

#include <climits>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/error_info.h"
#include "common/grpc_status.h"
#include "common/text/byte_size.h"
#include "common/text/quote.h"
#include "server/rpc/abridge.h"
#include "server/rpc/request_parser.h"
#include "server/telemetry/log.h"

namespace orrery::rpc {
namespace {

// A reply of up to this size is serialised in about a millisecond, by the thread that has it.
constexpr int64_t kSmallReplyBytes = 2 << 20;

std::optional<std::string_view> Header(const grpc::ServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return std::nullopt;
  return std::string_view(found->second.data(), found->second.size());
}

absl::Status ReadMaxReplyBytes(std::string_view text, Caller& caller) {
  int64_t bytes = 0;
  if (!absl::SimpleAtoi({text.data(), text.size()}, &bytes) || bytes < caller.max_reply_bytes) {
    return absl::InvalidArgumentError(absl::StrCat(kMaxReplyHeader, ": must be a whole number of at least ",
                                                   caller.max_reply_bytes, ", not ", Quote(text)));
  }
  caller.max_reply_bytes = std::min<int64_t>(bytes, INT_MAX);
  return absl::OkStatus();
}

absl::StatusOr<grpc::ByteBuffer> Serialised(const Message& message) {
  grpc::ByteBuffer bytes;
  bool is_own = false;
  const grpc::Status status = grpc::SerializationTraits<Message>::Serialize(message, &bytes, &is_own);
  if (!status.ok()) return FromGrpc(status);
  return bytes;
}

absl::StatusOr<grpc::ByteBuffer> SerialisedToFit(const Answer& answer, int64_t whole_bytes) {
  if (whole_bytes <= answer.max_bytes) return Serialised(*answer.message);
  const absl::StatusOr<std::unique_ptr<Message>> abridged = Abridged(answer);
  if (!abridged.ok()) return abridged.status();
  return Serialised(**abridged);
}

// It may hold millions of small messages. If each were freed by itself, the allocator would later stall
// another tenant's thread to merge them. Even so it is freed by a helper.
struct LargeRequest {
  static google::protobuf::ArenaOptions LargeBlocks() {
    google::protobuf::ArenaOptions options;
    options.max_block_size = 1 << 20;
    return options;
  }

  std::shared_ptr<Call> call;  // While the call lives, so do the helpers.
  Budget::Reservation memory;
  google::protobuf::Arena arena{LargeBlocks()};
  Message* message = nullptr;
  grpc::ByteBuffer bytes;
};

std::shared_ptr<LargeRequest> NewLargeRequest(ThreadCache& helpers) {
  return {new LargeRequest, [&helpers](LargeRequest* request) {
            if (!helpers.Start([request] { delete request; })) delete request;
          }};
}

}  // namespace

void Call::Listen() {
  // With several pollers, this may come before Begin.
  Continuation* const over = Then([this](bool /*ok*/) {
    if (context_.IsCancelled() || code_ != absl::StatusCode::kOk) AbandonWork();
  });
  context_.AsyncNotifyWhenDone(over);
  Accept(Then([this, over](bool ok) {
    if (!ok) {
      delete over;  // gRPC never returns this tag for a call that did not begin.
      return;
    }
    began_ = std::chrono::steady_clock::now();
    Begin();
    Successor()->Listen();
  }));
}

absl::StatusOr<Caller> Call::Admit() {
  absl::StatusOr<Caller> caller = host_.service.Authenticate(Header(context_, "authorization").value_or(""));
  if (absl::IsUnauthenticated(caller.status())) {
    Log(LogLevel::kWarning, "caller_refused",
        {{"method", method_.name()},
         {"peer", context_.peer()},
         {"cause", std::string(caller.status().message())}});
  }
  const std::optional<std::string_view> limit = Header(context_, kMaxReplyHeader);
  if (!caller.ok() || !limit) return caller;
  if (absl::Status status = ReadMaxReplyBytes(*limit, *caller); !status.ok()) return status;
  return caller;
}

void Call::Receive(grpc::ByteBuffer& bytes, const Message& empty, Service::Reply<Request> then) {
  absl::StatusOr<Caller> caller = Admit();
  const int64_t most = host_.service.options().max_message_bytes;
  if (caller.ok() && std::cmp_greater(bytes.Length(), most)) {
    caller = OverLimit(v1::LIMIT_MESSAGE_SIZE,
                       absl::StrCat("the request has ", bytes.Length(),
                                    " bytes, which is over the server's --max-message-size of ",
                                    FormatByteSize(static_cast<double>(most)),
                                    ". Send it in smaller parts, with CallInParts"));
  }
  if (caller.ok()) return Parse(*caller, bytes, empty, std::move(then));
  bytes.Clear();
  then(caller.status());
}

void Call::Parse(const Caller& caller, grpc::ByteBuffer& bytes, const Message& empty,
                 Service::Reply<Request> then) {
  if (bytes.Length() <= kSmallRequestBytes) {
    std::shared_ptr<Message> message(empty.New());
    if (absl::Status status = ParseSmallRequest(bytes, *message); !status.ok()) return then(status);
    return then(Request{caller, std::move(message)});
  }
  const std::shared_ptr<LargeRequest> request = NewLargeRequest(host_.helpers);
  request->call = shared_from_this();
  request->message = empty.New(&request->arena);
  request->bytes.Swap(&bytes);
  const auto parse = [request, &tenant = *caller.tenant](Executor& executor) {
    absl::StatusOr<Budget::Reservation> memory =
        ParseLargeRequest(request->bytes, *request->message, tenant.memory, executor);
    if (!memory.ok()) return memory.status();
    request->memory = *std::move(memory);
    return absl::OkStatus();
  };
  const auto done = [request, caller, then = std::move(then)](const absl::Status& status) {
    request->bytes.Clear();
    if (!status.ok()) return then(status);
    then(Request{caller, {request, request->message}});
  };
  StartWork([&] { return host_.service.RunTask(caller, parse, done); });
}

void Call::Invoke(const UnaryMethod& method, const Request& request, Service::Reply<grpc::ByteBuffer> then) {
  StartWork([&] {
    return method.start(
        host_.service, request.caller, *request.message,
        [this, self = shared_from_this(), held = request.message, shows = method.shows,
         then = std::move(then)](absl::StatusOr<Answer> answer) { Prepare(std::move(answer), shows, then); });
  });
}

// It serialises first, so that the thread which keeps changes has little to do for each reply.
void Call::Prepare(absl::StatusOr<Answer> answer, Shows shows, Service::Reply<grpc::ByteBuffer> then) {
  if (!answer.ok()) return Release(answer.status(), shows, std::move(then));
  const auto bytes = static_cast<int64_t>(answer->message->ByteSizeLong());
  if (bytes <= kSmallReplyBytes) return Release(SerialisedToFit(*answer, bytes), shows, std::move(then));
  const auto serialise = [this, self = shared_from_this(), large = *std::move(answer), bytes, shows,
                          then = std::move(then)] { Release(SerialisedToFit(large, bytes), shows, then); };
  if (!host_.helpers.Start(serialise)) serialise();
}

void Call::Release(absl::StatusOr<grpc::ByteBuffer> bytes, Shows shows,
                   Service::Reply<grpc::ByteBuffer> then) {
  if (shows == Shows::kNoSession) return then(std::move(bytes));
  host_.service.WhenKept([self = shared_from_this(), bytes = std::move(bytes),
                          then = std::move(then)](const absl::Status& kept) {
    if (!kept.ok()) return then(kept);
    then(bytes);
  });
}

void Call::StartWork(absl::FunctionRef<Service::Abandon()> start) {
  int64_t number = 0;
  {
    const MutexLock lock(mutex_);
    if (is_abandoned_) return;
    ++works_started_;
    number = works_started_;
  }
  Service::Abandon abandon = start();
  {
    // This work may be done already, and the next under way.
    const MutexLock lock(mutex_);
    if (number != works_started_) return;
    if (!is_abandoned_) return abandon_.swap(abandon);
  }
  if (abandon) abandon();
}

void Call::AbandonWork() {
  Service::Abandon abandon;
  {
    const MutexLock lock(mutex_);
    is_abandoned_ = true;
    abandon.swap(abandon_);
  }
  if (abandon) abandon();
}

grpc::Status Call::Outcome(const absl::Status& status) {
  code_ = status.code();
  return ToGrpc(status);
}

// Messages are left out, since they may quote what a caller has put in the wrong place.
void Call::Report() const {
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - *began_).count();
  host_.service.metrics().CountCall(method_.name(), code_, seconds);
  const LogLevel level = code_ == absl::StatusCode::kResourceExhausted ? LogLevel::kInfo : LogLevel::kDebug;
  if (IsLogged(level))
    Log(level, "call",
        {{"method", method_.name()}, {"code", absl::StatusCodeToString(code_)}, {"seconds", seconds}});
}

}  // namespace orrery::rpc
