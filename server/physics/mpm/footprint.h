// The solver's memory.
#pragma once

#include "server/physics/mpm/grid.h"

namespace orrery::mpm {

// In bytes. A sort needs a third packet. A bin's tables hold its moves and its blocks.
inline double Footprint(double packets, double bins, double blocks) {
  constexpr double kTablesOfBin = 1024, kTablesOfBlock = 64;
  return packets * 3 * sizeof(Packet) + bins * (sizeof(Tile) + kTablesOfBin) +
         blocks * (3 * sizeof(Float4) * kBlockNodes + kTablesOfBlock);
}

// A twentieth of the particles may touch something.
inline constexpr double kContactBytesPerParticle = 8;

}  // namespace orrery::mpm
