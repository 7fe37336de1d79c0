// The <visual> and <material> elements of a URDF file. They are kept from urdfdom, which would refuse the
// whole file for a mistake in one.
#pragma once

#include <tinyxml2.h>
#include <urdf_model/link.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/assets/mesh_file.h"

namespace orrery::assets {

struct UrdfVisual {
  urdf::Pose origin;
  urdf::GeometrySharedPtr geometry;
  std::optional<Color> color;
};

struct LinkVisuals {
  std::vector<UrdfVisual> visuals;
  std::string fault;  // Why one of them cannot be read. It is empty if all can.
};

// The keys are the names of the links that have a <visual>.
using UrdfVisuals = std::map<std::string, LinkVisuals>;

UrdfVisuals ReadVisuals(const tinyxml2::XMLElement& robot);

}  // namespace orrery::assets
