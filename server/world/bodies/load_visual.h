// Shapes that are only drawn.
#pragma once

#include "server/world/bodies/catalog.h"

namespace orrery {

// Checks a body's `visual`, and returns its number in catalog.shapes, or kNone after errors. Equal ones share
// an entry, whose Shape is empty. A mesh may be open, flat or non-manifold. Memory is claimed and counted as
// by LoadShape.
uint32_t LoadVisual(const std::string& path, const v1::Shape& shape, BodyCatalog& catalog, SceneCheck& check);

}  // namespace orrery
