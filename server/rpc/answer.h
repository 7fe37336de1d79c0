// A reply before it is serialised.
#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <memory>

namespace orrery::rpc {

using Message = google::protobuf::Message;

struct Answer {
  std::shared_ptr<const Message> message;
  int64_t max_bytes = 0;       // The largest reply that the caller can receive.
  bool is_plain_read = false;  // Whether it is of a Step that has no steps and no commands.
};

}  // namespace orrery::rpc
