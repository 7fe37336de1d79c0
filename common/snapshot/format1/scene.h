// The scenes in snapshots of format 1. server/world/snapshot/format1 converts their state.
#pragma once

#include "orrery/v1/scene.pb.h"

namespace orrery::snapshot::format1 {

// Spells out what Orrery 0.1.0 did by default and is no longer the default, so that the scene keeps its
// meaning wherever it is stored next. Returns whether it changed anything.
bool UpgradeScene(v1::Scene& scene);

}  // namespace orrery::snapshot::format1
