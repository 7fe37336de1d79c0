// What compare and sweep share: many variants of a scene, each in a session of its own, several at a time.
#pragma once

#include <set>
#include <shared_mutex>

#include "absl/functional/function_ref.h"
#include "client/cli/commands.h"

namespace orrery::cli {

// Whether it is over a limit that other sessions count against too.
bool IsLackOfRoom(const absl::Status& status);

class Cases {
 public:
  explicit Cases(const Context& context) : context_(context) {}

  // Calls `body` with each number below `count`, on as many threads as --jobs or the server's cores. The
  // first error stops all.
  absl::Status ForEach(int64_t count, absl::FunctionRef<absl::Status(int64_t)> body);

  // Gives `use` a session of the scene, and deletes it. If there is no room for it, then or later, it is
  // tried once more with no other case beside it.
  absl::Status WithSession(const SceneFile& file, absl::FunctionRef<absl::Status(const v1::Session&)> use);

  // For the calls of a case.
  std::stop_token stop() const { return stop_.get_token(); }

 private:
  const Context& context_;
  std::stop_source stop_;
  const std::stop_callback<std::function<void()>> relay_{context_.stop, [this] { stop_.request_stop(); }};

  std::shared_mutex room_;
  std::mutex mutex_;
  std::set<std::string> warned_;
};

}  // namespace orrery::cli
