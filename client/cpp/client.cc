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

std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMs);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  if (address.starts_with("127.") || address.starts_with("localhost:") || address.starts_with("[::1]")) {
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  }
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace

struct Client::Connection {
  absl::Status Explain(const grpc::Status& status) const {
    const grpc::StatusCode code = status.error_code();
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
    grpc::ClientContext context;
    if (wait == Wait::kBriefly) context.set_deadline(std::chrono::system_clock::now() + kPatience);
    const std::stop_callback canceller(stop, [&] { context.TryCancel(); });
    Response response;
    if (const grpc::Status status = (*stub.*method)(&context, request, &response); !status.ok())
      return Explain(status);
    return response;
  }

  template <typename Request, typename Response>
  absl::Status Stream(std::unique_ptr<grpc::ClientReader<Response>> (Stub::*method)(grpc::ClientContext*,
                                                                                    const Request&),
                      const Request& request, const FrameHandler& handle, const std::stop_token& stop) const {
    grpc::ClientContext context;
    const std::stop_callback canceller(stop, [&] { context.TryCancel(); });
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
  std::shared_ptr<grpc::Channel> channel = Dial(address);
  std::unique_ptr<Stub> stub = v1::SimulationService::NewStub(channel);
};

Client::Client(const std::string& address) : connection_(std::make_unique<Connection>(Connection{address})) {}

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
  v1::GetSessionRequest request;
  request.set_session_id(id);
  auto response = connection_->Call(&Stub::GetSession, request, Wait::kBriefly, stop);
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_session());
}

absl::StatusOr<v1::ListSessionsResponse> Client::ListSessions(const std::stop_token& stop) const {
  return connection_->Call(&Stub::ListSessions, v1::ListSessionsRequest(), Wait::kBriefly, stop);
}

absl::Status Client::DeleteSession(const std::string& id, const std::stop_token& stop) const {
  v1::DeleteSessionRequest request;
  request.set_session_id(id);
  return connection_->Call(&Stub::DeleteSession, request, Wait::kBriefly, stop).status();
}

absl::StatusOr<v1::GetServerInfoResponse> Client::GetServerInfo(const std::stop_token& stop) const {
  return connection_->Call(&Stub::GetServerInfo, v1::GetServerInfoRequest(), Wait::kBriefly, stop);
}

absl::StatusOr<v1::Frame> Client::Step(v1::StepRequest request, const std::stop_token& stop) const {
  if (!request.has_max_reply_bytes()) request.set_max_reply_bytes(std::numeric_limits<int32_t>::max());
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

}  // namespace orrery
