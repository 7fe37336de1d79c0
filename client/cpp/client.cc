#include "client/cpp/client.h"

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <limits>
#include <optional>

#include "absl/strings/str_cat.h"
#include "common/frame_parts.h"
#include "common/grpc_status.h"
#include "orrery/v1/service.grpc.pb.h"

namespace orrery {
namespace {

using Stub = v1::SimulationService::Stub;

constexpr int kConnectTimeoutMs = 5000;

// For calls that never wait for a simulation.
constexpr std::chrono::seconds kPatience{30};

enum class Wait { kBriefly, kForever };

std::shared_ptr<grpc::Channel> Dial(const std::string& address, const Credentials& credentials) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // So that a call notices a server that has gone without a word.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  if (address.starts_with("127.") || address.starts_with("localhost:") || address.starts_with("[::1]")) {
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  }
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

template <typename Request>
void AllowLargeReply(Request& request) {
  if (!request.has_max_reply_bytes()) request.set_max_reply_bytes(std::numeric_limits<int32_t>::max());
}

}  // namespace

struct Client::Connection {
  // One call's.
  struct Context : grpc::ClientContext {
    struct Cancel {
      void operator()() const { context->TryCancel(); }
      grpc::ClientContext* context;
    };

    Context(const Connection& connection, const std::stop_token& stop) : canceller(stop, Cancel{this}) {
      if (!connection.credentials.token.empty())
        AddMetadata("authorization", "Bearer " + connection.credentials.token);
    }

    std::stop_callback<Cancel> canceller;
  };

  class Dialogue;

  absl::Status Explain(const grpc::Status& status) const {
    const grpc::StatusCode code = status.error_code();
    if (code == grpc::RESOURCE_EXHAUSTED && status.error_message().starts_with("Received message larger"))
      return absl::ResourceExhaustedError("the request is over the server's --max-message-size");
    if (code != grpc::UNAVAILABLE && code != grpc::DEADLINE_EXCEEDED && code != grpc::UNIMPLEMENTED)
      return FromGrpc(status);
    // Of gRPC's account of a failed connection, the end has the cause.
    const std::string& message = status.error_message();
    const size_t cause = message.starts_with("failed to connect") ? message.rfind(": ") : std::string::npos;
    return {static_cast<absl::StatusCode>(code),
            absl::StrCat("no service at ", address, ": ",
                         message.substr(cause == std::string::npos ? 0 : cause + 2))};
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                                const Request& request, Wait wait, const std::stop_token& stop) const {
    Context context(*this, stop);
    if (wait == Wait::kBriefly) context.set_deadline(std::chrono::system_clock::now() + kPatience);
    Response response;
    if (const grpc::Status status = (*stub.*method)(&context, request, &response); !status.ok())
      return Explain(status);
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
      absl::StatusOr<std::optional<v1::Frame>> frame = joiner.Add(std::move(*response.mutable_frame()));
      own = frame.status();
      if (own.ok() && frame->has_value()) own = handle(layout, **std::move(frame));
    }
    if (!own.ok()) context.TryCancel();
    const grpc::Status end = reader->Finish();
    return own.ok() ? Explain(end) : own;
  }

  std::string address;
  Credentials credentials;
  std::shared_ptr<grpc::Channel> channel = Dial(address, credentials);
  std::unique_ptr<Stub> stub = v1::SimulationService::NewStub(channel);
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
    if (!end_ && !stream_->Read(&response)) end_ = connection_.Explain(stream_->Finish());
    if (end_) return end_->ok() ? absl::UnavailableError("the server has ended the stream") : *end_;
    if (!response.has_error()) return response;
    return FromGrpc({static_cast<grpc::StatusCode>(response.error().code()), response.error().message(),
                     response.error().SerializeAsString()});
  }

 private:
  const Connection& connection_;
  Context context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::StepRequest, v1::StepResponse>> stream_;
  std::optional<absl::Status> end_;
};

Client::Client(const std::string& address, const Credentials& credentials)
    : connection_(std::make_unique<Connection>(Connection{address, credentials})) {}

Client::~Client() = default;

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
  return connection_->Call(&Stub::StepMany, request, Wait::kForever, stop);
}

absl::StatusOr<v1::Session> Client::Pause(const std::string& id, const std::stop_token& stop) const {
  return SessionOf(connection_->Call(&Stub::Pause, RequestFor<v1::PauseRequest>(id), Wait::kForever, stop));
}

absl::StatusOr<v1::Session> Client::ResetSession(const std::string& id, const std::stop_token& stop) const {
  return SessionOf(
      connection_->Call(&Stub::ResetSession, RequestFor<v1::ResetSessionRequest>(id), Wait::kForever, stop));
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
  own.Update(connection_->Explain(reader->Finish()));
  if (!own.ok()) return own;
  return step;
}

absl::StatusOr<v1::RestoreSnapshotResponse> Client::RestoreSnapshot(std::string_view bytes,
                                                                    const std::stop_token& stop) const {
  const absl::StatusOr<v1::GetServerInfoResponse> info = GetServerInfo(stop);
  if (!info.ok()) return info.status();
  const auto part_bytes =
      static_cast<size_t>(std::clamp<int64_t>(info->limits().max_request_bytes() / 2, 1, 1 << 20));
  Connection::Context context(*connection_, stop);
  v1::RestoreSnapshotResponse response;
  const auto writer = connection_->stub->RestoreSnapshot(&context, &response);
  v1::RestoreSnapshotRequest part;
  for (size_t sent = 0; sent < bytes.size(); sent += part_bytes) {
    part.mutable_data()->assign(bytes.substr(sent, part_bytes));
    if (!writer->Write(part)) break;
  }
  writer->WritesDone();
  if (const grpc::Status status = writer->Finish(); !status.ok()) return connection_->Explain(status);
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
