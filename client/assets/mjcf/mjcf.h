// Robots from MJCF, the XML format of MuJoCo. docs/mjcf.md says what each element becomes.
#pragma once

#include <optional>
#include <set>

#include "client/assets/mesh_file.h"
#include "client/assets/robot_parts.h"
#include "common/scene_file/scene_file.h"

namespace orrery::assets {

// Returns the bytes of the robot's file if that is MJCF. `folder` is the scene's.
std::optional<std::string> MjcfBytesOf(const v1::Robot& robot, const SceneFile& scene,
                                       const std::filesystem::path& folder);

// What the scene around the robot means for it.
struct MjcfContext {
  int free_sensor_places = 0;
  bool has_ground_friction = false;  // Whether the scene gives its ground a friction, which then holds.
};

RobotParts ExpandMjcf(const std::string& bytes, const v1::Robot& robot, const MjcfContext& context,
                      const std::filesystem::path& folder, MeshFiles& meshes);

// Returns the includes, meshes and height fields that the file names, as far as it can be read.
std::set<std::filesystem::path> FilesOfMjcf(const std::string& bytes, const v1::Robot& robot,
                                            const std::filesystem::path& folder);

}  // namespace orrery::assets
