// Surface tension, as the force that shrinks the area of a liquid's surface.
#pragma once

#include "server/physics/liquid/particles.h"
#include "server/physics/liquid/tank.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/particles/cell_sort.h"
#include "server/physics/particles/neighbor_lists.h"

namespace orrery::liquid {

// Leaves in Particles::other_spare the change of each velocity in `duration` seconds. Between two liquids the
// tension is the difference of theirs (Antonov's rule). Surfaces meet the walls at a right angle.
void FindSurfaceTensionChange(Particles& particles, const CellSort& sort, const NeighborLists& neighbors,
                              const Tank& tank, float duration, Executor& executor);

}  // namespace orrery::liquid
