// The server's HTTP port: /metrics for Prometheus, and /healthz.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/rpc/tls_files.h"
#include "server/session/service.h"

namespace orrery {

class HttpServer {
 public:
  // `address` is "HOST:PORT", where port 0 picks a free one.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address,
                                                           const std::optional<TlsFiles>& tls,
                                                           Service& service);

  virtual ~HttpServer() = default;

  // With the real port, as in "http://127.0.0.1:8080".
  virtual const std::string& url() const = 0;
};

}  // namespace orrery
