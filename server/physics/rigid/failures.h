// The messages of runs that fail. They name the bodies, and only such causes as the scene has.
#pragma once

#include <functional>
#include <string>

#include "server/physics/rigid/model.h"

namespace orrery::rigid {

// Returns what a message calls the body with an id.
using BodyNamer = std::function<std::string(uint32_t id)>;

// For a body whose motion is no longer finite.
std::string DescribeLoss(const Model& model, uint32_t body, const BodyNamer& name_of);

// For more pairs than are allowed.
std::string DescribeCrowding(const Model& model, const BodyNamer& name_of);

}  // namespace orrery::rigid
