#include "server/http/port.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "server/http/grpc_web.h"

namespace orrery::http {
namespace {

bool IsRead(const Request& request) { return request.method == "GET" || request.method == "HEAD"; }

// The origin decides who may call. A page that may call can send any header, such as a tracer's.
Response AnswerPreflight(const Request& request) {
  std::string headers = request.Header("access-control-request-headers");
  if (headers.empty())
    headers = "authorization, content-type, grpc-timeout, orrery-max-reply-bytes, x-grpc-web, x-user-agent";
  Response response = Response::Text(200, "");
  response.headers.emplace_back("Access-Control-Allow-Methods", "GET, HEAD, POST");
  response.headers.emplace_back("Access-Control-Allow-Headers", std::move(headers));
  response.headers.emplace_back("Access-Control-Max-Age", "600");
  return response;
}

}  // namespace

Port::Port(std::unique_ptr<Listener> listener, Origins origins, Backend backend, const Limits& limits)
    : origins_(std::move(origins)),
      backend_(std::move(backend)),
      limits_(limits),
      listener_(std::move(listener)) {}

// Closing the connections cancels their calls, whose last operations still need the listener's thread.
Port::~Port() {
  listener_->Close();
  if (gateway_) gateway_->Stop();
}

void Port::Serve(std::shared_ptr<grpc::Channel> channel) {
  gateway_ = Gateway::Start(std::move(channel), backend_.identify, limits_, *listener_);
  listener_->Serve([this](const Request& request) { return Answer(request); });
}

void Port::RefuseCalls() {
  if (gateway_) gateway_->RefuseCalls();
}

Response Port::Answer(const Request& request) const {
  Response response = Route(request);
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  return response;
}

Response Port::Route(const Request& request) const {
  if (IsRead(request) && request.path == "/metrics")
    return Response::Text(200, backend_.metrics_text(), "text/plain; version=0.0.4; charset=utf-8");
  if (IsRead(request) && request.path == "/healthz")
    return backend_.is_serving() ? Response::Text(200, "ok\n") : Response::Text(503, "shutting down\n");

  const std::string origin = request.Header("origin");
  if (const absl::Status status = origins_.Check(request.Header("host"), origin); !status.ok())
    return Response::Text(403, absl::StrCat(status.message(), "\n"));
  Response response = AnswerPermitted(request);
  if (origins_.IsAllowed(origin)) {
    response.headers.emplace_back("Access-Control-Allow-Origin", origin);
    response.headers.emplace_back(
        "Vary", request.method == "OPTIONS" ? "Origin, Access-Control-Request-Headers" : "Origin");
  }
  return response;
}

Response Port::AnswerPermitted(const Request& request) const {
  if (IsRead(request)) return pages_.Answer(request);
  if (request.method == "OPTIONS") return AnswerPreflight(request);
  if (IsGrpcWeb(request)) return gateway_->Answer(request);
  return Response::Text(request.method == "POST" ? 415 : 405,
                        "Calls are POSTs of application/grpc-web+proto.\n");
}

}  // namespace orrery::http
