// The shapes with which a URDF robot's bodies are drawn.
#pragma once

#include "client/assets/robot_links.h"
#include "client/assets/robot_parts.h"
#include "client/assets/urdf_visuals.h"

namespace orrery::assets {

// Sets `visual` of the bodies, of which there is one for each group. It throws no Failure: a link whose
// visuals cannot be read gets a warning, and is drawn with its collision shapes.
void AddVisuals(const UrdfVisuals& visuals, const std::vector<LinkGroup>& groups, const BodyContext& context,
                RobotParts& parts);

}  // namespace orrery::assets
