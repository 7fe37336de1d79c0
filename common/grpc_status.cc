#include "common/grpc_status.h"

#include <string>

#include "absl/strings/cord.h"
#include "common/problems.h"

namespace orrery {

grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const auto payload = status.GetPayload(kDetailsUrl);
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message()),
          payload ? std::string(*payload) : std::string()};
}

absl::Status FromGrpc(const grpc::Status& status) {
  absl::Status result(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  if (!status.error_details().empty()) result.SetPayload(kDetailsUrl, absl::Cord(status.error_details()));
  return result;
}

}  // namespace orrery
