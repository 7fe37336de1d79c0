// From the particles to the grid.
#include "server/physics/liquid/flip/transfers.h"

#include <algorithm>
#include <cstring>

#include "server/physics/liquid/flip/tile.h"
#include "server/physics/parallel/flush_denormals.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

// A mass below this is left out, since dividing by it would lose all digits.
constexpr float kLeastMass = 1e-9f;

// An entry of the tile holds a pair of sums for its own sample, and another for the next along x. So no two
// stores overlap in part, which would stall the next particle's loads.
template <int kAxis>
void Splat(const Stencils& stencils, float first, float second, Quad* tile) {
  Quad* const at = tile + stencils.Base(kAxis);
  const float x = stencils.Past(kAxis, 0), y = stencils.Past(kAxis, 1), z = stencils.Past(kAxis, 2);
  const Quad all = Quad{first, second, first, second} * Quad{1 - x, 1 - x, x, x};
  const Quad upper = z * all, lower = all - upper, lower_far = y * lower, upper_far = y * upper;
  at[0] += lower - lower_far;
  at[kTileRow] += lower_far;
  at[kTilePlane] += upper - upper_far;
  at[kTilePlane + kTileRow] += upper_far;
}

Index3 CornerOfBin(const Bin& bin) {
  Index3 corner = FromMortonKey(bin.key);
  for (int& coordinate : corner) coordinate *= SparseBlocks::kSide;
  return corner;
}

// The reach covers the stencils of points up to half a cell from the particles, where their midpoints may be.
Grid::Reach ReachOf(const Particles& particles, const Bin& bin) {
  const Quad origin = TileOrigin(CornerOfBin(bin));
  Quad low = {9, 9, 9, 9}, high = {};
  for (const Particle& particle : particles.In(bin)) {
    const Quad at = QuadOf(particle.position) - origin;
    low = at < low ? at : low;
    high = at > high ? at : high;
  }
  Grid::Reach reach{};
  for (int axis = 0; axis < 3; ++axis) {
    reach.first[axis] = static_cast<int>(low[axis]) - 2;
    reach.last[axis] = std::min(static_cast<int>(std::lround(high[axis])), kTileSide - 2);
  }
  return reach;
}

void MakeBlocks(const Particles& particles, int margin, MeteredVector<uint64_t> keys, Grid& grid,
                Executor& executor) {
  ResizeScratch(grid.reaches, particles.bins.size());
  executor.ForRanges(particles.bins.size(), 16, [&](size_t begin, size_t end) {
    for (size_t bin = begin; bin < end; ++bin) grid.reaches[bin] = ReachOf(particles, particles.bins[bin]);
  });

  // Most neighbours are named many times over. A small table of the latest ones keeps the list short.
  std::array<uint64_t, 1024> latest{};
  for (size_t bin = 0; bin < particles.bins.size(); ++bin) {
    YieldPoint(200);
    const auto [x, y, z] = FromMortonKey(particles.bins[bin].key);
    const auto& [block, first, last] = grid.reaches[bin];
    for (int k = (first[2] - margin) >> 2; k <= (last[2] + margin) >> 2; ++k) {
      for (int j = (first[1] - margin) >> 2; j <= (last[1] + margin) >> 2; ++j) {
        for (int i = (first[0] - margin) >> 2; i <= (last[0] + margin) >> 2; ++i) {
          const uint64_t key = MortonKey({x + i, y + j, z + k});
          if (std::exchange(latest[key % latest.size()], key) != key) keys.push_back(key);
        }
      }
    }
  }
  grid.blocks.Assign(std::move(keys), executor);
}

void SplatBin(std::span<const Particle> particles, const Space& space, Grid::Reach reach, Grid& grid) {
  // Each tile has one entry before its first, which the first of a row reads as its neighbour.
  std::array<std::array<Quad, 1 + kTileCells>, 4> tiles{};
  const Quad origin = TileOrigin(grid.blocks.CornerOf(reach.block));
  for (const Particle& particle : particles) {
    if ((&particle - particles.data()) % 1024 == 1023) YieldPoint(20'000);
    const auto stencils = Stencils::At(QuadOf(particle.position) - origin);
    const float mass = space.densities[space.LiquidOf(particle.id)] / 8;
    Splat<0>(stencils, mass * particle.velocity.x, mass, &tiles[0][1]);
    Splat<1>(stencils, mass * particle.velocity.y, mass, &tiles[1][1]);
    Splat<2>(stencils, mass * particle.velocity.z, mass, &tiles[2][1]);
    Splat<3>(stencils, mass, 1.0f / 8, &tiles[3][1]);
  }

  for (int& last : reach.last) last = std::min(last, SparseBlocks::kSide);
  ForReach(grid.blocks, reach, [&](int place, uint32_t cell) {
    const auto sums_of = [&](const auto& one, const auto& other) {
      return Quad{one[place + 1][0], one[place + 1][1], other[place + 1][0], other[place + 1][1]} +
             Quad{one[place][2], one[place][3], other[place][2], other[place][3]};
    };
    std::array<Quad, 2> sums;
    static_assert(sizeof(sums) == sizeof(Sums));
    std::memcpy(sums.data(), &grid.sums[cell], sizeof(sums));
    sums = {sums[0] + sums_of(tiles[0], tiles[1]), sums[1] + sums_of(tiles[2], tiles[3])};
    std::memcpy(&grid.sums[cell], sums.data(), sizeof(sums));
  });
}

}  // namespace

void ParticlesToGrid(const Particles& particles, const Space& space, bool needs_margin,
                     MeteredVector<uint64_t> more_blocks, Grid& grid, Executor& executor) {
  MakeBlocks(particles, needs_margin ? 2 : 0, std::move(more_blocks), grid, executor);
  ResizeScratch(grid.sums, grid.blocks.field_size());
  executor.ForRanges(grid.sums.size(), 8192,
                     [&](size_t begin, size_t end) { std::fill_n(&grid.sums[begin], end - begin, Sums{}); });

  ForBinsApart(particles, executor, [&](uint32_t index) {
    const FlushDenormals flush;
    const Bin& bin = particles.bins[index];
    Grid::Reach& reach = grid.reaches[index];
    reach.block = grid.blocks.Find(bin.key);
    SplatBin(particles.In(bin), space, reach, grid);
  });

  for (MeteredVector<Mask>& masks : grid.has_mass) masks.assign(grid.blocks.size() + 1, 0);
  grid.ForBlocks(executor, [&](uint32_t block) {
    std::array<Mask, 3> masks{};
    SparseBlocks::ForCells(block, ~Mask{0}, [&](uint32_t cell) {
      for (int axis = 0; axis < 3; ++axis)
        masks[axis] |= grid.sums[cell].faces[axis].mass > kLeastMass ? SparseBlocks::BitOf(cell) : 0;
    });
    for (int axis = 0; axis < 3; ++axis) grid.has_mass[axis][block] = masks[axis];
  });
}

}  // namespace orrery::flip
