// All particles, sorted into bins.
#pragma once

#include <cstdint>
#include <vector>

#include "server/physics/base/buffer.h"
#include "server/physics/mpm/packet.h"
#include "server/physics/mpm/pieces.h"
#include "server/physics/mpm/space.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/particles/collider_set.h"

namespace orrery::mpm {

// Each piece has a velocity field of its own. Near a thin wall, it has another for each side: see
// thin_walls.h.
inline constexpr uint32_t kSides = 8;
constexpr uint32_t FieldOf(uint32_t piece, uint32_t side = 0) { return kSides * piece + side; }
constexpr uint32_t PieceOf(uint32_t field) { return field / kSides; }

// A tile or a block, in one field.
struct FieldKey {
  auto operator<=>(const FieldKey&) const = default;

  Key key = 0;
  uint32_t field = 0;
};

// The particles of one field in one tile. The lanes after its last hold zeros.
struct Bin {
  FieldKey name() const { return {tile, field}; }

  Key tile = 0;
  uint32_t field = 0, material = 0, count = 0;
  uint32_t first = 0;  // packet
};

// Bins in one chunk of a parallel loop.
inline constexpr size_t kBinChunk = 4;

struct Particles {
  // Adds a bin after the others, and returns its first slot. A slot counts lanes from the first packet's.
  size_t AddBin(FieldKey name, uint32_t material, size_t count) {
    bins.push_back(
        {name.key, name.field, material, static_cast<uint32_t>(count), static_cast<uint32_t>(packets)});
    packets += PacketsFor(count);
    return bins.back().first * kPacketSize;
  }

  // In cells from the centre of the bin's tile.
  Vec3 PlaceOf(const Bin& bin, size_t index) const {
    return state[bin.first + index / kPacketSize].Vector(kPosition, index % kPacketSize);
  }

  // Makes room for the bins' packets, and fills them with zeros.
  void Allocate(Executor& executor);

  std::vector<Bin> bins;  // in order of name
  size_t packets = 0;
  Buffer<Packet> state, motion;
};

// Some to spare, since the number of packets changes with every sort.
constexpr size_t CapacityFor(size_t packets) { return packets + packets / 16 + 1; }

// Puts particles on the lattice where no body is, with the velocity and the velocity gradient of their fill.
Particles FillParticles(const MpmDef& def, const Space& space, const Pieces& pieces,
                        const ColliderSet& collider_set, Executor& executor);

}  // namespace orrery::mpm
