// The solver's memory.
#pragma once

#include "server/physics/mpm/grid.h"

namespace orrery::mpm {

// In bytes. Blocks exist twice during a sort. A bin's tables hold its moves, its blocks and its gaps to
// walls.
inline double Footprint(double packets, double bins, double blocks) {
  constexpr double kTablesOfBin = 1024, kTablesOfBlock = 64;
  return packets * 2 * sizeof(Packet) + bins * (sizeof(Tile) + kTablesOfBin) +
         blocks * (2 * sizeof(Block) + kTablesOfBlock);
}

}  // namespace orrery::mpm
