// A robot as bodies and joints.
#pragma once

#include "client/assets/mesh_file.h"
#include "client/assets/robot_parts.h"
#include "common/scene_file/scene_file.h"
#include "orrery/v1/robot.pb.h"

namespace orrery::assets {

// `index` is its place among the scene's robots, and `folder` the scene's.
RobotParts ExpandRobot(const v1::Robot& robot, int index, const SceneFile& scene,
                       const std::filesystem::path& folder, MeshFiles& meshes);

// The meshes that its URDF file names, also those that are only for looks. What cannot be found is left out.
std::vector<std::filesystem::path> MeshesOfRobot(const v1::Robot& robot, const SceneFile& scene,
                                                 const std::filesystem::path& folder);

}  // namespace orrery::assets
