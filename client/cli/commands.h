// What each command does.
#pragma once

#include <stop_token>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/options.h"
#include "client/cli/output/file.h"
#include "client/cpp/client.h"
#include "client/cpp/private_server.h"
#include "common/scene_file/scene_file.h"

namespace orrery::cli {

struct Context {
  const Options& options;
  const std::vector<SceneFile>& scenes;
  const Client& client;
  std::stop_token stop;
  const PrivateServer* own_server = nullptr;
};

// In frame_commands.cc.
absl::Status Run(const Context& context);
absl::Status Step(const Context& context);
absl::Status Watch(const Context& context);

// In scene_commands.cc.
absl::Status Check(const Context& context);
absl::Status Create(const Context& context);

// In session_commands.cc.
absl::Status List(const Context& context);
absl::Status Info(const Context& context);
absl::Status Delete(const Context& context);
absl::Status Save(const Context& context);
absl::Status Fork(const Context& context);
absl::Status Play(const Context& context);
absl::Status Pause(const Context& context);
absl::Status Reset(const Context& context);
absl::Status Keep(const Context& context);
absl::Status Share(const Context& context);

// Each has a file of its name.
absl::Status Compare(const Context& context);
absl::Status Fit(const Context& context);
absl::Status Sweep(const Context& context);
absl::Status View(const Context& context);

// Writes the snapshot that the options ask for. A file that is there stays until the new one is whole.
absl::Status SaveSession(const Context& context, const std::string& id);

// Applies --keep to a new session, and prints its id. If that fails, nobody would know of it, so it is
// deleted.
absl::Status Announce(const Context& context, const absl::StatusOr<v1::Session>& session);

// Makes a session of the first scene or snapshot. Errors and warnings give the file's lines.
absl::StatusOr<v1::Session> CreateSession(const Context& context);

// Of another scene, whose warnings go to `warn`.
absl::StatusOr<v1::Session> CreateSession(const Context& context, const SceneFile& file,
                                          const std::function<void(const v1::Problem&)>& warn);

// Refuses outputs that are among the meshes and robots that the first scene names, with these overrides.
absl::Status CheckSceneFiles(const Context& context, const std::vector<std::string>& overrides);

// As SceneFile::Describe, which blames --set for every override. In a sweep, --vary gives them too.
std::string Describe(const Options& options, const SceneFile& file, const std::string& path,
                     const std::string& message);

// Writes to standard output.
inline absl::Status Print(const Context& context, const std::string& text) {
  return File::StandardOutput(context.stop).Write(text);
}

}  // namespace orrery::cli
