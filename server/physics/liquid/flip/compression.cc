#include "server/physics/liquid/flip/compression.h"

namespace orrery::flip {

void FindSqueezes(const Space& space, const Particles& particles, Grid& grid, Executor& executor) {
  ResizeScratch(grid.squeezes, grid.blocks.field_size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    std::fill_n(&grid.squeezes[size_t{SparseBlocks::kCells} * block], SparseBlocks::kCells, Grid::Squeeze{});
  });
  executor.ForRanges(particles.bins.size(), 16, [&](size_t begin, size_t end) {
    for (size_t bin = begin; bin < end; ++bin) {
      for (const Particle& particle : particles.In(particles.bins[bin])) {
        const float strain = StrainOf(space, particle), volume = 0.125f / DensityRatio(strain);
        Grid::Squeeze& sum = grid.squeezes[Grid::CellOf(grid.reaches[bin].block, particle.position)];
        sum = {sum.volume + volume, sum.compliance + volume * space.compliances[space.LiquidOf(particle.id)],
               sum.strain + volume * strain};
      }
    }
  });
}

}  // namespace orrery::flip
