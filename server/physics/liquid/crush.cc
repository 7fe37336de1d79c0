#include "server/physics/liquid/crush.h"

#include <map>
#include <numeric>

#include "server/physics/liquid/tuning.h"
#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"

namespace orrery::liquid {
namespace {

// Particles that are nearer than this many spacings touch. Those on the two sides of a wall do not, if it is
// half a spacing thick.
constexpr double kTouching = 1.2;

UnionFind JoinTouching(Particles& particles, const NeighborLists& neighbors, Executor& executor) {
  const std::span<uint32_t> parents = particles.spare_id.First(particles.count);
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    std::iota(&parents[begin], parents.data() + end, begin);
  });
  UnionFind sets(parents);
  const size_t lanes = neighbors.lanes();
  executor.ForRanges(particles.count, NeighborLists::kChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const NeighborLists::Slots slots = neighbors.Block(i / lanes, lanes);
      for (const uint32_t* slot = slots.begin; slot != slots.end; slot += lanes) {
        const size_t other = slot[i % lanes] / sizeof(Float4);
        if (other >= i) break;
        if (Square(particles.position[i].xyz() - particles.position[other].xyz()) < kTouching * kTouching)
          sets.UniteConcurrently(i, other);
      }
    }
  });
  return sets;
}

}  // namespace

std::optional<Crush> FindCrush(Particles& particles, const NeighborLists& neighbors,
                               const BodyContacts& bodies, const CrushLimits& limits, Executor& executor) {
  const std::span<const float> densities = particles.density.First(particles.count);
  struct Tally {
    double count = 0, compression = 0, at_surface = 0;
    Vec3 position;
  };
  const UnionFind sets = JoinTouching(particles, neighbors, executor);
  std::map<uint32_t, Tally, std::less<>, MeteredAllocator<std::pair<const uint32_t, Tally>>> islands;
  for (uint32_t i = 0; i < particles.count; ++i) {
    YieldPoint(30);
    Tally& island = islands[sets.Root(i)];
    island.count += 1;
    island.compression += std::max(densities[i] - 1, 0.0f);
    island.at_surface += densities[i] < kTuning.surface_density ? 1 : 0;
    island.position += particles.position[i].xyz();
  }
  for (const auto& [root, island] : islands) {
    YieldPoint(30);
    if (island.count < kTuning.least_crushed_particles ||
        island.at_surface > kTuning.closed_surface_share * island.count)
      continue;
    const auto is_member = [&sets, root = root](uint32_t particle) { return sets.Root(particle) == root; };
    const BodyContacts::Pressers pressers = bodies.FindPressers(particles, is_member);
    const Vec3 center = island.position / island.count;
    if (pressers.load > limits.load) return Crush{pressers.heaviest, center};
    const double limit = pressers.fastest_yields ? limits.yielding_compression : limits.compression;
    if (island.compression > limit * island.count) return Crush{pressers.fastest, center};
  }
  return std::nullopt;
}

}  // namespace orrery::liquid
