// A URDF file, as urdfdom reads it.
#pragma once

#include <urdf_model/model.h>

#include <map>
#include <memory>
#include <vector>

#include "client/assets/files.h"

namespace orrery::assets {

struct UrdfFile {
  std::shared_ptr<const urdf::ModelInterface> model;
  std::map<std::string, size_t> joint_places;  // in the file, which urdfdom forgets
  std::vector<std::string> warnings;           // of all that the model leaves out
  std::vector<std::string> mesh_uris;          // also those that the model leaves out
};

UrdfFile ReadUrdf(std::string bytes);

}  // namespace orrery::assets
