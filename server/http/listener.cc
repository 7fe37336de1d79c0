#include "server/http/listener.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <set>
#include <thread>
#include <utility>

#include "server/http/connection.h"

namespace orrery::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

// A new connection has this long to send its request before it must give way. The acceptor also rests this
// long when it can make no room, while callers wait in the kernel's backlog.
constexpr std::chrono::milliseconds kGrace{100};

// After accepting this many, it lets the open connections have their turn.
constexpr int kAcceptsAtOnce = 32;

bool IsOutOfDescriptors(const error_code& error) {
  return error == boost::system::errc::too_many_files_open ||
         error == boost::system::errc::too_many_files_open_in_system;
}

class AsioListener final : public Listener {
 public:
  explicit AsioListener(const Limits& limits) {
    context_.limits = limits;
    context_.on_closed = [this](const std::shared_ptr<Connection>& closed) { connections_.erase(closed); };
  }

  ~AsioListener() override {
    Close();
    work_.reset();
    if (thread_.joinable()) thread_.join();
  }

  // Like Listen, it throws boost::system::system_error.
  void UseTls(const TlsFiles& files) {
    asio::ssl::context& tls = context_.tls.emplace(asio::ssl::context::tls_server);
    SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
    tls.use_certificate_chain(asio::buffer(files.certificates));
    tls.use_private_key(asio::buffer(files.key), asio::ssl::context::pem);
  }

  // It listens on the first of the host's addresses that it can bind.
  void Listen(const std::string& host, int port) {
    error_code error;
    for (const auto& entry : tcp::resolver(io_).resolve(host, std::to_string(port), tcp::resolver::passive)) {
      const tcp::endpoint endpoint = entry.endpoint();
      acceptor_.close(error);
      acceptor_.open(endpoint.protocol(), error);
      if (error) continue;
      acceptor_.set_option(tcp::acceptor::reuse_address(true));
      if (endpoint.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(false));
      acceptor_.bind(endpoint, error);
      if (!error) break;
    }
    if (error) throw boost::system::system_error(error);
    acceptor_.listen();
    port_ = acceptor_.local_endpoint().port();
    // Without the second option, accept would block after a caller that has already given up.
    acceptor_.non_blocking(true);
    acceptor_.set_option(tcp::acceptor::enable_connection_aborted(true));
  }

  int port() const override { return port_; }

  void Serve(Handler handler) override {
    context_.handler = std::move(handler);
    AwaitCallers();
    thread_ = std::thread([this] { Run(); });
  }

  void Post(std::function<void()> task) override { asio::post(io_, std::move(task)); }

  void Close() override {
    Post([this] {
      error_code ignored;
      acceptor_.close(ignored);
      rest_.cancel();
      CloseConnections();
    });
  }

 private:
  // An exception, as for lack of memory, does not tell which connection it has cut short, so all are closed.
  void Run() {
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception&) {
        CloseConnections();
      }
    }
  }

  void CloseConnections() {
    while (!connections_.empty()) {
      const std::shared_ptr<Connection> first = connections_.extract(connections_.begin()).value();
      first->Close();
    }
  }

  // Waiting comes before accepting, so that no connection gives way unless a caller is there to take its
  // place.
  void AwaitCallers() {
    acceptor_.async_wait(tcp::acceptor::wait_read, [this](error_code /*error*/) {
      if (acceptor_.is_open()) AcceptCallers();
    });
  }

  void AcceptCallers() {
    for (int accepted = 0; accepted < kAcceptsAtOnce; ++accepted) {
      const bool is_full = std::ssize(connections_) >= context_.limits.connections;
      Connection* const displaced = is_full ? LongestIdle() : nullptr;
      if (is_full && displaced == nullptr) return Rest();
      error_code error;
      tcp::socket socket = acceptor_.accept(error);
      if (error == asio::error::would_block || error == asio::error::connection_aborted) break;
      // Linux reports a lack of descriptors even if nobody is waiting, which only the first attempt knows.
      if (error && accepted > 0) break;
      if (error) return Recover(error);
      if (displaced != nullptr) Displace(*displaced);
      try {
        connections_.insert(Connection::Open(std::move(socket), context_));
      } catch (const std::exception&) {
        return Rest();
      }
    }
    AwaitCallers();
  }

  void Recover(const error_code& error) {
    Connection* const displaced = IsOutOfDescriptors(error) ? LongestIdle() : nullptr;
    if (displaced == nullptr) return Rest();
    Displace(*displaced);
    AwaitCallers();
  }

  // Null if none may give way. After a rest even a recent one may, or busy connections would shut all out.
  Connection* LongestIdle() const {
    if (context_.idle.empty()) return nullptr;
    const Connection::Idle& longest = context_.idle.front();
    return has_rested_ || Connection::Clock::now() - longest.since >= kGrace ? longest.connection : nullptr;
  }

  void Displace(Connection& connection) {
    connection.Close();
    has_rested_ = false;
  }

  void Rest() {
    rest_.expires_after(kGrace);
    rest_.async_wait([this](error_code /*error*/) {
      has_rested_ = true;
      if (acceptor_.is_open()) AwaitCallers();
    });
  }

  Connection::Context context_;
  asio::io_context io_{1};
  asio::executor_work_guard<asio::io_context::executor_type> work_{io_.get_executor()};
  tcp::acceptor acceptor_{io_};
  int port_ = 0;
  asio::steady_timer rest_{io_};
  bool has_rested_ = false;
  std::set<std::shared_ptr<Connection>> connections_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Bind(const std::string& host, int port,
                                                         const std::optional<TlsFiles>& tls,
                                                         const Limits& limits) {
  try {
    auto listener = std::make_unique<AsioListener>(limits);
    if (tls) listener->UseTls(*tls);
    listener->Listen(host, port);
    return listener;
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(error.code().message());
  }
}

}  // namespace orrery::http
