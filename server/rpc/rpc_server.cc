#include "server/rpc/rpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

#include "server/rpc/feed_calls.h"
#include "server/rpc/interact_call.h"
#include "server/rpc/listen_address.h"
#include "server/rpc/snapshot_calls.h"
#include "server/rpc/unary_call.h"
#include "server/telemetry/log.h"

namespace orrery {
namespace rpc {
namespace {

using Methods = v1::SimulationService::AsyncService;

constexpr std::chrono::milliseconds kGrace{500};

// A caller who has gone without a word is found out after a ping and its timeout.
constexpr int kPingMs = 60'000, kPingTimeoutMs = 20'000;

template <typename Kind>
void Listen(const Host& host, const char* method) {
  std::make_shared<Kind>(host, method)->Listen();
}

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const std::optional<TlsFiles>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({tls->key, tls->certificates});
  return grpc::SslServerCredentials(options);
}

void ListenForAll(const Host& host) {
  using namespace v1;  // NOLINT(google-build-using-namespace)
  Listen<UnaryCall<CreateSessionRequest, CreateSessionResponse, &Methods::RequestCreateSession,
                   &Service::CreateSession>>(host, "CreateSession");
  Listen<UnaryCall<GetSessionRequest, GetSessionResponse, &Methods::RequestGetSession, &Service::GetSession>>(
      host, "GetSession");
  Listen<UnaryCall<ListSessionsRequest, ListSessionsResponse, &Methods::RequestListSessions,
                   &Service::ListSessions>>(host, "ListSessions");
  Listen<UnaryCall<DeleteSessionRequest, DeleteSessionResponse, &Methods::RequestDeleteSession,
                   &Service::DeleteSession>>(host, "DeleteSession");
  Listen<UnaryCall<ValidateSceneRequest, ValidateSceneResponse, &Methods::RequestValidateScene,
                   &Service::ValidateScene>>(host, "ValidateScene");
  Listen<UnaryCall<GetServerInfoRequest, GetServerInfoResponse, &Methods::RequestGetServerInfo,
                   &Service::GetServerInfo>>(host, "GetServerInfo");
  Listen<UnaryCall<PlayRequest, PlayResponse, &Methods::RequestPlay, &Service::Play>>(host, "Play");
  Listen<UnaryCall<PauseRequest, PauseResponse, &Methods::RequestPause, &Service::Pause>>(host, "Pause");
  Listen<UnaryCall<ForkSessionRequest, ForkSessionResponse, &Methods::RequestForkSession,
                   &Service::ForkSession>>(host, "ForkSession");
  Listen<UnaryCall<KeepSessionRequest, KeepSessionResponse, &Methods::RequestKeepSession,
                   &Service::KeepSession>>(host, "KeepSession");
  Listen<UnaryCall<ShareSessionRequest, ShareSessionResponse, &Methods::RequestShareSession,
                   &Service::ShareSession>>(host, "ShareSession");
  Listen<UnaryCall<ReadSceneRequest, ReadSceneResponse, &Methods::RequestReadScene, &Service::ReadScene>>(
      host, "ReadScene");
  Listen<UnaryCall<GetSceneRequest, GetSceneResponse, &Methods::RequestGetScene, &Service::GetScene>>(
      host, "GetScene");
  Listen<UnaryCall<ResetSessionRequest, ResetSessionResponse, &Methods::RequestResetSession,
                   &Service::ResetSession>>(host, "ResetSession");
  Listen<UnaryCall<StepManyRequest, StepManyResponse, &Methods::RequestStepMany, &Service::StepMany>>(
      host, "StepMany");
  Listen<StepCall>(host, "Step");
  Listen<StreamCall<RunRequest, RunResponse, &Methods::RequestRun, &Service::Run>>(host, "Run");
  Listen<StreamCall<WatchRequest, WatchResponse, &Methods::RequestWatch, &Service::Watch>>(host, "Watch");
  Listen<InteractCall>(host, "Interact");
  Listen<SaveCall>(host, "SaveSnapshot");
  Listen<RestoreCall>(host, "RestoreSnapshot");
}

class GrpcServer final : public RpcServer {
 public:
  explicit GrpcServer(Service& service) : service_(service) {}

  ~GrpcServer() override {
    if (server_) {
      server_->GetHealthCheckService()->Shutdown();
      service_.Close();
      server_->Shutdown(std::chrono::system_clock::now() + kGrace);
      calls_.WaitForNone();
    }
    queue_->Shutdown();
    Poll();
    for (std::thread& thread : pollers_) thread.join();
  }

  bool Start(const std::string& address, const std::optional<TlsFiles>& tls, int pollers) {
    gpr_set_log_function([](gpr_log_func_args* entry) {
      Log(LogLevel::kWarning, "grpc", {{"message", entry->message}});
    });
    // Never undone: once a write has had to wait, shutting the library down would take ten seconds.
    grpc_init();
    // Debian builds Abseil with this debugging aid on, which costs a tenth of each call.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(address, CredentialsOf(tls), &port);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMs);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMs);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
    // gRPC's own refusal cannot name the limit, so it only stops what is far over it.
    builder.SetMaxReceiveMessageSize(
        static_cast<int>(std::min<int64_t>(service_.options().max_message_bytes + (16 << 20), INT_MAX)));
    builder.RegisterService(&methods_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) return false;

    address_ =
        IsUnixAddress(address) ? address : absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
    server_->GetHealthCheckService()->SetServingStatus(v1::SimulationService::service_full_name(), true);
    ListenForAll(host_.emplace(Host{methods_, *queue_, service_, calls_}));
    for (int i = 0; i < pollers; ++i) pollers_.emplace_back([this] { Poll(); });
    return true;
  }

  const std::string& address() const override { return address_; }

  std::shared_ptr<grpc::Channel> InnerChannel() override {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    return server_->InProcessChannel(arguments);
  }

 private:
  void Poll() {
    void* tag = nullptr;
    bool ok = false;
    while (queue_->Next(&tag, &ok)) {
      const std::unique_ptr<Continuation> continuation(static_cast<Continuation*>(tag));
      (*continuation)(ok);
    }
  }

  Service& service_;
  Methods methods_;
  CallCount calls_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<Host> host_;
  std::vector<std::thread> pollers_;
  std::string address_;
};

}  // namespace
}  // namespace rpc

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const std::string& address,
                                                            const std::optional<TlsFiles>& tls,
                                                            Service& service) {
  if (absl::Status status = rpc::CheckListenAddress(address); !status.ok()) return status;
  auto server = std::make_unique<rpc::GrpcServer>(service);
  if (!server->Start(address, tls, std::clamp(service.options().threads / 4, 1, 8)))
    return rpc::CannotListen(address, absl::UnavailableError("gRPC could not bind it"));
  return server;
}

}  // namespace orrery
