// Turns an animation of a glTF file into a body's keyframes.
#pragma once

#include <filesystem>
#include <string>

#include "orrery/v1/rigid.pb.h"

namespace orrery::assets {

// Returns a body whose mesh is the pose at time 0. If the mesh moves rigidly, each keyframe has the position
// and the rotation of its motion since then, in the file's axes and unit. Otherwise each has vertices. It
// runs in a child process.
v1::Body BakeAnimation(const std::filesystem::path& path, const std::string& animation);

// Takes those positions and rotations to the world, through the mesh's `up`, `scale`, `rotation` and
// `offset`, and the body's own pose. The server does that for vertices, and reports any of these fields that
// is invalid.
void PlaceKeyframes(v1::Body& body);

}  // namespace orrery::assets
