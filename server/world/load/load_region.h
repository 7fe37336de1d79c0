// The box, sphere, cylinder or mesh of a fill, a source and the like.
#pragma once

#include "server/world/load/loader.h"

namespace orrery {

// Loads a region from whichever of `box`, `sphere` and `cylinder` is not null. It must reach into the domain.
Region LoadRegion(const std::string& path, const v1::BoxRegion* box, const v1::SphereRegion* sphere,
                  const v1::CylinderRegion* cylinder, const Setting& setting, SceneCheck& check);

// As LoadRegion, but the region may be a mesh, and gets a warning if it reaches out of the domain.
Region LoadFillRegion(const std::string& path, const v1::Fill& fill, const Setting& setting,
                      SceneCheck& check);

template <typename Message>
Region LoadRegion(const std::string& path, const Message& in, const Setting& setting, SceneCheck& check) {
  return LoadRegion(path, in.has_box() ? &in.box() : nullptr, in.has_sphere() ? &in.sphere() : nullptr,
                    in.has_cylinder() ? &in.cylinder() : nullptr, setting, check);
}

}  // namespace orrery
