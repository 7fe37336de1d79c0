// The service on a gRPC port, with reflection and the standard health service.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/rpc/tls_files.h"
#include "server/session/service.h"

namespace grpc {
class Channel;
}

namespace orrery {

class RpcServer {
 public:
  // `address` is "HOST:PORT", where port 0 picks a free one, or "unix:PATH".
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(const std::string& address,
                                                          const std::optional<TlsFiles>& tls,
                                                          Service& service);

  // Closes the service, gives open calls a moment to hear of it, and cuts the rest off.
  virtual ~RpcServer() = default;

  // With the real port.
  virtual const std::string& address() const = 0;

  // Leads to the same handlers as the port.
  virtual std::shared_ptr<grpc::Channel> InnerChannel() = 0;
};

}  // namespace orrery
