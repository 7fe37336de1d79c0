// Contact with bodies.
//
// Where particles touch one, matter may not move into it. That is a limit on the grid's velocity at the
// surface, as the particles' affine fields extend it there. So the surface lies where it should between the
// nodes, however thin the wall. The nearest particles of a cell share one row, since a row for each would be
// more than the nodes can obey, and would lock them.
#pragma once

#include "server/physics/mpm/contact_rows.h"
#include "server/physics/mpm/transfer.h"

namespace orrery::mpm {

// The most for which contacts will be used.
struct Lookahead {
  double time, distance;
};

// Finds those that may close within it. It also moves particles that are all but
// inside a body towards its surface, which changes no velocity.
std::vector<Patch> FindBodyContacts(const Matter& matter, const ColliderSet& bodies,
                                    const Lookahead& lookahead, Executor& executor);

}  // namespace orrery::mpm
