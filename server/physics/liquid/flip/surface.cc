#include "server/physics/liquid/flip/surface.h"

#include <algorithm>
#include <numeric>

#include "server/physics/liquid/flip/tuning.h"
#include "server/physics/liquid/flip/voids.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

constexpr Grid::Center kDry = {.density = 1, .height = 1};

float HeightOf(float fill) {
  return fill < 0.5f ? 1 - std::sqrt(2 * fill) : fill < 1 ? std::sqrt(2 - 2 * fill) - 1 : -1;
}

// Calls visit(neighbour) for those of a cell that a thin wall parts from it.
template <typename Visit>
void ForCellsBehindWall(const Grid& grid, uint32_t cell, const Visit& visit) {
  for (int way = 0; way < 6; ++way) {
    const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2);
    if (Grid::Has(grid.is_thin_wall[way / 2], way % 2 == 0 ? cell : other)) visit(other);
  }
}

// Whether liquid is within two open faces of a cell, in a place that sees through no thin wall.
bool HasLiquidOnItsSide(const Grid& grid, const MeteredVector<Mask>& by_thin_wall, uint32_t cell,
                        int steps = 2) {
  for (int way = 0; way < 6; ++way) {
    const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2);
    if (!Grid::Has(grid.is_open[way / 2], way % 2 == 0 ? cell : other)) continue;
    if (!Grid::Has(by_thin_wall, other) &&
        grid.sums[other].volume > kTuning.fill_in_shadow * std::max(grid.room[other].volume, 0.5f))
      return true;
    if (steps > 1 && HasLiquidOnItsSide(grid, by_thin_wall, other, steps - 1)) return true;
  }
  return false;
}

// A kernel reaches through a thin wall. A cell is in the liquid's shadow if that accounts for nearly all it
// sees.
bool IsInShadow(const Grid& grid, const MeteredVector<Mask>& by_thin_wall, uint32_t cell) {
  const Grid::Room& room = grid.room[cell];
  const float volume = grid.sums[cell].volume;
  bool is_in_shadow = false;
  ForCellsBehindWall(grid, cell, [&](uint32_t other) {
    const Grid::Room& others = grid.room[other];
    const float fill = std::min(grid.sums[other].volume / (others.volume * others.own_side + 1e-6f), 1.0f);
    const float most = 1 - (1 - kTuning.fill_in_shadow) * room.own_side;
    is_in_shadow |= Grid::Has(grid.is_measured, other) && volume < most * fill * room.volume &&
                    volume * others.volume < grid.sums[other].volume * room.volume;
  });
  return is_in_shadow && !HasLiquidOnItsSide(grid, by_thin_wall, cell);
}

// Whether a cell lies in a wall, and has its room on the side away from its neighbour in one of six ways.
bool FacesAway(const Grid& grid, uint32_t cell, int way) {
  const int axis = way / 2;
  const uint32_t upper = grid.blocks.Neighbor(cell, axis, 1), near = way % 2 == 0 ? cell : upper,
                 far = way % 2 == 0 ? upper : cell;
  return grid.room[near].open[axis] == 0 && grid.room[far].open[axis] > 0 &&
         !Grid::Has(grid.is_thin_wall[axis], near);
}

// A cell that measures its own fill also takes a part of each neighbour that does not, and of each in its
// shadow, so that every particle counts in full, wherever it is. The volume is then right even if particles
// crowd at a wall or shun it. A cell that does not measure its own fill takes that of the cells that it is
// open to.
Grid::Center MeasureCenter(const Grid& grid, const MeteredVector<Mask>& is_in_shadow, uint32_t cell,
                           bool has_unmeasured_neighbor, bool is_by_thin_wall) {
  float mass = grid.sums[cell].mass, volume = grid.sums[cell].volume, room = grid.room[cell].volume;
  const auto take = [&](uint32_t other, float share, float share_of_room) {
    mass += share * grid.sums[other].mass;
    volume += share * grid.sums[other].volume;
    room += share * share_of_room * grid.room[other].volume;
  };
  const auto is_taker = [&](uint32_t other) {
    return Grid::Has(grid.is_measured, other) && !Grid::Has(is_in_shadow, other);
  };
  const bool is_measured = Grid::Has(grid.is_measured, cell);
  const bool has_measured_neighbor =
      !is_measured &&
      (grid.OpenTo(grid.is_measured, cell / SparseBlocks::kCells) & SparseBlocks::BitOf(cell)) != 0;
  for (int way = 0; way < 6 && (has_unmeasured_neighbor || !is_measured); ++way) {
    const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2);
    if (!is_measured) {
      if (grid.room[way % 2 == 0 ? cell : other].open[way / 2] > 0 &&
          (!has_measured_neighbor || Grid::Has(grid.is_measured, other)))
        take(other, 1, 1);
    } else if (!Grid::Has(grid.is_measured, other) && !Grid::Has(is_in_shadow, other) &&
               !FacesAway(grid, other, way ^ 1)) {
      float takers = 0;
      for (int next = 0; next < 6; ++next)
        takers += is_taker(grid.blocks.Neighbor(other, next / 2, next % 2)) && !FacesAway(grid, other, next)
                      ? 1
                      : 0;
      take(other, 1 / std::max(takers, 1.0f), 1);
    }
  }
  if (is_by_thin_wall) {
    bool has_air_behind = false;
    ForCellsBehindWall(grid, cell, [&](uint32_t other) {
      if (!Grid::Has(is_in_shadow, other)) return;
      has_air_behind = true;
      float takers = 0;
      ForCellsBehindWall(grid, other, [&](uint32_t next) { takers += is_taker(next) ? 1 : 0; });
      take(other, 1 / std::max(takers, 1.0f), 1 - grid.room[other].own_side);
    });
    if (has_air_behind) room -= (1 - grid.room[cell].own_side) * grid.room[cell].volume;
  }
  if (volume < 1e-6f || room < 1e-6f) return kDry;
  return {.fill = volume / room,
          .room = std::min(room, 1.0f),
          .density = mass / volume,
          .height = HeightOf(volume / room)};
}

