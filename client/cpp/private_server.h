// An orrery-server for this process alone, on a Unix socket that only this user can reach.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace orrery {

// The server ends with this object, and also when this process dies in any way.
class PrivateServer {
 public:
  // Looks for the program beside this one, and then on PATH. Returns once it listens. `with_http` adds a free
  // port of loopback, which other users could reach, and so also a token.
  static absl::StatusOr<std::unique_ptr<PrivateServer>> Start(const std::vector<std::string>& flags = {},
                                                              bool with_http = false);

  ~PrivateServer();
  PrivateServer(const PrivateServer&) = delete;
  PrivateServer& operator=(const PrivateServer&) = delete;

  std::string address() const { return "unix:" + folder_ + "/socket"; }
  const std::string& token() const { return token_; }

  // Only this user can read it, and it goes with the server.
  const std::string& folder() const { return folder_; }

 private:
  PrivateServer() = default;
  absl::Status Spawn(std::vector<std::string> command);
  absl::Status WaitUntilReady();

  std::string folder_, token_;
  pid_t pid_ = -1;
  int link_ = -1;  // its standard input and output
};

}  // namespace orrery
