// The files that a scene names.
#pragma once

#include <filesystem>
#include <set>

#include "orrery/v1/scene.pb.h"

namespace orrery::assets {

// Its meshes, its URDF files and theirs, before EmbedFiles has put them inside. Paths count from `folder`. It
// reads no mesh. It forks, so only one thread at a time may call it.
std::set<std::filesystem::path> NamedFiles(const std::filesystem::path& folder, const v1::Scene& scene);

}  // namespace orrery::assets
