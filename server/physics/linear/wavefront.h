// Wavefront temporal blocking: several sweeps over the rows of a grid, in one pass through memory.
#pragma once

#include "server/physics/math/index3.h"
#include "server/physics/parallel/executor.h"

namespace orrery::linear {

// The rows of plane k from `begin` up to `end`.
struct Strip {
  int k, begin, end;
};

// Calls visit(sweep, strip) for strips that hold each row once in each sweep. A row gets a sweep after its
// neighbours have had the one before, and before they get the next, so the result is that of whole sweeps.
// Along y and z, the last row is the first one's neighbour.
//
// Tiles of rows first do all that they can alone, each sweep a plane behind the one before and a row
// narrower. Then the wedges that are left between them are filled. Tiles depend on the grid alone, and rows
// that are visited at the same time never meet, even at a corner.
void Wavefront(const Index3& n, int sweeps, Executor& executor,
               absl::FunctionRef<void(int, const Strip&)> visit);

}  // namespace orrery::linear
