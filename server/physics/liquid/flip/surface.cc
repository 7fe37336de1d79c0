#include "server/physics/liquid/flip/surface.h"

#include <algorithm>
#include <numeric>

#include "server/physics/liquid/flip/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

constexpr Grid::Center kDry = {.density = 1, .height = 1};

float HeightOf(float fill) {
  return fill < 0.5f ? 1 - std::sqrt(2 * fill) : fill < 1 ? std::sqrt(2 - 2 * fill) - 1 : -1;
}

// A kernel reaches through a thin wall. If there is less liquid behind the wall, only the near side counts as
// room.
bool HasAirBehindWall(const Grid& grid, uint32_t cell) {
  for (int way = 0; way < 6; ++way) {
    const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2);
    if (Grid::Has(grid.is_thin_wall[way / 2], way % 2 == 0 ? cell : other) &&
        grid.sums[other].volume * grid.room[cell].volume <
            kTuning.air_behind_wall * grid.sums[cell].volume * grid.room[other].volume)
      return true;
  }
  return false;
}

// A cell that measures its own fill also takes a part of each neighbour that does not, so that every particle
// counts in full, wherever it is. The volume is then right even if particles crowd at a wall or shun it. A
// cell that does not measure its own fill takes that of the cells that it is open to.
Grid::Center MeasureCenter(const Grid& grid, uint32_t cell, bool has_unmeasured_neighbor,
                           bool is_by_thin_wall) {
  float mass = grid.sums[cell].mass, volume = grid.sums[cell].volume, room = grid.room[cell].volume;
  const bool is_measured = Grid::Has(grid.is_measured, cell);
  for (int way = 0; way < 6 && (has_unmeasured_neighbor || !is_measured); ++way) {
    const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2);
    float share = grid.room[way % 2 == 0 ? cell : other].open[way / 2] > 0 ? 1 : 0;
    if (is_measured) {
      if (Grid::Has(grid.is_measured, other)) continue;
      int takers = 0;
      for (int next = 0; next < 6; ++next)
        takers += Grid::Has(grid.is_measured, grid.blocks.Neighbor(other, next / 2, next % 2)) ? 1 : 0;
      share = 1.0f / static_cast<float>(std::max(takers, 1));
    }
    mass += share * grid.sums[other].mass;
    volume += share * grid.sums[other].volume;
    room += share * grid.room[other].volume;
  }
  if (volume < 1e-6f || room < 1e-6f) return kDry;
  if (is_by_thin_wall && HasAirBehindWall(grid, cell)) room *= grid.room[cell].own_side;
  return {.fill = volume / room,
          .room = std::min(room, 1.0f),
          .density = mass / volume,
          .height = HeightOf(volume / room)};
}

}  // namespace

void FindSurface(Grid& grid, Executor& executor) {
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

  grid.ForBlocks(executor, [&](uint32_t block) {
    const Mask by_thin_wall = grid.ByThinWall(block);
    Mask inner = ~Mask{0}, wet = 0;
    for (int way = 0; way < 6; ++way)
      inner &= blocks.WithNeighborIn(grid.is_measured, block, way / 2, way % 2);
    std::fill_n(&grid.centers[size_t{SparseBlocks::kCells} * block], SparseBlocks::kCells, kDry);
    SparseBlocks::ForCells(block, grid.WithOpenFace(block), [&](uint32_t cell) {
      const Mask bit = SparseBlocks::BitOf(cell);
      if (grid.sums[cell].volume == 0 && (grid.is_measured[block] & bit) != 0) return;
      grid.centers[cell] = MeasureCenter(grid, cell, (inner & bit) == 0, (by_thin_wall & bit) != 0);
      wet |= grid.centers[cell].is_wet() ? SparseBlocks::BitOf(cell) : 0;
    });
    grid.is_wet[block] = wet;
  });

  const uint32_t rows = grid.NumberAlongCurve(
      grid.is_wet, executor, [&](uint32_t cell, uint32_t row) { grid.centers[cell].row = row; });
  ResizeScratch(grid.pressure, rows);
}

}  // namespace orrery::flip
