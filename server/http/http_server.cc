#include "server/http/http_server.h"

#include <set>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "server/http/connection.h"
#include "server/http/grpc_web.h"
#include "server/http/origins.h"
#include "server/http/pages.h"
#include "server/rpc/listen_address.h"

namespace orrery::http {
namespace {

using httplib::Request;
using httplib::Response;
using namespace std::chrono_literals;

constexpr uint64_t kLargestHead = 32 << 10;

// Connections beside those that --max-streams allows.
constexpr int64_t kSpareConnections = 256;

// The listener gives each connection a thread itself, because a stream keeps it.
class AtOnce final : public httplib::TaskQueue {
  void enqueue(std::function<void()> task) override { task(); }
  void shutdown() override {}
};

class Listener final : public HttpServer, private httplib::Server {
 public:
  Listener(Origins origins, const std::optional<TlsFiles>& tls, Service& service)
      : origins_(std::move(origins)), service_(service), url_(tls ? "https://" : "http://") {
    if (tls) {
      tls_.reset(SSL_CTX_new(TLS_server_method()));
      SSL_CTX_set_min_proto_version(tls_.get(), TLS1_2_VERSION);
      SSL_CTX_use_certificate_chain_file(tls_.get(), tls->certificate_path.c_str());
      SSL_CTX_use_PrivateKey_file(tls_.get(), tls->key_path.c_str(), SSL_FILETYPE_PEM);
    }
    new_task_queue = [] { return new AtOnce(); };
    // Its own choice, SO_REUSEPORT, would let two servers share the port in silence.
    set_socket_options([](socket_t socket) {
      const int yes = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    });
    set_tcp_nodelay(true).set_keep_alive_max_count(1'000'000);
    set_pre_routing_handler([this](const Request& request, Response& response) {
      return Answer(request, response) ? HandlerResponse::Handled : HandlerResponse::Unhandled;
    });
    Post(".*", [this](const Request& request, Response& response, const httplib::ContentReader& body) {
      AnswerGrpcWeb(request, body, gate_, service_, response);
    });
  }

  ~Listener() override {
    stop();
    if (thread_.joinable()) thread_.join();
    std::unique_lock lock(mutex_);
    for (const int socket : sockets_) shutdown(socket, SHUT_RDWR);
    closed_.wait(lock, [this] { return sockets_.empty(); });
  }

  bool Bind(const rpc::HostAndPort& place) {
    const int port = place.port == 0                        ? bind_to_any_port(place.host)
                     : bind_to_port(place.host, place.port) ? place.port
                                                            : -1;
    if (port <= 0) return false;
    ::listen(svr_sock_, SOMAXCONN);  // The library's backlog is 5.
    const bool is_ipv6 = place.host.find(':') != std::string::npos;
    absl::StrAppend(&url_, is_ipv6 ? "[" + place.host + "]" : place.host, ":", port);
    return true;
  }

  void Serve(std::shared_ptr<grpc::Channel> channel) override {
    gate_.Set(std::move(channel));
    thread_ = std::thread([this] { listen_after_bind(); });
    // Before that, it would not notice a stop.
    while (!is_running()) std::this_thread::sleep_for(100us);
  }

  void RefuseCalls() override { gate_.Set(nullptr); }

  const std::string& url() const override { return url_; }

 private:
  bool process_and_close_socket(socket_t socket) override {
    const std::lock_guard lock(mutex_);
    try {
      if (std::ssize(sockets_) < service_.options().all.streams + kSpareConnections) {
        std::thread(&Listener::Attend, this, socket).detach();
        return sockets_.insert(socket).second;
      }
    } catch (
        const std::system_error&) {  // NOLINT(bugprone-empty-catch): with no thread, it is turned away too.
    }
    close(socket);
    return false;
  }

  void Attend(int socket) {
    try {
      Connection connection(socket, tls_.get());
      for (bool goes_on = connection.Handshake(); goes_on && connection.is_readable();)
        goes_on = Converse(connection);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the library throws at some malformed
                                       // requests.
    }
    const std::lock_guard lock(mutex_);
    sockets_.erase(socket);
    close(socket);
    closed_.notify_all();
  }

  // One request and its answer. True if another may follow.
  bool Converse(Connection& connection) {
    connection.Allow(kLargestHead, 20s);
    bool has_length = false, is_closed = false;
    const bool is_answered = process_request(connection, false, is_closed, [&](Request& request) {
      request.ranges.clear();
      uint64_t length = 0;
      has_length = !request.has_header("Transfer-Encoding") &&
                   (!request.has_header("Content-Length") ||
                    absl::SimpleAtoi(request.get_header_value("Content-Length"), &length));
      connection.Allow(has_length ? length : 2 * service_.options().max_message_bytes, 600s);
    });
    return is_answered && !is_closed && has_length && connection.is_used_up();
  }

  // False for a call, whose body is still to be read.
  bool Answer(const Request& request, Response& response) const {
    const auto say = [&](int status, const std::string& text,
                         const char* type = "text/plain; charset=utf-8") {
      response.status = status;
      response.set_content(text, type);
      return true;
    };
    response.set_header("X-Content-Type-Options", "nosniff");
    const bool reads = request.method == "GET" || request.method == "HEAD";
    if (reads && request.path == "/metrics")
      return say(200, service_.MetricsText(), "text/plain; version=0.0.4; charset=utf-8");
    if (reads && request.path == "/healthz")
      return service_.is_serving() ? say(200, "ok\n") : say(503, "shutting down\n");

    const std::string origin = request.get_header_value("Origin");
    if (const absl::Status status = origins_.Check(request.get_header_value("Host"), origin); !status.ok())
      return say(403, absl::StrCat(status.message(), "\n"));
    if (origins_.IsAllowed(origin)) {
      response.set_header("Access-Control-Allow-Origin", origin);
      response.set_header("Vary", "Origin");
    }
    if (reads) {
      pages_.Answer(request, response);
      return true;
    }
    if (request.method == "OPTIONS") {
      response.set_header("Access-Control-Allow-Headers",
                          "authorization, content-type, grpc-timeout, x-grpc-web, x-user-agent");
      response.set_header("Access-Control-Max-Age", "600");
      return say(200, "");
    }
    return !IsGrpcWeb(request) &&
           say(request.method == "POST" ? 415 : 405, "Calls are POSTs of application/grpc-web+proto.\n");
  }

  const Origins origins_;
  const Pages pages_;
  Service& service_;
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> tls_{nullptr, SSL_CTX_free};
  Gate gate_;
  std::string url_;
  std::thread thread_;

  std::mutex mutex_;
  std::condition_variable closed_;
  std::set<int> sockets_;
};

}  // namespace
}  // namespace orrery::http

absl::StatusOr<std::unique_ptr<orrery::HttpServer>> orrery::HttpServer::Bind(
    const std::string& address, const std::vector<std::string>& origins, const std::optional<TlsFiles>& tls,
    Service& service) {
  const std::optional<rpc::HostAndPort> place = rpc::SplitAddress(address);
  if (!place)
    return rpc::CannotListen(address, absl::InvalidArgumentError("write HOST:PORT, as in 127.0.0.1:8080"));
  if (absl::Status status = rpc::CheckListenAddress(address); !status.ok()) return status;
  const ServiceOptions& options = service.options();
  const bool checks_names = options.token_file.empty() || options.allow_anonymous;
  auto listener = std::make_unique<http::Listener>(http::Origins(origins, checks_names), tls, service);
  if (!listener->Bind(*place))
    return rpc::CannotListen(address, absl::UnavailableError("it could not be bound"));
  return listener;
}
