// gRPC-Web, in binary and in base64. Each call is passed on to the gRPC server inside this process, and so
// meets the same handlers, tokens and limits as any other.
// https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-WEB.md
#pragma once

#include <httplib.h>

#include <mutex>

#include "server/rpc/rpc_server.h"

namespace orrery::http {

// Calls start under its lock, and only while it has a channel: gRPC crashes at a call inside the process to a
// server that has been shut down.
struct Gate {
  void Set(std::shared_ptr<grpc::Channel> next) {
    const std::lock_guard lock(mutex);
    channel = std::move(next);
  }

  std::mutex mutex;
  std::shared_ptr<grpc::Channel> channel;
};

bool IsGrpcWeb(const httplib::Request& request);

// The status always comes at the end of the body, which is written while the call lasts.
void AnswerGrpcWeb(const httplib::Request& request, const httplib::ContentReader& body, Gate& gate,
                   Service& service, httplib::Response& response);

}  // namespace orrery::http
