#include "client/cpp/client.h"

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>
#include <mutex>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/frame_parts.h"
#include "common/grpc_status.h"
#include "common/problems.h"
#include "orrery/v1/service.grpc.pb.h"

namespace orrery {
namespace {

using Stub = v1::SimulationService::Stub;

constexpr int kConnectTimeoutMs = 5000;

// For calls that never wait for a simulation.
constexpr std::chrono::seconds kPatience{30};

enum class Wait { kBriefly, kForever };

// A server that has frozen, or gone without a word, is found out after a ping and its timeout.
constexpr int kPingMs = 20'000, kPingTimeoutMs = 20'000;

// Snapshots and large requests go in parts of at most this size.
constexpr int64_t kPartBytes = 1 << 20;

// A proxy would take these for its own machine.
bool IsLoopback(const std::string& address) {
  constexpr std::array kPrefixes = {"127.", "localhost:", "[::1]", "0.0.0.0:", "[::]"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return address.starts_with(prefix); });
}

size_t PartBytes(const v1::Limits& limits) {
  return static_cast<size_t>(std::clamp<int64_t>(limits.max_request_bytes() / 2, 1, kPartBytes));
}

std::shared_ptr<grpc::Channel> Dial(const std::string& address, const Credentials& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  if (IsLoopback(address)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(
      address,
      credentials.tls ? grpc::SslCredentials({credentials.tls_roots}) : grpc::InsecureChannelCredentials(),
      arguments);
}

template <typename Request>
Request RequestFor(const std::string& id) {
  Request request;
  request.set_session_id(id);
  return request;
}

template <typename Response>
absl::StatusOr<v1::Session> SessionOf(absl::StatusOr<Response> response) {
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_session());
}

constexpr int32_t kLargestReply = std::numeric_limits<int32_t>::max();

template <typename Request>
void AllowLargeReply(Request& request) {
  if (!request.has_max_reply_bytes()) request.set_max_reply_bytes(kLargestReply);
}

// Passes on each session's recovery warning once.
class RecoveryWarnings {
 public:
  void set_handler(Client::WarningHandler handle) { handle_ = std::move(handle); }

  bool IsNew(const std::string& id) {
    const std::lock_guard lock(mutex_);
    return handle_ && !told_.contains(id);
  }

  void Tell(const std::string& id, const std::string& warning) {
    if (!warning.empty() && handle_ && Remember(id)) handle_(id, warning);
  }

  // A reset ends a session's warning, so a later one is news again.
  void Forget(const std::string& id) {
    const std::lock_guard lock(mutex_);
    told_.erase(id);
  }

 private:
  bool Remember(const std::string& id) {
    const std::lock_guard lock(mutex_);
    return told_.insert(id).second;
  }

  Client::WarningHandler handle_;
  std::mutex mutex_;
  std::set<std::string> told_;  // The mutex guards it.
};

}  // namespace

struct Client::Connection {
  // One call's.
  struct Context : grpc::ClientContext {
    struct Cancel {
      void operator()() const { context->TryCancel(); }
      grpc::ClientContext* context;
    };

    Context(const Connection& connection, const std::stop_token& stop) : canceller(stop, Cancel{this}) {
      AddMetadata(kMaxReplyHeader, std::to_string(kLargestReply));
      if (!connection.credentials.token.empty())
        AddMetadata("authorization", "Bearer " + connection.credentials.token);
    }

    std::stop_callback<Cancel> canceller;
  };

  class Dialogue;

  template <typename Request, typename Response>
  using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

