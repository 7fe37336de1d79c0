#include "server/physics/mpm/grid.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "server/physics/base/check.h"
#include "server/physics/parallel/flush_denormals.h"
#include "server/physics/parallel/yield.h"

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

// Returns false, and leaves `sums` as they were, if no tile has touched the block.
HWY_INLINE bool SumTiles(const Grid& grid, size_t block, Float4* sums) {
  if (block + 1 < grid.topology.blocks.size()) PrefetchSources(grid, block + 1);
  bool is_first = true;
  for (const uint32_t source : grid.topology.SourcesOf(block)) {
    if (!IsTouched(grid, source)) continue;
    const Float4* const octant = grid.tiles[source / 8].octant[source % 8];
    for (int node = 0; node < kBlockNodes; node += 2) {
      const Pair given = LoadPair(octant + node);
      StorePair(is_first ? given : given + LoadPair(sums + node), sums + node);
    }
    is_first = false;
  }
  return !is_first;
}

void SumBlockMomenta(Grid& grid, size_t block, float particle_volume) {
  alignas(32) Float4 sums[kBlockNodes] = {};
  grid.empty[block] = SumTiles(grid, block, sums) ? 0 : 1;
  const V density = Splat(grid.densities[block]);
  for (size_t node = 0; node < kBlockNodes; node += kLanes) {
    const auto [momentum, count] = Load(sums + node);
    const V mass = hn::IfThenElseZero(count > Splat(1e-20f), density * count);
    Store(V4{density * momentum, mass}, &grid.start[kBlockNodes * block + node]);
    Store(V4{Zero3(), Splat(particle_volume) * count}, &grid.shift[kBlockNodes * block + node]);
  }
}

bool FindBlockVelocities(Grid& grid, size_t block) {
  V finite = Splat(0);
  for (size_t node = kBlockNodes * block; node < kBlockNodes * (block + 1); node += kLanes) {
    const auto [momentum, mass] = Load(&grid.start[node]);
    const V inverse = hn::IfThenElseZero(mass > Splat(0), Splat(1) / mass);
    const V3 velocity = inverse * momentum;
    Store(V4{velocity, mass}, &grid.start[node]);
    Store(V4{velocity, inverse}, &grid.velocity[node]);
    finite = hn::MulAdd(Splat(0), Total(velocity), finite);
  }
  return Sum(finite) == 0;
}

void KickBlock(Grid& grid, size_t block, float h, const Float4& fall) {
  alignas(32) Float4 forces[kBlockNodes];
  if (!SumTiles(grid, block, forces)) return;
  const V scale = Splat(h * grid.densities[block]);
  for (size_t node = 0; node < kBlockNodes; node += kLanes) {
    Float4* const own = &grid.velocity[kBlockNodes * block + node];
    const auto [velocity, inverse_mass] = Load(own);
    const V weighs = hn::IfThenElseZero(Load(&grid.start[kBlockNodes * block + node]).w > Splat(0), Splat(1));
    const V3 change = MulAdd(scale * inverse_mass, Load(forces + node).xyz, weighs * Splat3(fall));
    Store(V4{velocity + change, inverse_mass}, own);
  }
}

