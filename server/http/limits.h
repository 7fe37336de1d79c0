// What callers can hold of the HTTP port, and for how long. docs/browser.md states these figures.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace orrery::http {

constexpr size_t kLargestHead = 32 << 10;

// A body up to this size is counted against no quota.
constexpr int64_t kSmallBody = 16 << 10;

// The messages in one body. A caller with no token may send only a small body, and fewer messages.
constexpr int64_t kMostMessages = 10'000, kMostMessagesWithoutToken = 100;

// The memory that gRPC takes for a message, beside its bytes.
constexpr int64_t kMessageOverhead = 512;

struct Limits {
  // Of all tenants together, and of one.
  struct Shares {
    int64_t all = 0, tenant = 0;
  };

  // From --max-streams, --max-message-size and the process's limit on open files.
  static Limits For(int64_t streams, int64_t message_bytes, int64_t open_files) {
    Limits limits;
    // Half of the file descriptors are left to the gRPC port and the data directory.
    limits.connections = std::min(streams + 1024, open_files / 2);
    const int64_t spare = std::min<int64_t>(256, limits.connections / 4);
    limits.calls = {limits.connections - spare, limits.connections - 2 * spare};
    limits.message_bytes = message_bytes;
    const int64_t largest_body = message_bytes + kSmallBody + kMostMessages * kMessageOverhead;
    const int64_t tenant_bytes = std::max<int64_t>(128 << 20, largest_body);
    limits.body_bytes = {2 * tenant_bytes, tenant_bytes};
    return limits;
  }

  int64_t connections = 0;

  // Calls under way. They are fewer than the connections, so that some connection can always give way.
  Shares calls;

  // The largest body of one call, and the bodies of all calls under way.
  int64_t message_bytes = 0;
  Shares body_bytes;

  // For the whole head of a request, from the connection's start or the last response; and between two reads
  // of a body.
  std::chrono::milliseconds read_time = std::chrono::seconds(30);

  // For a whole body.
  std::chrono::milliseconds body_time = std::chrono::minutes(10);

  // For the caller to take one piece of a response.
  std::chrono::milliseconds write_time = std::chrono::minutes(2);
};

}  // namespace orrery::http
