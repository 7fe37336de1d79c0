// One caller's socket, with or without TLS, and its requests in turn. It has no thread: it is a chain of
// handlers on the listener's, each of which moves a bounded number of bytes.
#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "server/http/limits.h"
#include "server/http/message.h"

namespace orrery::http {

class Connection {
 public:
  using Clock = std::chrono::steady_clock;

  // A connection is idle from when it opens, or ends a response, until a protected exchange begins. Bytes
  // that trickle in do not renew `since`.
  struct Idle {
    Connection* connection;
    Clock::time_point since;
  };

  // What all the connections of a listener share. It outlives them.
  struct Context {
    Limits limits;
    Handler handler;
    std::optional<boost::asio::ssl::context> tls;
    std::function<void(const std::shared_ptr<Connection>&)> on_closed;
    std::list<Idle> idle;  // The longest idle is first. Each connection keeps its own entry.
  };

  static std::shared_ptr<Connection> Open(boost::asio::ip::tcp::socket socket, Context& context);

  virtual ~Connection() = default;

  // Closes the socket at once, and cancels the exchange.
  virtual void Close() = 0;
};

}  // namespace orrery::http