// Sets to = a to + b from, lane by lane.
void CombineBlock(const Float4& a, const Float4& b, const Float4* from, Float4* to) {
  const Pair own = Twice(a), other = Twice(b);
  for (int node = 0; node < kBlockNodes; node += 2)
    StorePair(Fma(other, LoadPair(from + node), own * LoadPair(to + node)), to + node);
}

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::mpm {
namespace {

template <typename Visit>
void ForBlocks(const Grid& grid, Executor& executor, const Visit& visit) {
  executor.ForRanges(grid.topology.blocks.size(), 64, [&](size_t begin, size_t end) {
    const FlushDenormals flush;
    for (size_t block = begin; block < end; ++block) visit(block);
  });
}

}  // namespace

HWY_EXPORT(SumBlockMomenta);
HWY_EXPORT(FindBlockVelocities);
HWY_EXPORT(KickBlock);
HWY_EXPORT(CombineBlock);

// Each octant's names are in order, as the bins' are, so this merges eight lists.
Topology::Topology(const std::vector<Bin>& bins, Executor& executor)
    : blocks_of_bin(bins.size()), first_source{0} {
  constexpr FieldKey kEnd = {std::numeric_limits<Key>::max()};
  std::array<uint32_t, 8> next = {};
  std::array<FieldKey, 8> names;
  const auto name_of = [&](unsigned octant) {
    if (next[octant] == bins.size()) return kEnd;
    return FieldKey{OctantKey(bins[next[octant]].tile, octant), bins[next[octant]].field};
  };
  for (unsigned octant = 0; octant < 8; ++octant) names[octant] = name_of(octant);
  sources.reserve(8 * bins.size());
  for (FieldKey name = std::ranges::min(names); name != kEnd; name = std::ranges::min(names)) {
    if (blocks.size() % 4096 == 0) executor.Yield();
    for (unsigned octant = 0; octant < 8; ++octant) {
      if (names[octant] != name) continue;
      blocks_of_bin[next[octant]][octant] = blocks.size();
      sources.push_back(8 * next[octant]++ + octant);
      names[octant] = name_of(octant);
    }
    blocks.push_back(name);
    first_source.push_back(sources.size());
  }
}

uint32_t Topology::Find(FieldKey name) const {
  const auto found = std::ranges::lower_bound(blocks, name);
  return found != blocks.end() && *found == name ? static_cast<uint32_t>(found - blocks.begin()) : kNone;
}

void Grid::Reshape(Topology next, const std::vector<Bin>& bins, const std::vector<Material>& materials) {
  ORRERY_DCHECK(std::ranges::is_sorted(next.blocks));
  topology = std::move(next);
  const auto fit = []<typename T>(Buffer<T>& buffer, size_t size) {
    if (size <= buffer.size()) return;
    buffer = {};  // The new one can then take its place.
    buffer = Buffer<T>::Dense(size + size / 4);
  };
  fit(tiles, bins.size());
  for (Buffer<Float4>* const values : {&start, &velocity, &shift})
    fit(*values, kBlockNodes * topology.blocks.size());
  densities.resize(topology.blocks.size());
  is_liquid.resize(topology.blocks.size());
  for (size_t block = 0; block < densities.size(); ++block) {
    YieldPoint(10);
    const Material& material = materials[bins[topology.SourcesOf(block)[0] / 8].material];
    densities[block] = static_cast<float>(material.density);
    is_liquid[block] = material.phase == Phase::kLiquid ? 1 : 0;
  }
  touched.assign(bins.size(), 0);
  empty.assign(topology.blocks.size(), 1);
  bonds.clear();
  leaders.clear();
}

void Grid::SumMomenta(float particle_volume, Executor& executor) {
  ForBlocks(*this, executor, [&](size_t block) {
    HWY_DYNAMIC_DISPATCH(SumBlockMomenta)(*this, block, particle_volume);
  });
}

bool Grid::FindVelocities(Executor& executor) {
  if (!bonds.empty()) {
    ResizeScratch(leaders, kBlockNodes * topology.blocks.size());
    std::iota(leaders.begin(), leaders.end(), 0);
  }
  for (const auto [follower, leader] : bonds) {
    YieldPoint(10);
    start[leader] = AsFloat4(AsQuad(start[leader]) + AsQuad(std::exchange(start[follower], {})));
    shift[leader].w += shift[follower].w;
    leaders[follower] = leader;
  }
  std::atomic<bool> is_finite = true;
  ForBlocks(*this, executor, [&](size_t block) {
    if (!HWY_DYNAMIC_DISPATCH(FindBlockVelocities)(*this, block)) is_finite = false;
  });
  for (const auto [follower, leader] : bonds) velocity[follower].w = velocity[leader].w;
  return is_finite;
}

void Grid::Kick(double h, const Vec3& gravity, Executor& executor) {
  const Float4 fall = ToFloat4(h * gravity);
  ForBlocks(*this, executor, [&](size_t block) {
    HWY_DYNAMIC_DISPATCH(KickBlock)(*this, block, static_cast<float>(h), fall);
  });
  const Quad span = AsQuad(ToFloat4({h, h, h}));
  executor.ForRanges(loaded.size(), 256, [&](size_t begin, size_t end) {
    for (size_t i = kBlockNodes * begin; i < kBlockNodes * end; ++i) {
      Float4& own = velocity[kBlockNodes * loaded[i / kBlockNodes] + i % kBlockNodes];
      own = AsFloat4(AsQuad(own) + span * loads[i]);
    }
  });
  YieldPoint(10 * bonds.size());
  for (const auto [follower, leader] : bonds) {
    for (int axis = 0; axis < 3; ++axis) velocity[leader][axis] += std::exchange(velocity[follower][axis], 0);
  }
}

void Grid::Drift(double h, Executor& executor) {
  const Float4 time = ToFloat4({h, h, h});
  ForBlocks(*this, executor, [&](size_t block) {
    const size_t first = kBlockNodes * block;
    if (empty[block] == 0)
      HWY_DYNAMIC_DISPATCH(CombineBlock)({1, 1, 1, 1}, time, &velocity[first], &shift[first]);
  });
  CopyToFollowers(shift);
}

void Grid::SubtractStart(double share, Executor& executor) {
  CopyToFollowers(start);
  CopyToFollowers(velocity);
  ForBlocks(*this, executor, [&](size_t block) {
    const Float4 factor = is_liquid[block] != 0 ? Float4{} : ToFloat4({-share, -share, -share});
    const size_t first = kBlockNodes * block;
    if (empty[block] == 0)
      HWY_DYNAMIC_DISPATCH(CombineBlock)(factor, {1, 1, 1, 0}, &velocity[first], &start[first]);
  });
}

void Grid::CopyToFollowers(Buffer<Float4>& values) const {
  YieldPoint(5 * bonds.size());
  for (const auto [follower, leader] : bonds) values[follower] = values[leader];
}

}  // namespace orrery::mpm
#endif
