// Reads a scene from JSON or YAML as people type it, and remembers where each field stood.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "orrery/v1/service.pb.h"

namespace orrery {

inline constexpr size_t kMaxSceneFileBytes = size_t{16} << 20U;

struct SceneFile {
  v1::Scene scene;
  std::string snapshot;              // the whole file, if it is one; `scene` is then the one inside it
  std::string text;                  // as it was read, if it is no snapshot
  std::string source;                // the file's name, as shown in messages
  std::string robot_name;            // If `text` is URDF, the scene's robot has this as its `file`.
  std::map<std::string, int> lines;  // by path, such as "liquids[0].spacing"

  // Entries that the file does not have itself, such as "bodies[3]": the field that made each, and what it is
  // there.
  std::map<std::string, std::pair<std::string, std::string>> origins;

  // "tank.json:12: liquids[0].spacing: <message>". A field that the file leaves out gets the line of the
  // nearest thing around it.
  std::string Describe(const std::string& path, const std::string& message) const;
  int LineOf(std::string path) const;
};

// Reads the scene or the snapshot at `path`, or standard input for "-". A URDF file stands for a scene with
// that one robot. It then applies `overrides` such as
// "liquids[0].spacing=0.005". It checks names, types and syntax; values are the server's to check. Errors are
// INVALID_ARGUMENT, and read as Describe's text does.
absl::StatusOr<SceneFile> ReadSceneFile(const std::string& path,
                                        const std::vector<std::string>& overrides = {});

// The same for bytes in memory. `source` names them in messages, and its ending may tell JSON from YAML. An
// error's parts are also added to `problems`. `yield` is called about every millisecond, and may block or
// throw.
absl::StatusOr<SceneFile> ParseSceneFile(const std::string& bytes, const std::string& source,
                                         const std::vector<std::string>& overrides = {},
                                         google::protobuf::RepeatedPtrField<v1::Problem>* problems = nullptr,
                                         const std::function<void()>& yield = nullptr);

// The most memory that parsing takes.
int64_t BytesToParse(const std::string& bytes);

}  // namespace orrery
