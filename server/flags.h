// The server's command line and environment, parsed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/session/options.h"
#include "server/telemetry/log.h"

namespace orrery {

inline constexpr int kBadInput = 2, kCannotListen = 4, kNotKept = 5;

struct Flags {
  std::string listen = "127.0.0.1:50051", http;
  std::string tls_cert, tls_key;
  std::vector<std::string> origins;
  std::string simd = "auto";
  LogLevel log_level = LogLevel::kInfo;
  bool create_token = false, exit_with_stdin = false;
  ServiceOptions service;
};

// Gives an exit code when it has printed help, the version or an error.
std::optional<int> ParseFlags(int argc, char** argv, Flags& flags);

}  // namespace orrery
