// gRPC-Web, in binary and in base64. Each call is passed on to the gRPC server inside this process, and so
// meets the same handlers, tokens and limits as any other.
// https://github.com/grpc/grpc/blob/master/doc/PROTOCOL-WEB.md
#pragma once

#include <httplib.h>

#include "server/rpc/rpc_server.h"

namespace orrery::http {

bool IsGrpcWeb(const httplib::Request& request);

// The status always comes at the end of the body, which is written while the call lasts.
void AnswerGrpcWeb(const httplib::Request& request, const httplib::ContentReader& body,
                   const std::shared_ptr<grpc::Channel>& channel, Service& service,
                   httplib::Response& response);

}  // namespace orrery::http
