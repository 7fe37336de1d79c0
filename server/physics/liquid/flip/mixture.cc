#include "server/physics/liquid/flip/mixture.h"

#include <algorithm>

#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

// A sphere's drag coefficient in Newton's regime.
constexpr double kDragCoefficient = 0.44;

// Calls visit(cell, weight) for the eight centres around a place in a block.
template <typename Visit>
void ForCentersAround(const SparseBlocks& blocks, uint32_t block, const Index3& corner, const Float3& place,
                      const Visit& visit) {
  Index3 first;
  std::array<float, 3> past;
  for (int axis = 0; axis < 3; ++axis) {
    const float at = place[axis] - static_cast<float>(corner[axis]) + 0.5f;
    first[axis] = static_cast<int>(at) - 1;
    past[axis] = at - static_cast<float>(first[axis] + 1);
  }
  for (int k = 0; k < 8; ++k) {
    const auto weight = [&](int axis) { return (k >> axis & 1) != 0 ? past[axis] : 1 - past[axis]; };
    visit(blocks.CellAt(block, first[0] + (k & 1), first[1] + (k >> 1 & 1), first[2] + (k >> 2)),
          weight(0) * weight(1) * weight(2));
  }
}

}  // namespace

void MixMaterials(const Space& space, const Particles& particles, Grid& grid, Executor& executor) {
  if (std::ranges::all_of(space.materials, [&](const Material& own) { return own == space.most; })) return;
  std::vector<Quad> values;
  for (const auto& [viscosity, tension, wetting, confinement] : space.materials)
    values.push_back(
        Quad{static_cast<float>(math::Log(std::max(viscosity, 1e-9f * space.most.viscosity + 1e-30f))),
             tension, wetting, confinement});

  MeteredVector<Quad> sums(grid.blocks.field_size());
  ForBinsApart(particles, executor, [&](uint32_t index) {
    const uint32_t block = grid.reaches[index].block;
    const Index3 corner = grid.blocks.CornerOf(block);
    for (const Particle& particle : particles.In(particles.bins[index])) {
      YieldPoint(30);
      const Quad own = values[space.LiquidOf(particle.id)] / 8;
      ForCentersAround(grid.blocks, block, corner, particle.position,
                       [&](uint32_t cell, float weight) { sums[cell] += weight * own; });
    }
  });

  ResizeScratch(grid.materials, grid.blocks.field_size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, ~Mask{0}, [&](uint32_t cell) {
      Quad sum = sums[cell];
      float volume = grid.sums[cell].volume;
      for (int way = 0; way < 6 && grid.sums[cell].volume < 0.01f; ++way) {
        sum += sums[grid.blocks.Neighbor(cell, way / 2, way % 2)];
        volume += grid.sums[grid.blocks.Neighbor(cell, way / 2, way % 2)].volume;
      }
      const Quad mean = volume > 1e-6f ? sum / volume : values[0];
      grid.materials[cell] = {grid.centers[cell].is_wet() ? static_cast<float>(math::Exp(mean[0])) : 0,
                              mean[1], mean[2], mean[3]};
    });
  });
  std::fill(grid.materials.end() - SparseBlocks::kCells, grid.materials.end(), Material{});
}

void SeparateDrops(const Space& space, const Grid& grid, const Leapfrog& leap, uint32_t block,
                   std::span<const Particle> before, std::span<Particle> particles) {
  const Index3 corner = grid.blocks.CornerOf(block);
  for (size_t i = 0; i < particles.size(); ++i) {
    YieldPoint(10);
    const Float3& place = before[i].position;
    const float own = space.densities[space.LiquidOf(particles[i].id)];
    const Sums& home = grid.sums[Grid::CellOf(block, place)];
    if (std::abs(home.mass - own * home.volume) < 1e-4f * home.volume) continue;
    float mass = 0, volume = 0;
    ForCentersAround(grid.blocks, block, corner, place, [&](uint32_t cell, float weight) {
      mass += weight * grid.sums[cell].mass;
      volume += weight * grid.sums[cell].volume;
    });

    // The liquid around it is the next in density, on the side of the mean.
    const float excess = mass / volume - own;
    size_t other = space.densities.size();
    float share = 0;
    for (size_t liquid = 0; liquid < space.densities.size(); ++liquid) {
      const float step = space.densities[liquid] - own;
      if (step == 0 || excess / step <= share) continue;
      other = liquid;
      share = excess / step;
    }
    // At a boundary that the grid resolves, the other liquid's share is at most a half.
    const double isolation = std::min((share - kTuning.drop_share) / (0.75 - kTuning.drop_share), 1.0);
    if (isolation <= 0 || volume < 0.25f) continue;

    const Vec3 felt = space.gravity - (particles[i].velocity.xyz() - before[i].velocity.xyz()) / leap.kick;
    const Vec3 pull = (own / space.densities[other] - 1) * felt;
    constexpr double kDiameter = 0.5;
    const double viscosity = space.materials[other].viscosity / space.densities[other];
    const double rate = 18 * viscosity / (kDiameter * kDiameter) +
                        std::sqrt(0.75 * kDragCoefficient * Norm(pull) / kDiameter);
    const Vec3 slip = isolation * leap.drift / (rate + 1e-30) * pull;
    particles[i].position =
        ToFloat3(particles[i].position.xyz() + kDiameter / std::max(Norm(slip), kDiameter) * slip);
  }
}

}  // namespace orrery::flip
