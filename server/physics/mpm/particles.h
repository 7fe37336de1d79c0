// All particles, sorted into bins.
#pragma once

#include <cstdint>
#include <vector>

#include "server/physics/base/buffer.h"
#include "server/physics/mpm/packet.h"
#include "server/physics/mpm/space.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/particles/collider_set.h"

namespace orrery::mpm {

// The particles of one material in one tile. The lanes after its last hold particles that never move or
// weigh.
struct Bin {
  Key tile = 0;
  uint32_t material = 0, count = 0;
  uint64_t first = 0;  // packet
};

// Bins in one chunk of a parallel loop.
inline constexpr size_t kBinChunk = 4;

struct Particles {
  std::vector<Bin> bins;  // in order of tile and material
  size_t packets = 0, capacity = 0;
  Buffer<Packet> state;
  // Holds only between steps. Inside one the grid has the motion, and this is the room that sorting needs.
  Buffer<Packet> motion;
};

// Some to spare, since the number of packets changes with every sort.
constexpr size_t CapacityFor(size_t packets) { return packets + packets / 16 + 1; }

// Puts particles on the lattice where no body is, with the velocity and the velocity gradient of their fill.
Particles FillParticles(const MpmDef& def, const Space& space, const ColliderSet& collider_set,
                        Executor& executor);

}  // namespace orrery::mpm
