#include "server/rpc/rpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

#include "server/rpc/frames_call.h"
#include "server/rpc/interact_call.h"
#include "server/rpc/listen_address.h"
#include "server/rpc/parts_call.h"
#include "server/rpc/reflection.h"
#include "server/rpc/snapshot_calls.h"
#include "server/rpc/unary_call.h"
#include "server/telemetry/log.h"

namespace orrery {
namespace rpc {
namespace {

constexpr std::chrono::milliseconds kGrace{500};

// A caller who has gone without a word is found out after a ping and its timeout.
constexpr int kPingMs = 60'000, kPingTimeoutMs = 20'000;

// A call starts its successor after its own work, so that the caller does not wait for that. Spare listeners
// take the next callers meanwhile.
constexpr int kListeners = 8;

template <typename Kind>
void Listen(const Host& host, std::string_view name) {
  const google::protobuf::MethodDescriptor& method =
      *RawMethods::descriptor().FindMethodByName(std::string(name));
  for (int i = 0; i < kListeners; ++i) std::make_shared<Kind>(host, method)->Listen();
}

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const std::optional<TlsFiles>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({tls->key, tls->certificates});
  return grpc::SslServerCredentials(options);
}

void ListenForAll(const Host& host) {
  for (const UnaryMethod& method : UnaryMethods()) Listen<UnaryCall>(host, method.name);
  Listen<FramesCall<v1::RunRequest, v1::RunResponse, &Service::Run>>(host, "Run");
  Listen<FramesCall<v1::WatchRequest, v1::WatchResponse, &Service::Watch>>(host, "Watch");
  Listen<PartsCall>(host, "CallInParts");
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
      service_.Close().IgnoreError();
      server_->Shutdown(std::chrono::system_clock::now() + kGrace);
      calls_.WaitForNone();
    }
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
    // gRPC would inflate a compressed request on a poller, and whole, before it looked at its size.
    builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
    builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
    builder.RegisterService(&methods_);
    builder.RegisterService(reflection_.get());
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    pollers_.emplace(*queue_, pollers);
    if (!server_) return false;

    address_ =
        IsUnixAddress(address) ? address : absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
    server_->GetHealthCheckService()->SetServingStatus(v1::SimulationService::service_full_name(), true);
    ListenForAll(host_.emplace(Host{methods_, *queue_, service_, calls_, helpers_}));
    return true;
  }

  const std::string& address() const override { return address_; }

  std::shared_ptr<grpc::Channel> InnerChannel() override {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    return server_->InProcessChannel(arguments);
  }

 private:
  Service& service_;
  RawMethods methods_;
  const std::unique_ptr<grpc::Service> reflection_ =
      NewReflectionService({v1::SimulationService::service_full_name(), "grpc.health.v1.Health",
                            "grpc.reflection.v1alpha.ServerReflection"});
  CallCount calls_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<Host> host_;
  ThreadCache helpers_;
  std::optional<Pollers> pollers_;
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
