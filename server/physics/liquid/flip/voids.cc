#include "server/physics/liquid/flip/voids.h"

namespace orrery::flip {

void CloseVoids(Grid& grid, Executor& executor) {
  const SparseBlocks& blocks = grid.blocks;
  MeteredVector<Mask> is_dry(blocks.size() + 1), is_air(blocks.size() + 1), is_seen(blocks.size() + 1);
  grid.ForBlocks(executor,
                 [&](uint32_t block) { is_dry[block] = grid.WithOpenFace(block) & ~grid.is_wet[block]; });

  // Dry cells that no particle is near are air, and so are those next to them. That leaves few to search
  // from.
  grid.ForBlocks(executor, [&](uint32_t block) {
    const Mask with_mass = grid.has_mass[0][block] | grid.has_mass[1][block] | grid.has_mass[2][block];
    is_seen[block] = is_dry[block] & grid.is_measured[block] & ~with_mass & ~grid.OpenTo(grid.is_wet, block);
  });
  grid.ForBlocks(executor, [&](uint32_t block) {
    is_air[block] = is_dry[block] & (is_seen[block] | grid.OpenTo(is_seen, block));
  });
  std::fill(is_seen.begin(), is_seen.end(), 0);

  std::vector<uint32_t> cells;
  const auto add = [&](uint32_t cell) {
    cells.push_back(cell);
    is_seen[cell / SparseBlocks::kCells] |= SparseBlocks::BitOf(cell);
  };
  const auto search = [&](uint32_t start) {
    cells.clear();
    add(start);
    float density = 0;
    for (size_t i = 0; i < cells.size(); ++i) {
      YieldPoint(40);
      for (int way = 0; way < 6; ++way) {
        const uint32_t other = blocks.Neighbor(cells[i], way / 2, way % 2);
        if (!Grid::Has(grid.is_open[way / 2], way % 2 == 0 ? cells[i] : other)) continue;
        if (Grid::Has(is_air, other) || cells.size() > kTuning.largest_void) return 0.0f;
        if (Grid::Has(grid.is_wet, other)) density = grid.centers[other].density;
        if (Grid::Has(is_dry, other) && !Grid::Has(is_seen, other)) add(other);
      }
    }
    return density;
  };
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    YieldPoint(30);
    SparseBlocks::ForCells(
        block, is_dry[block] & ~is_air[block] & grid.OpenTo(grid.is_wet, block), [&](uint32_t start) {
          if (Grid::Has(is_seen, start)) return;
          const float density = search(start);
          for (const uint32_t cell : cells) {
            (density > 0 ? grid.is_wet : is_air)[cell / SparseBlocks::kCells] |= SparseBlocks::BitOf(cell);
            if (density > 0)
              grid.centers[cell] = {grid.centers[cell].fill, std::min(grid.room[cell].volume, 1.0f), density,
                                    -1};
          }
        });
  }
}

void FloodGaps(const Space& space, Grid& grid, Executor& executor) {
  const SparseBlocks& blocks = grid.blocks;
  const auto is_downhill_from = [&](int way) {
    return (way % 2 == 0 ? -1 : 1) * space.gravity[way / 2] <= 0.5 * Norm(space.gravity);
  };
  MeteredVector<Mask> gaps(blocks.size() + 1), borders(blocks.size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    gaps[block] = grid.WithOpenFace(block) & ~grid.is_measured[block] & ~grid.is_wet[block] &
                  ~grid.OpenTo(grid.is_measured, block);
  });
  grid.ForBlocks(executor,
                 [&](uint32_t block) { borders[block] = grid.is_wet[block] & grid.OpenTo(gaps, block); });
  MeteredVector<uint32_t> front;
  YieldPoint(2 * blocks.size());
  for (uint32_t block = 0; block < blocks.size(); ++block)
    SparseBlocks::ForCells(block, borders[block], [&](uint32_t cell) { front.push_back(cell); });
  for (size_t i = 0; i < front.size(); ++i) {
    YieldPoint(50);
    for (int way = 0; way < 6; ++way) {
      const uint32_t cell = front[i], other = blocks.Neighbor(cell, way / 2, way % 2);
      if (!Grid::Has(gaps, other) || !Grid::Has(grid.is_open[way / 2], way % 2 == 0 ? cell : other) ||
          !is_downhill_from(way ^ 1))
        continue;
      gaps[other / SparseBlocks::kCells] &= ~SparseBlocks::BitOf(other);
      grid.is_wet[other / SparseBlocks::kCells] |= SparseBlocks::BitOf(other);
      grid.centers[other] = {
          .fill = 1, .density = grid.centers[cell].density, .height = grid.centers[cell].height};
      front.push_back(other);
    }
  }
}

}  // namespace orrery::flip
