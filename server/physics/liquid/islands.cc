#include "server/physics/liquid/islands.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <numeric>

#include "server/physics/base/memory_meter.h"
#include "server/physics/liquid/kernel.h"
#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"

namespace orrery::liquid {
namespace {

struct Island {
  Vec3 impulse;
  double mass = 0;
  std::array<bool, 3> at_wall{};
};

struct Islands {
  std::map<uint32_t, Island, std::less<>, MeteredAllocator<std::pair<const uint32_t, Island>>> by_root;

  void Add(const Islands& part) {
    for (const auto& [root, piece] : part.by_root) {
      YieldPoint(200);
      Island& island = by_root[root];
      island.impulse += piece.impulse;
      island.mass += piece.mass;
      for (int axis = 0; axis < 3; ++axis) island.at_wall[axis] = island.at_wall[axis] || piece.at_wall[axis];
    }
  }
};

UnionFind JoinNeighbors(Particles& particles, const NeighborLists& neighbors, Executor& executor) {
  uint32_t* const parents = particles.spare_id.data();
  executor.ForRanges(particles.count, kStreamChunk,
                     [&](size_t begin, size_t end) { std::iota(parents + begin, parents + end, begin); });
  UnionFind sets(particles.spare_id.First(particles.count));
  const size_t lanes = neighbors.lanes();
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const NeighborLists::Slots slots = neighbors.Block(i / lanes, lanes);
      // A list is in order, so the neighbours before the particle come first.
      for (const uint32_t* slot = slots.begin; slot != slots.end && slot[i % lanes] / sizeof(Float4) < i;
           slot += lanes) {
        sets.UniteConcurrently(i, slot[i % lanes] / sizeof(Float4));
      }
    }
  });
  return sets;
}

}  // namespace

void RemoveNetImpulses(Particles& particles, const NeighborLists& neighbors, const Tank& tank,
                       Executor& executor) {
  const UnionFind sets = JoinNeighbors(particles, neighbors, executor);
  const Islands islands =
      executor.Reduce(particles.count, kStreamChunk, Islands(), [&](size_t begin, size_t end) {
        Islands part;
        for (size_t i = begin; i < end; ++i) {
          const Float4& position = particles.position[i];
          Island& island = part.by_root[sets.Root(i)];
          island.impulse += particles.other_spare[i].xyz() / position.w;
          island.mass += 1.0 / position.w;
          for (int axis = 0; axis < 3; ++axis) {
            if (std::min(position[axis], tank.size[axis] - position[axis]) < kRadius / 2)
              island.at_wall[axis] = true;
          }
        }
        return part;
      });
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const Island& island = islands.by_root.at(sets.Root(i));
      for (int axis = 0; axis < 3; ++axis) {
        if (!island.at_wall[axis])
          particles.other_spare[i][axis] -= static_cast<float>(island.impulse[axis] / island.mass);
      }
    }
  });
}

}  // namespace orrery::liquid
