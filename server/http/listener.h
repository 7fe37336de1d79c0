// Accepts connections, and runs all of them on one thread.
//
// At the limit on connections, or when the process has no file descriptor left, the connection that has been
// idle longest gives way to the new one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/http/limits.h"
#include "server/http/message.h"
#include "server/rpc/tls_files.h"

namespace orrery::http {

class Listener {
 public:
  // Port 0 picks a free one.
  static absl::StatusOr<std::unique_ptr<Listener>> Bind(const std::string& host, int port,
                                                        const std::optional<TlsFiles>& tls,
                                                        const Limits& limits);

  // Closes, runs the tasks that have been posted, and ends the thread.
  virtual ~Listener() = default;

  virtual int port() const = 0;

  // Starts the thread.
  virtual void Serve(Handler handler) = 0;

  // Runs `task` on the listener's thread. Any thread may call this.
  virtual void Post(std::function<void()> task) = 0;

  // Has the listener's thread stop accepting and close every connection. Tasks still run after that.
  virtual void Close() = 0;
};

}  // namespace orrery::http
