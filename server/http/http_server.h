// The server's HTTP port: the live view, gRPC-Web, /metrics for Prometheus, and /healthz.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/rpc/rpc_server.h"

namespace orrery {

class HttpServer {
 public:
  // `address` is "HOST:PORT", where port 0 picks a free one. Pages of `origins` may call it, beside its own.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Bind(const std::string& address,
                                                          const std::vector<std::string>& origins,
                                                          const std::optional<TlsFiles>& tls,
                                                          Service& service);

  // Cuts off whatever is open.
  virtual ~HttpServer() = default;

  virtual void Serve(std::shared_ptr<grpc::Channel> channel) = 0;

  // It must be told before the channel's server is shut down. Calls that are under way go on.
  virtual void RefuseCalls() = 0;

  // With the real port, as in "http://127.0.0.1:8080".
  virtual const std::string& url() const = 0;
};

}  // namespace orrery