  absl::Status Explain(const grpc::Status& status, const std::stop_token& stop) const {
    grpc::StatusCode code = status.error_code();
    // A server that stops cancels the calls that are slow to read its last words.
    if (code == grpc::CANCELLED && !stop.stop_requested()) code = grpc::UNAVAILABLE;
    // Every error of the service has details. This one is gRPC's own, for a request that is far too large.
    if (code == grpc::RESOURCE_EXHAUSTED && status.error_details().empty()) {
      return OverLimit(v1::LIMIT_MESSAGE_SIZE,
                       "the request is over the server's --max-message-size: " + status.error_message());
    }
    if (code != grpc::UNAVAILABLE && code != grpc::DEADLINE_EXCEEDED && code != grpc::UNIMPLEMENTED)
      return FromGrpc(status);
    // Of gRPC's account of a failed connection, the end has the cause.
    const std::string& message = status.error_message();
    const size_t cause = message.starts_with("failed to connect") ? message.rfind(": ") : std::string::npos;
    return FromGrpc({code,
                     absl::StrCat("no service at ", address, ": ",
                                  message.substr(cause == std::string::npos ? 0 : cause + 2)),
                     status.error_details()});
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> CallWhole(Method<Request, Response> method, const Request& request, Wait wait,
                                     const std::stop_token& stop) const {
    Context context(*this, stop);
    if (wait == Wait::kBriefly) context.set_deadline(std::chrono::system_clock::now() + kPatience);
    Response response;
    if (const grpc::Status status = (*stub.*method)(&context, request, &response); !status.ok())
      return Explain(status, stop);
    return response;
  }

  absl::Status CallInParts(const google::protobuf::Message& request, const v1::Limits& limits,
                           google::protobuf::Message& response, const std::stop_token& stop) const {
    std::string bytes;
    if (!request.SerializeToString(&bytes))
      return OverLimit(v1::LIMIT_UPLOAD_SIZE, "the request is over 2 GiB, which no server takes");
    Context context(*this, stop);
    const auto stream = stub->CallInParts(&context);
    v1::CallInPartsRequest part;
    part.set_method(std::string(absl::StripSuffix(request.GetDescriptor()->name(), "Request")));
    for (size_t sent = 0; sent < bytes.size(); sent += PartBytes(limits)) {
      part.mutable_data()->assign(bytes, sent, PartBytes(limits));
      if (!stream->Write(part)) break;
    }
    stream->WritesDone();
    bytes.clear();
    for (v1::CallInPartsResponse reply; stream->Read(&reply);) bytes += reply.data();
    if (const grpc::Status status = stream->Finish(); !status.ok()) return Explain(status, stop);
    return response.ParseFromString(bytes) ? absl::OkStatus() : absl::DataLossError("the reply is malformed");
  }

  // Few servers refuse a request of one part, so only a larger one is worth asking for the limit first.
  template <typename Request, typename Response>
  absl::StatusOr<Response> CallAtAnySize(Method<Request, Response> method, const Request& request, Wait wait,
                                         const std::stop_token& stop) const {
    const auto bytes = static_cast<int64_t>(request.ByteSizeLong());
    if (bytes <= kPartBytes) {
      absl::StatusOr<Response> response = CallWhole(method, request, wait, stop);
      if (response.ok() || InfoOf(response.status()).limit() != v1::LIMIT_MESSAGE_SIZE) return response;
    }
    const auto info = CallWhole(&Stub::GetServerInfo, v1::GetServerInfoRequest(), Wait::kBriefly, stop);
    if (!info.ok()) return info.status();
    if (bytes <= info->limits().max_request_bytes()) return CallWhole(method, request, wait, stop);
    Response response;
    if (absl::Status status = CallInParts(request, info->limits(), response, stop); !status.ok())
      return status;
    return response;
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(Method<Request, Response> method, const Request& request, Wait wait,
                                const std::stop_token& stop) const {
    absl::StatusOr<Response> response = CallAtAnySize(method, request, wait, stop);
    if constexpr (requires { response->session(); }) {
      if (response.ok()) warnings.Tell(response->session().id(), response->session().recovery_warning());
    }
    return response;
  }

  template <typename Request, typename Response>
  absl::Status Stream(std::unique_ptr<grpc::ClientReader<Response>> (Stub::*method)(grpc::ClientContext*,
                                                                                    const Request&),
                      const Request& request, const FrameHandler& handle, const std::stop_token& stop) const {
    Context context(*this, stop);
    const auto reader = (*stub.*method)(&context, request);
    v1::Layout layout;
    FrameJoiner joiner;
    absl::Status own;
    for (Response response; own.ok() && reader->Read(&response);) {
      if (response.has_layout()) layout = response.layout();
      warnings.Tell(request.session_id(), response.frame().recovery_warning());
      absl::StatusOr<std::optional<v1::Frame>> frame = joiner.Add(std::move(*response.mutable_frame()));
      own = frame.status();
      if (own.ok() && frame->has_value()) own = handle(layout, **std::move(frame));
    }
    if (!own.ok()) context.TryCancel();
    const grpc::Status end = reader->Finish();
    return own.ok() ? Explain(end, stop) : own;
  }

  std::string address;
  Credentials credentials;
  std::shared_ptr<grpc::Channel> channel = Dial(address, credentials);
  std::unique_ptr<Stub> stub = v1::SimulationService::NewStub(channel);
  mutable RecoveryWarnings warnings;
};

class Client::Connection::Dialogue final : public Interaction {
 public:
  explicit Dialogue(const Connection& connection)
      : connection_(connection), context_(connection, {}), stream_(connection.stub->Interact(&context_)) {}

  ~Dialogue() override {
    context_.TryCancel();
    if (!end_) stream_->Finish();
  }

  bool Send(v1::StepRequest request) override {
    AllowLargeReply(request);
    return stream_->Write(request);
  }

  absl::StatusOr<v1::StepResponse> Receive() override {
    v1::StepResponse response;
    if (!end_ && !stream_->Read(&response)) end_ = connection_.Explain(stream_->Finish(), {});
    if (end_) return end_->ok() ? absl::UnavailableError("the server has ended the stream") : *end_;
    if (!response.has_error()) return response;
    return FromDetails(response.error());
  }

 private:
  const Connection& connection_;
  Context context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::StepRequest, v1::StepResponse>> stream_;
  std::optional<absl::Status> end_;
};

Client::Client(const std::string& address, const Credentials& credentials)
    : connection_(new Connection{address, credentials}) {}

Client::~Client() = default;

void Client::OnRecoveryWarning(WarningHandler handle) {
  connection_->warnings.set_handler(std::move(handle));
}

bool Client::WaitForServer(std::chrono::milliseconds patience) const {
  return connection_->channel->WaitForConnected(std::chrono::system_clock::now() + patience);
}

absl::StatusOr<v1::CreateSessionResponse> Client::CreateSession(const v1::Scene& scene,
                                                                const std::stop_token& stop) const {
  v1::CreateSessionRequest request;
  *request.mutable_scene() = scene;
  return connection_->Call(&Stub::CreateSession, request, Wait::kForever, stop);
}

absl::StatusOr<v1::ValidateSceneResponse> Client::ValidateScene(const v1::Scene& scene,
                                                                const std::stop_token& stop) const {
  v1::ValidateSceneRequest request;
  *request.mutable_scene() = scene;
  return connection_->Call(&Stub::ValidateScene, request, Wait::kForever, stop);
}

absl::StatusOr<v1::Session> Client::GetSession(const std::string& id, const std::stop_token& stop) const {
  return SessionOf(
      connection_->Call(&Stub::GetSession, RequestFor<v1::GetSessionRequest>(id), Wait::kBriefly, stop));
}

absl::StatusOr<v1::Scene> Client::GetScene(const std::string& id, const std::stop_token& stop) const {
  auto response =
      connection_->Call(&Stub::GetScene, RequestFor<v1::GetSceneRequest>(id), Wait::kForever, stop);
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_scene());
}

absl::StatusOr<v1::ListSessionsResponse> Client::ListSessions(const std::stop_token& stop) const {
  return connection_->Call(&Stub::ListSessions, v1::ListSessionsRequest(), Wait::kBriefly, stop);
}

absl::Status Client::DeleteSession(const std::string& id, const std::stop_token& stop) const {
  return connection_
      ->Call(&Stub::DeleteSession, RequestFor<v1::DeleteSessionRequest>(id), Wait::kBriefly, stop)
      .status();
}

absl::StatusOr<v1::GetServerInfoResponse> Client::GetServerInfo(const std::stop_token& stop) const {
  return connection_->Call(&Stub::GetServerInfo, v1::GetServerInfoRequest(), Wait::kBriefly, stop);
}

absl::StatusOr<v1::Frame> Client::Step(v1::StepRequest request, const std::stop_token& stop) const {
  AllowLargeReply(request);
  auto response = connection_->Call(&Stub::Step, request, Wait::kForever, stop);
  if (!response.ok()) return response.status();
  connection_->warnings.Tell(request.session_id(), response->frame().recovery_warning());
  return std::move(*response->mutable_frame());
}

absl::Status Client::Run(const v1::RunRequest& request, const FrameHandler& handle,
                         const std::stop_token& stop) const {
  return connection_->Stream(&Stub::Run, request, handle, stop);
}

absl::Status Client::Watch(const v1::WatchRequest& request, const FrameHandler& handle,
                           const std::stop_token& stop) const {
  return connection_->Stream(&Stub::Watch, request, handle, stop);
}

std::unique_ptr<Interaction> Client::Interact() const {
  return std::make_unique<Connection::Dialogue>(*connection_);
}

absl::StatusOr<v1::Session> Client::Play(const v1::PlayRequest& request, const std::stop_token& stop) const {
  return SessionOf(connection_->Call(&Stub::Play, request, Wait::kBriefly, stop));
}

absl::StatusOr<v1::StepManyResponse> Client::StepMany(v1::StepManyRequest request,
                                                      const std::stop_token& stop) const {
  AllowLargeReply(request);
  auto response = connection_->Call(&Stub::StepMany, request, Wait::kForever, stop);
  if (!response.ok()) return response;
  // The reply only says which sessions have a warning. GetSession passes on its text.
  for (const int index : response->recovery_warnings()) {
    if (index < 0 || index >= request.session_ids_size()) continue;
    const std::string& id = request.session_ids(index);
    if (connection_->warnings.IsNew(id)) GetSession(id, stop).IgnoreError();
  }
  return response;
}

absl::StatusOr<v1::Session> Client::Pause(const std::string& id, const std::stop_token& stop) const {
  return SessionOf(connection_->Call(&Stub::Pause, RequestFor<v1::PauseRequest>(id), Wait::kForever, stop));
}

absl::StatusOr<v1::Session> Client::ResetSession(const std::string& id, const std::stop_token& stop) const {
  return ResetSession(RequestFor<v1::ResetSessionRequest>(id), stop);
}

absl::StatusOr<v1::Session> Client::ResetSession(const v1::ResetSessionRequest& request,
                                                 const std::stop_token& stop) const {
  absl::StatusOr<v1::Session> session =
      SessionOf(connection_->Call(&Stub::ResetSession, request, Wait::kForever, stop));
  if (session.ok() && session->recovery_warning().empty()) connection_->warnings.Forget(session->id());
  return session;
}

absl::StatusOr<int64_t> Client::SaveSnapshot(const std::string& id, const PartHandler& handle,
                                             const std::stop_token& stop) const {
  Connection::Context context(*connection_, stop);
  const auto reader = connection_->stub->SaveSnapshot(&context, RequestFor<v1::SaveSnapshotRequest>(id));
  absl::Status own;
  int64_t step = 0;
  for (v1::SaveSnapshotResponse part; own.ok() && reader->Read(&part); step = part.step())
    own = handle(part.data());
  if (!own.ok()) context.TryCancel();
  own.Update(connection_->Explain(reader->Finish(), stop));
  if (!own.ok()) return own;
  return step;
}

absl::StatusOr<v1::RestoreSnapshotResponse> Client::RestoreSnapshot(std::string_view bytes,
                                                                    const std::stop_token& stop) const {
  const absl::StatusOr<v1::GetServerInfoResponse> info = GetServerInfo(stop);
  if (!info.ok()) return info.status();
  const size_t part_bytes = PartBytes(info->limits());
  Connection::Context context(*connection_, stop);
  v1::RestoreSnapshotResponse response;
  const auto writer = connection_->stub->RestoreSnapshot(&context, &response);
  v1::RestoreSnapshotRequest part;
  for (size_t sent = 0; sent < bytes.size(); sent += part_bytes) {
    part.mutable_data()->assign(bytes.substr(sent, part_bytes));
    if (!writer->Write(part)) break;
  }
  writer->WritesDone();
  if (const grpc::Status status = writer->Finish(); !status.ok()) return connection_->Explain(status, stop);
  return response;
}

absl::StatusOr<v1::Session> Client::ForkSession(const v1::ForkSessionRequest& request,
                                                const std::stop_token& stop) const {
  return SessionOf(connection_->Call(&Stub::ForkSession, request, Wait::kForever, stop));
}

absl::StatusOr<v1::Session> Client::KeepSession(const std::string& id, double seconds,
                                                const std::stop_token& stop) const {
  auto request = RequestFor<v1::KeepSessionRequest>(id);
  request.set_keep_seconds(seconds);
  return SessionOf(connection_->Call(&Stub::KeepSession, request, Wait::kBriefly, stop));
}

absl::StatusOr<std::string> Client::ShareSession(const std::string& id, bool renew,
                                                 const std::stop_token& stop) const {
  auto request = RequestFor<v1::ShareSessionRequest>(id);
  request.set_renew(renew);
  const auto response = connection_->Call(&Stub::ShareSession, request, Wait::kBriefly, stop);
  if (!response.ok()) return response.status();
  return response->watch_token();
}

}  // namespace orrery
