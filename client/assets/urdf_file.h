// A URDF file, as urdfdom reads it.
#pragma once

#include <urdf_model/model.h>

#include <map>
#include <memory>
#include <vector>

#include "client/assets/files.h"
#include "client/assets/urdf_visuals.h"

namespace orrery::assets {

struct UrdfFile {
  std::shared_ptr<urdf::ModelInterface> model;
  std::map<std::string, size_t> joint_places;  // in the file, which urdfdom forgets
  std::vector<std::string> warnings;           // Of what the model leaves out, and may bear on the physics.
  std::vector<std::string> cosmetic;           // Short names of the rest that it leaves out.
  std::vector<std::string> mesh_uris;          // also those that the model leaves out
  UrdfVisuals visuals;
};

UrdfFile ReadUrdf(std::string bytes);

}  // namespace orrery::assets
