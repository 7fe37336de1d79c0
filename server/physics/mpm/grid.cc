#include "server/physics/mpm/grid.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "server/physics/base/check.h"
#include "server/physics/parallel/flush_denormals.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/mpm/grid.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
#include "server/physics/mpm/pair-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

HWY_INLINE bool IsTouched(const Grid& grid, uint32_t source) {
  return (grid.touched[source / 8] >> source % 8 & 1U) != 0;
}

// Octants are too short and too scattered for the processor to foresee.
HWY_INLINE void PrefetchSources(const Grid& grid, size_t block) {
  for (const uint32_t source : grid.topology.SourcesOf(block)) {
    if (!IsTouched(grid, source)) continue;
    for (int node = 0; node < kBlockNodes; node += 4)
      hwy::Prefetch(&grid.tiles[source / 8].octant[source % 8][node]);
  }
}

// `kick.w` is a particle's share of a cell. Returns the largest speed along an axis, or infinity.
float UpdateBlock(Grid& grid, size_t index, const Bin* bins, const float* masses, const Float4& kick) {
  if (index + 1 < grid.topology.blocks.size()) PrefetchSources(grid, index + 1);
  Block& block = grid.blocks[index];
  alignas(32) Float4 unweighed[kBlockNodes];
  bool is_first = true;
  for (const uint32_t source : grid.topology.SourcesOf(index)) {
    if (!IsTouched(grid, source)) continue;
    const Float4* const octant = grid.tiles[source / 8].octant[source % 8];
    const V mass = Splat(masses[bins[source / 8].material]);
    for (int node = 0; node < kBlockNodes; node += 2) {
      const Pair given = LoadPair(octant + node);
      StorePair(is_first ? mass * given : Fma(mass, given, LoadPair(block.node + node)), block.node + node);
      StorePair(is_first ? given : given + LoadPair(unweighed + node), unweighed + node);
    }
    is_first = false;
  }
  const bool was_empty = std::exchange(grid.empty[index], is_first);
  if (is_first) {
    if (!was_empty) block = {};
    return 0;
  }
  V fastest = Splat(0), finite = Splat(0);
  for (size_t node = 0; node < kBlockNodes; node += kLanes) {
    const auto [momentum, mass] = Load(block.node + node);
    const auto has_mass = mass > Splat(1e-24f);
    V3 velocity = MulAdd(Splat(1) / mass, momentum, Splat3(kick));
    for (int axis = 0; axis < 3; ++axis) velocity[axis] = hn::IfThenElseZero(has_mass, velocity[axis]);
    Store(V4{velocity, Splat(kick.w) * Load(unweighed + node).w}, block.node + node);
    Store(hn::IfThenElseZero(has_mass, mass), block.mass + node);
    fastest = hn::Max(fastest, Largest(Abs3(velocity)));
    finite = hn::MulAdd(Splat(0), Total(velocity), finite);  // A maximum may drop a NaN, but a sum keeps it.
  }
  return Sum(finite) == 0 ? orrery::HWY_NAMESPACE::Largest(fastest) : std::numeric_limits<float>::infinity();
}

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::mpm {
namespace {

constexpr size_t kBlockChunk = 32;

struct Fastest {
  float speed = 0;

  void Add(const Fastest& part) { speed = std::max(speed, part.speed); }
};

}  // namespace

HWY_EXPORT(UpdateBlock);

// Each octant's keys are in order, as the bins' are, so this merges eight lists.
Topology::Topology(const std::vector<Bin>& bins, Executor& executor)
    : blocks_of_bin(bins.size()), first_source{0} {
  constexpr Key kEnd = std::numeric_limits<Key>::max();
  std::array<uint32_t, 8> next = {};
  std::array<Key, 8> keys;
  const auto key_of = [&](unsigned octant) {
    return next[octant] < bins.size() ? OctantKey(bins[next[octant]].tile, octant) : kEnd;
  };
  for (unsigned octant = 0; octant < 8; ++octant) keys[octant] = key_of(octant);
  sources.reserve(8 * bins.size());
  for (Key key = 0; (key = std::ranges::min(keys)) != kEnd;) {
    if (blocks.size() % 4096 == 0) executor.Yield();
    for (unsigned octant = 0; octant < 8; ++octant) {
      for (; keys[octant] == key; keys[octant] = key_of(octant)) {
        blocks_of_bin[next[octant]][octant] = blocks.size();
        sources.push_back(8 * next[octant]++ + octant);
      }
    }
    blocks.push_back(key);
    first_source.push_back(sources.size());
  }
}

void Grid::Reshape(Topology next, Executor& executor) {
  ORRERY_DCHECK(std::ranges::is_sorted(next.blocks));
  if (next.blocks_of_bin.size() > tile_capacity) {
    tile_capacity = next.blocks_of_bin.size() * 5 / 4;
    tiles = {};  // so that the new ones can take their place
    tiles = Buffer<Tile>::Dense(tile_capacity);
  }
  if (next.blocks != topology.blocks) {
    auto kept = Buffer<Block>::Dense(next.blocks.size());
    executor.ForRanges(next.blocks.size(), 4 * kBlockChunk, [&](size_t begin, size_t end) {
      for (size_t block = begin; block < end; ++block) {
        const auto found = std::ranges::lower_bound(topology.blocks, next.blocks[block]);
        const bool existed = found != topology.blocks.end() && *found == next.blocks[block];
        kept[block] = existed ? blocks[found - topology.blocks.begin()] : Block{};
      }
    });
    blocks = std::move(kept);
  }
  topology = std::move(next);
  touched.assign(topology.blocks_of_bin.size(), 0xFF);
  empty.assign(topology.blocks.size(), false);
}

double Grid::Update(const std::vector<Bin>& bins, const std::vector<Material>& materials, const Space& space,
                    double h, Executor& executor) {
  std::array<float, kMaxMaterials> masses;
  for (size_t i = 0; i < materials.size(); ++i) masses[i] = static_cast<float>(materials[i].density);
  const Float4 kick = ToFloat4(h * space.gravity, space.cell_share);
  const auto update = [&](size_t begin, size_t end) {
    const FlushDenormals flush;
    Fastest fastest;
    for (size_t block = begin; block < end; ++block)
      fastest.Add({HWY_DYNAMIC_DISPATCH(UpdateBlock)(*this, block, bins.data(), masses.data(), kick)});
    return fastest;
  };
  return executor.Reduce(topology.blocks.size(), kBlockChunk, Fastest(), update).speed;
}

}  // namespace orrery::mpm
#endif
