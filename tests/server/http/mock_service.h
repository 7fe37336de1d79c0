// A gRPC server inside the process, for the HTTP port to call. It needs no sessions and no physics.
//
//   /mock/Flood  replies with its first message again and again, until it is cancelled.
//   /mock/Hang   replies with its first message once, and then waits to be cancelled.
//   /mock/Header replies with the value of the header that its first message names.
//   Any other method sends each message back.
#pragma once

#include <cstdint>
#include <memory>

namespace grpc {
class Channel;
}

namespace orrery::test {

class MockService {
 public:
  static std::unique_ptr<MockService> Start();

  // Cancels the open calls.
  virtual ~MockService() = default;

  virtual std::shared_ptr<grpc::Channel> Channel() = 0;
  virtual int open_calls() const = 0;
  virtual int64_t replies() const = 0;
};

}  // namespace orrery::test
