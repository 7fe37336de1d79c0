// The files that a scene names.
#pragma once

#include <filesystem>
#include <set>

#include "common/scene_file/scene_file.h"

namespace orrery::assets {

// Returns its meshes, its robots' files, all that those name and the buffers of glTF meshes, before
// EmbedFiles has put them inside. Paths count from `folder`. Only one thread at a time may call it, as
// urdfdom has one log.
std::set<std::filesystem::path> NamedFiles(const std::filesystem::path& folder, const SceneFile& file);

}  // namespace orrery::assets
