#include "server/rpc/call.h"

#include "common/grpc_status.h"
#include "server/telemetry/log.h"

namespace orrery::rpc {

absl::StatusOr<Caller> Call::Admit(const google::protobuf::Message& request) {
  const auto& headers = context_.client_metadata();
  const auto found = headers.find("authorization");
  absl::StatusOr<Caller> caller = host_.service.Authenticate(
      found == headers.end() ? "" : std::string_view(found->second.data(), found->second.size()));
  if (absl::IsUnauthenticated(caller.status()))
    Log(LogLevel::kWarning, "caller_refused",
        {{"method", method_}, {"peer", context_.peer()}, {"cause", std::string(caller.status().message())}});
  if (!caller.ok()) return caller;
  if (absl::Status status = host_.service.CheckSize(request); !status.ok()) return status;
  return caller;
}

grpc::Status Call::Outcome(const absl::Status& status) {
  code_ = status.code();
  return ToGrpc(status);
}

// Messages are left out, since they may quote what a caller has put in the wrong place.
void Call::Report() const {
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - *began_).count();
  host_.service.metrics().CountCall(method_, code_, seconds);
  const LogLevel level = code_ == absl::StatusCode::kResourceExhausted ? LogLevel::kInfo : LogLevel::kDebug;
  if (IsLogged(level))
    Log(level, "call",
        {{"method", method_}, {"code", absl::StatusCodeToString(code_)}, {"seconds", seconds}});
}

}  // namespace orrery::rpc
