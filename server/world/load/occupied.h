// The room that other matter takes at the start, which a liquid's fills leave out.
#pragma once

#include "server/physics/particles/collider_set.h"
#include "server/world/load/loader.h"

namespace orrery {

// That of soft bodies, of bodies that deform, and of the materials of `mpm` but for those at the places in
// `own`.
std::vector<Occupied> OccupiedRegions(const v1::Scene& scene, const Setting& setting,
                                      std::span<const int> own = {});

}  // namespace orrery
