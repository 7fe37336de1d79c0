// Contact with bodies and sheets.
//
// Where particles touch one, matter may not move into it. That is a limit on the grid's velocity at the
// surface, as the particles' affine fields extend it there. So the surface lies where it should between the
// nodes, however thin the wall. The nearest particles of a cell share one row, since a row for each would be
// more than the nodes can obey, and would lock them.
#pragma once

#include "server/physics/mpm/contact_rows.h"
#include "server/physics/mpm/transfer.h"
#include "server/physics/particles/sheet_tree.h"

namespace orrery::mpm {

// The most for which contacts will be used.
struct Lookahead {
  double time, distance;
};

// Finds those that may close within it. It also moves particles that are all but
// inside a body towards its surface, which changes no velocity.
std::vector<Patch> FindBodyContacts(const Matter& matter, const ColliderSet& bodies,
                                    const Lookahead& lookahead, Executor& executor);

// How far from a particle that looks.
double ReachOf(const Space& space, const Lookahead& lookahead);

// The same for sheets, whose points the patches name by the sheets' own numbers. There is one patch for each
// bin.
std::vector<Patch> FindSheetContacts(const Matter& matter, const Sheets& sheets, const SheetTree& tree,
                                     const Lookahead& lookahead, Executor& executor);

}  // namespace orrery::mpm
