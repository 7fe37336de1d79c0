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
#include "common/text/quote.h"
#include "server/rpc/feed_calls.h"
#include "server/rpc/listen_address.h"
#include "server/rpc/unary_call.h"

namespace orrery {
namespace rpc {
namespace {

using Methods = v1::SimulationService::AsyncService;

constexpr std::chrono::milliseconds kGrace{500};

template <typename... Calls>
void Listen(const Host& host) {
  (std::make_shared<Calls>(host)->Listen(), ...);
}

void ListenForAll(const Host& host) {
  using namespace v1;  // NOLINT(google-build-using-namespace)
  Listen<UnaryCall<CreateSessionRequest, CreateSessionResponse, &Methods::RequestCreateSession,
                   &Service::CreateSession>,
         UnaryCall<GetSessionRequest, GetSessionResponse, &Methods::RequestGetSession, &Service::GetSession>,
         UnaryCall<ListSessionsRequest, ListSessionsResponse, &Methods::RequestListSessions,
                   &Service::ListSessions>,
         UnaryCall<DeleteSessionRequest, DeleteSessionResponse, &Methods::RequestDeleteSession,
                   &Service::DeleteSession>,
         UnaryCall<ValidateSceneRequest, ValidateSceneResponse, &Methods::RequestValidateScene,
                   &Service::ValidateScene>,
         UnaryCall<GetServerInfoRequest, GetServerInfoResponse, &Methods::RequestGetServerInfo,
                   &Service::GetServerInfo>,
         StepCall, StreamCall<RunRequest, RunResponse, &Methods::RequestRun, &Service::Run>,
         StreamCall<WatchRequest, WatchResponse, &Methods::RequestWatch, &Service::Watch>>(host);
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

  bool Start(const std::string& address, int pollers) {
    // Never undone: once a write has had to wait, shutting the library down would take ten seconds.
    grpc_init();
    // Debian builds Abseil with this debugging aid on, which costs a tenth of each call.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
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

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const std::string& address, Service& service,
                                                            int threads) {
  const auto refusal = [&](absl::StatusCode code, absl::string_view cause) {
    return absl::Status(code, absl::StrCat("cannot listen on ", Quote(address, 200), ": ", cause));
  };
  if (const absl::Status status = rpc::CheckListenAddress(address); !status.ok()) {
    return refusal(status.code(), status.message());
  }
  auto server = std::make_unique<rpc::GrpcServer>(service);
  if (!server->Start(address, std::clamp(threads / 4, 1, 8)))
    return refusal(absl::StatusCode::kUnavailable, "gRPC could not bind it");
  return server;
}

}  // namespace orrery
