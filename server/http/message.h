// Requests and responses, free of the library that reads and writes them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace orrery::http {

// The head of a request.
struct Request {
  // Empty if there is none. `name` is in lower case.
  std::string Header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }

  std::string method;
  std::string path;                            // It is percent-decoded, and has no query.
  std::map<std::string, std::string> headers;  // The values of a repeated header are joined with commas.
};

// A call that takes the request's body and gives the response's, both in pieces. Only the listener's thread
// uses it.
class Exchange {
 public:
  // A piece is never empty.
  using Deliver = std::function<void(std::string piece, bool is_last)>;

  virtual ~Exchange() = default;

  // Whether its connection is safe from giving way to a new one.
  virtual bool is_protected() const = 0;

  // Once this is false, the rest of the request's body is not read.
  virtual bool wants_body() const = 0;
  virtual void Receive(std::string_view bytes) = 0;

  // The body has ended, or is not wanted.
  virtual void Start() = 0;

  // Asks for the next piece of the response, when the last has been sent. It may be delivered at once.
  virtual void Pull(Deliver deliver) = 0;

  // The caller has gone. Nothing is delivered after this.
  virtual void Cancel() = 0;
};

struct Response {
  static Response Text(int status, std::string text, const char* type = "text/plain; charset=utf-8") {
    return {status, {{"Content-Type", type}}, std::make_shared<const std::string>(std::move(text))};
  }

  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers;

  // It has at most one of these. Without an exchange, the request's body is not read.
  std::shared_ptr<const std::string> body;
  std::shared_ptr<Exchange> exchange;
};

// It must not block, because one thread serves all connections.
using Handler = std::function<Response(const Request&)>;

}  // namespace orrery::http
