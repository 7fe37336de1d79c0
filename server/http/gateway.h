// Passes each gRPC-Web call on to the gRPC server inside this process, where it meets the same handlers,
// tokens and limits as any other.
//
// A call has no thread. Its operations complete on one queue, whose thread only posts them to the listener's.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "server/http/limits.h"
#include "server/http/listener.h"
#include "server/http/message.h"
#include "server/http/quota.h"

namespace grpc {
class Channel;
}

namespace orrery::http {

// From the header Authorization, whose quotas a call draws on. It is absent for a caller
// that the service would refuse.
using Identify = std::function<std::optional<Payer>(const std::string& authorization)>;

class Gateway {
 public:
  static std::unique_ptr<Gateway> Start(std::shared_ptr<grpc::Channel> channel, Identify identify,
                                        const Limits& limits, Listener& listener);

  // It must outlive the listener's thread, on which its exchanges end.
  virtual ~Gateway() = default;

  // On the listener's thread, for a request that IsGrpcWeb. The status always comes at the end of the body.
  virtual Response Answer(const Request& request) = 0;

  // Once this has returned, no call starts on the channel. Any thread may call it.
  virtual void RefuseCalls() = 0;

  // Refuses calls, and waits for those under way to end. After that it posts nothing to the listener.
  virtual void Stop() = 0;
};

}  // namespace orrery::http
