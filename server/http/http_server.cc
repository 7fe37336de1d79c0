#include "server/http/http_server.h"

#include <unistd.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "server/http/port.h"
#include "server/rpc/listen_address.h"

namespace orrery {
namespace {

http::Backend BackendOf(Service& service) {
  const auto identify = [&service](const std::string& authorization) -> std::optional<http::Payer> {
    const absl::StatusOr<Caller> caller = service.Authenticate(authorization);
    if (!caller.ok()) return std::nullopt;
    return http::Payer{caller->tenant->owner, caller->is_guest()};
  };
  return {identify, [&service] { return service.MetricsText(); },
          [&service] { return service.is_serving(); }};
}

class ServicePort final : public HttpServer {
 public:
  ServicePort(std::unique_ptr<http::Listener> listener, http::Origins origins, const http::Limits& limits,
              std::string url, Service& service)
      : url_(std::move(url)), port_(std::move(listener), std::move(origins), BackendOf(service), limits) {}

  void Serve(std::shared_ptr<grpc::Channel> channel) override { port_.Serve(std::move(channel)); }
  void RefuseCalls() override { port_.RefuseCalls(); }
  const std::string& url() const override { return url_; }

 private:
  const std::string url_;
  http::Port port_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Bind(const std::string& address,
                                                             const std::vector<std::string>& origins,
                                                             const std::optional<TlsFiles>& tls,
                                                             Service& service) {
  const std::optional<rpc::HostAndPort> place = rpc::SplitAddress(address);
  if (!place)
    return rpc::CannotListen(address, absl::InvalidArgumentError("write HOST:PORT, as in 127.0.0.1:8080"));
  if (absl::Status status = rpc::CheckListenAddress(address); !status.ok()) return status;

  const ServiceOptions& options = service.options();
  const auto limits =
      http::Limits::For(options.all.streams, options.max_message_bytes, sysconf(_SC_OPEN_MAX));
  auto listener = http::Listener::Bind(place->host, place->port, tls, limits);
  if (!listener.ok()) return rpc::CannotListen(address, listener.status());

  const bool is_ipv6 = place->host.find(':') != std::string::npos;
  std::string url = absl::StrCat(tls ? "https://" : "http://",
                                 is_ipv6 ? "[" + place->host + "]" : place->host, ":", (*listener)->port());
  const bool checks_names = options.token_file.empty() || options.allow_anonymous;
  return std::make_unique<ServicePort>(*std::move(listener), http::Origins(origins, checks_names), limits,
                                       std::move(url), service);
}

}  // namespace orrery
