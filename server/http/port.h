// Routes the HTTP port's requests: to /healthz and /metrics, past the check of origins, and then to the pages
// or the gRPC-Web gateway.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/http/gateway.h"
#include "server/http/listener.h"
#include "server/http/origins.h"
#include "server/http/pages.h"

namespace orrery::http {

// What the port needs of the service, beside a channel. The listener's thread calls these.
struct Backend {
  Identify identify;
  std::function<std::string()> metrics_text;
  std::function<bool()> is_serving;
};

class Port {
 public:
  Port(std::unique_ptr<Listener> listener, Origins origins, Backend backend, const Limits& limits);

  // Cuts off whatever is open.
  ~Port();

  void Serve(std::shared_ptr<grpc::Channel> channel);

  // See HttpServer::RefuseCalls.
  void RefuseCalls();

 private:
  Response Answer(const Request& request) const;
  Response Route(const Request& request) const;
  Response AnswerPermitted(const Request& request) const;

  const Origins origins_;
  const Pages pages_;
  const Backend backend_;
  const Limits limits_;
  std::unique_ptr<Gateway> gateway_;
  std::unique_ptr<Listener> listener_;  // It is last, so that its thread ends before the rest is gone.
};

}  // namespace orrery::http
