// Contact with the six walls.
//
// A wall is a mirror that pushes but never pulls. In each column of nodes across it, two things may not move
// into it: the node on the wall, and the mean of the two nodes on either side. That is what matter and its
// mirror image would do, so the velocity across the wall vanishes exactly on it.
//
// Nodes feel particles a cell and a half away, and would hold them off the wall by that much. So a column may
// first close the gap between the wall and its nearest particle.
#pragma once

#include "server/physics/mpm/contact_rows.h"
#include "server/physics/mpm/transfer.h"

namespace orrery::mpm {

// It also adds the mirror image's crowding to the grid's.
std::vector<Patch> FindWallContacts(const Matter& matter, int wall, Executor& executor);

}  // namespace orrery::mpm
