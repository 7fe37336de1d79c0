// The calls that have one request and one reply, however these travel.
#pragma once

#include <span>
#include <string_view>

#include "server/rpc/answer.h"
#include "server/session/service.h"

namespace orrery::rpc {

// Whether a reply must wait until what it shows would survive a crash.
enum class Shows { kNoSession, kSession };

struct UnaryMethod {
  std::string_view name;
  const Message& empty_request;
  Shows shows;

  // The request must live until the reply.
  Service::Abandon (*start)(Service& service, const Caller& caller, const Message& request,
                            Service::Reply<Answer> reply);
};

std::span<const UnaryMethod> UnaryMethods();

// Null if there is none of that name.
const UnaryMethod* FindUnaryMethod(std::string_view name);

}  // namespace orrery::rpc
