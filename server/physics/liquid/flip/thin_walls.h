// A thin wall closes whole faces, which makes it a staircase that is a cell thick. These undo what would
// follow from that.
#pragma once

#include "server/physics/liquid/flip/grid.h"
#include "server/physics/liquid/flip/transfers.h"
#include "server/physics/solver/boundaries.h"

namespace orrery::flip {

// The velocity of a face that a thin wall closes. The liquid beside it slips along the wall, and not along
// the steps.
float SpeedAtThinWall(const Space& space, std::span<const Collider> bodies, const Grid& grid,
                      const BodyFace& face);

// Liquid that runs into such a face is stopped there by no pressure. This gives that momentum to the bodies'
// `received`, once the faces are finished. A loose body would gain energy from it, and is left to FreeParts.
void ReceiveOnThinWalls(const Space& space, const Grid& grid, const Boundaries& boundaries,
                        std::span<Collider> bodies);

// The liquid between a wall and the centres beside it is in no open face, so the body has to carry it. This
// adds the weight and the momentum of that lining to `impulses`, and returns its inertia for each body that
// has one.
std::vector<std::pair<uint32_t, Drag>> CarryLinings(const Space& space, std::span<const Collider> bodies,
                                                    const Grid& grid, const Leapfrog& leap,
                                                    std::span<Impulse> impulses);

}  // namespace orrery::flip
