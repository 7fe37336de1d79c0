// What each command does.
#pragma once

#include <stop_token>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/options.h"
#include "client/cpp/client.h"
#include "common/scene_file/scene_file.h"

namespace orrery::cli {

struct Context {
  const Options& options;
  const std::vector<SceneFile>& scenes;
  const Client& client;
  std::stop_token stop;
};

// Those that get frames.
absl::Status Run(const Context& context);
absl::Status Step(const Context& context);
absl::Status Watch(const Context& context);

// The others.
absl::Status Check(const Context& context);
absl::Status Compare(const Context& context);
absl::Status Create(const Context& context);
absl::Status List(const Context& context);
absl::Status Delete(const Context& context);
absl::Status Info(const Context& context);

// Makes a session of the first scene. Errors and warnings give the file's lines.
absl::StatusOr<v1::Session> CreateSession(const Context& context);

// Writes to standard output.
absl::Status Print(const Context& context, const std::string& text);

}  // namespace orrery::cli
