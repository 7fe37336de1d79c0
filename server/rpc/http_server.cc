#include "server/rpc/http_server.h"

#include <httplib.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "server/rpc/listen_address.h"

namespace orrery {
namespace {

class Listener final : public HttpServer {
 public:
  Listener(const std::optional<TlsFiles>& tls, Service& service)
      : server_(
            tls ? std::make_unique<httplib::SSLServer>(tls->certificate_path.c_str(), tls->key_path.c_str())
                : std::make_unique<httplib::Server>()),
        url_(tls ? "https://" : "http://") {
    server_->new_task_queue = [] { return new httplib::ThreadPool(8); };
    // Its own choice, SO_REUSEPORT, would let two servers share the port in silence.
    server_->set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    });
    server_->set_tcp_nodelay(true).set_keep_alive_timeout(1).set_read_timeout(2).set_payload_max_length(0);
    // Before any body is read.
    server_->set_pre_routing_handler(
        [&service](const httplib::Request& request, httplib::Response& response) {
          if (request.method != "GET" && request.method != "HEAD") {
            response.status = 405;
            response.set_header("Connection", "close");
          } else if (request.path == "/metrics") {
            response.set_content(service.MetricsText(), "text/plain; version=0.0.4; charset=utf-8");
          } else if (request.path == "/healthz") {
            response.status = service.is_serving() ? 200 : 503;
            response.set_content(service.is_serving() ? "ok\n" : "shutting down\n", "text/plain");
          } else {
            response.status = 404;
            response.set_content("This port serves /metrics and /healthz.\n", "text/plain");
          }
          return httplib::Server::HandlerResponse::Handled;
        });
  }

  ~Listener() override {
    server_->stop();
    if (thread_.joinable()) thread_.join();
  }

  bool Start(const rpc::HostAndPort& place) {
    const int port = place.port == 0                                 ? server_->bind_to_any_port(place.host)
                     : server_->bind_to_port(place.host, place.port) ? place.port
                                                                     : -1;
    if (port <= 0) return false;
    const bool is_ipv6 = place.host.find(':') != std::string::npos;
    absl::StrAppend(&url_, is_ipv6 ? "[" + place.host + "]" : place.host, ":", port);
    thread_ = std::thread([this] { server_->listen_after_bind(); });
    // Before that, it would not notice a stop.
    while (!server_->is_running()) std::this_thread::sleep_for(std::chrono::microseconds(100));
    return true;
  }

  const std::string& url() const override { return url_; }

 private:
  const std::unique_ptr<httplib::Server> server_;
  std::string url_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& address,
                                                              const std::optional<TlsFiles>& tls,
                                                              Service& service) {
  const std::optional<rpc::HostAndPort> place = rpc::SplitAddress(address);
  if (!place)
    return rpc::CannotListen(address, absl::InvalidArgumentError("write HOST:PORT, as in 127.0.0.1:8080"));
  if (absl::Status status = rpc::CheckListenAddress(address); !status.ok()) return status;
  auto listener = std::make_unique<Listener>(tls, service);
  if (!listener->Start(*place))
    return rpc::CannotListen(address, absl::UnavailableError("it could not be bound"));
  return listener;
}

}  // namespace orrery