// A thread that is thinner than a cell fills none by half, and would fall apart as spray. So the cells along
// its core are wet: those beside which the fill falls by half along two axes, and nowhere doubles.
void KeepThreads(Grid& grid, Executor& executor) {
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, grid.is_measured[block] & ~grid.is_wet[block], [&](uint32_t cell) {
      const float fill = grid.centers[cell].fill;
      if (fill < kTuning.least_thread_fill) return;
      int narrow_axes = 0;
      for (int axis = 0; axis < 3; ++axis) {
        const auto [least, most] = std::minmax(grid.centers[grid.blocks.Neighbor(cell, axis, 0)].fill,
                                               grid.centers[grid.blocks.Neighbor(cell, axis, 1)].fill);
        if (most > 2 * fill) return;
        narrow_axes += 2 * least < fill ? 1 : 0;
      }
      if (narrow_axes < 2) return;
      grid.centers[cell].height = -0.5f;
      grid.is_wet[block] |= SparseBlocks::BitOf(cell);
    });
  });
}

}  // namespace

void FindSurface(const Space& space, bool is_thick, Grid& grid, Executor& executor) {
  const SparseBlocks& blocks = grid.blocks;

  ResizeScratch(grid.centers, blocks.field_size());
  std::fill(grid.centers.end() - SparseBlocks::kCells, grid.centers.end(), kDry);
  grid.is_wet.assign(blocks.size() + 1, 0);
  grid.is_measured.assign(blocks.size() + 1, 0);
  grid.ForBlocks(executor, [&](uint32_t block) {
    Mask measured = 0;
    SparseBlocks::ForCells(block, grid.WithOpenFace(block), [&](uint32_t cell) {
      measured |= grid.room[cell].volume >= kTuning.least_measured_volume ? SparseBlocks::BitOf(cell) : 0;
    });
    grid.is_measured[block] = measured;
  });

  MeteredVector<Mask> by_thin_wall(blocks.size() + 1), is_in_shadow(blocks.size() + 1);
  grid.ForBlocks(executor, [&](uint32_t block) { by_thin_wall[block] = grid.ByThinWall(block); });
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, by_thin_wall[block] & grid.WithOpenFace(block), [&](uint32_t cell) {
      is_in_shadow[block] |= IsInShadow(grid, by_thin_wall, cell) ? SparseBlocks::BitOf(cell) : 0;
    });
  });

  grid.ForBlocks(executor, [&](uint32_t block) {
    Mask inner = ~Mask{0}, wet = 0;
    for (int way = 0; way < 6; ++way)
      inner &= blocks.WithNeighborIn(grid.is_measured, block, way / 2, way % 2);
    std::fill_n(&grid.centers[size_t{SparseBlocks::kCells} * block], SparseBlocks::kCells, kDry);
    SparseBlocks::ForCells(block, grid.WithOpenFace(block) & ~is_in_shadow[block], [&](uint32_t cell) {
      const Mask bit = SparseBlocks::BitOf(cell);
      if (grid.sums[cell].volume == 0 && (grid.is_measured[block] & bit) != 0) return;
      grid.centers[cell] =
          MeasureCenter(grid, is_in_shadow, cell, (inner & bit) == 0, (by_thin_wall[block] & bit) != 0);
      wet |= grid.centers[cell].is_wet() ? SparseBlocks::BitOf(cell) : 0;
    });
    grid.is_wet[block] = wet;
  });

  if (is_thick) KeepThreads(grid, executor);
  if (!grid.twists.empty() || !grid.is_by_grains.empty() || space.most.tension > 0)
    CloseVoids(grid, executor);
  if (!grid.twists.empty()) {
    FloodGaps(space, grid, executor);
    grid.ForBlocks(executor, [&](uint32_t block) { grid.is_measured[block] &= ~is_in_shadow[block]; });
  }

  const uint32_t rows = grid.NumberAlongCurve(
      grid.is_wet, executor, [&](uint32_t cell, uint32_t row) { grid.centers[cell].row = row; });
  ResizeScratch(grid.pressure, rows);
}

}  // namespace orrery::flip
