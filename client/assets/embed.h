// Puts the files that a scene names into the scene, since the server opens none.
#pragma once

#include <filesystem>

#include "common/scene_file/scene_file.h"

namespace orrery::assets {

// Gives each mesh the vertices and triangles of its `file`, turns an `animation` into its body's keyframes,
// and turns `robots` into bodies, joints and articulations. Paths count from `folder`. Returns warnings; they
// and errors read as SceneFile::Describe's text does. It forks, so only one thread at a time may call it.
absl::StatusOr<std::vector<std::string>> EmbedFiles(const std::filesystem::path& folder, SceneFile& file);

}  // namespace orrery::assets
