// Finds out why an address cannot be listened on, which gRPC only logs.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"

namespace orrery::rpc {

bool IsUnixAddress(const std::string& address);

struct HostAndPort {
  std::string host;  // with no brackets
  int port = 0;
};
std::optional<HostAndPort> SplitAddress(const std::string& address);

// Whether only this machine can reach it.
bool IsLoopback(const std::string& address);

absl::Status CannotListen(const std::string& address, const absl::Status& cause);

// INVALID_ARGUMENT for an address of the wrong form, and UNAVAILABLE for one that cannot be had. That
// includes a Unix socket on which another server listens, which gRPC would take over in silence.
absl::Status CheckListenAddress(const std::string& address);

}  // namespace orrery::rpc
