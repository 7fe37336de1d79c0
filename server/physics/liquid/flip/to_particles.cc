// From the grid to the particles. It is compiled for each SIMD target, but all give the same bits.
#include <algorithm>
#include <cstring>

#include "server/physics/liquid/flip/tile.h"
#include "server/physics/liquid/flip/transfers.h"
#include "server/physics/liquid/flip/tuning.h"
#include "server/physics/parallel/yield.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/liquid/flip/to_particles.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::flip::HWY_NAMESPACE {

// Particles go through each stage in batches, since one particle's stages would each wait for the last.
constexpr size_t kBatch = 64;

using Tile = std::array<Quad, kTileCells>;

template <int kAxis>
HWY_INLINE Quad Interpolate(const Stencils& stencils, const Tile& tile) {
  // Two samples that are neighbours along x.
  using Pair = float __attribute__((vector_size(32), aligned(16), may_alias));
  const Quad* const at = &tile[stencils.Base(kAxis)];
  const Pair &a = *reinterpret_cast<const Pair*>(at), &b = *reinterpret_cast<const Pair*>(at + kTileRow);
  const Pair &c = *reinterpret_cast<const Pair*>(at + kTilePlane),
             &d = *reinterpret_cast<const Pair*>(at + kTilePlane + kTileRow);
  const float y = stencils.Past(kAxis, 1);
  const Pair lower = a + y * (b - a), upper = c + y * (d - c),
             row = lower + stencils.Past(kAxis, 2) * (upper - lower);
  const Quad left = __builtin_shufflevector(row, row, 0, 1, 2, 3),
             right = __builtin_shufflevector(row, row, 4, 5, 6, 7);
  return left + stencils.Past(kAxis, 0) * (right - left);
}

// The faces' lanes as vectors. Their fourth lanes are 0, but for that of `is_known`.
struct Sample {
  Quad velocity, change, shift, is_known;
};

HWY_INLINE Sample SampleFaces(const Stencils& stencils, const std::array<Tile, 3>& tiles) {
  const Quad x = Interpolate<0>(stencils, tiles[0]), y = Interpolate<1>(stencils, tiles[1]);
  const Quad z = Interpolate<2>(stencils, tiles[2]), w = {0, 0, 0, 1};
  const Quad a = __builtin_shufflevector(x, y, 0, 4, 1, 5), b = __builtin_shufflevector(z, w, 0, 4, 1, 5);
  const Quad c = __builtin_shufflevector(x, y, 2, 6, 3, 7), d = __builtin_shufflevector(z, w, 2, 6, 3, 7);
  return {__builtin_shufflevector(a, b, 0, 1, 4, 5), __builtin_shufflevector(a, b, 2, 3, 6, 7),
          __builtin_shufflevector(c, d, 0, 1, 4, 5), __builtin_shufflevector(c, d, 2, 3, 6, 7)};
}

// Gives particles their fill and pressure.
class CenterSampler {
 public:
  explicit CenterSampler(const Space& space)
      : space_(space),
        gravity_(QuadOf(ToFloat3(space.gravity))),
        pascals_(static_cast<float>(space.unit_density * space.cell * space.cell)) {}

  HWY_FLATTEN void Load(const Grid& grid, const Leapfrog& leap, Grid::Reach reach) {
    const auto scale = static_cast<float>(pascals_ / leap.kick);
    // A dry cell has the row 0.
    static constexpr float kNoPressure = 0;
    const float* const pressure = grid.pressure.empty() ? &kNoPressure : grid.pressure.data();
    for (int& last : reach.last) last = std::min(last, SparseBlocks::kSide);
    ForReach(grid.blocks, reach, [&](int place, uint32_t cell) {
      const Grid::Center& center = grid.centers[cell];
      const auto is_wet = static_cast<float>(center.is_wet()),
                 is_measured = static_cast<float>(Grid::Has(grid.is_measured, cell));
      centers_[place] =
          Quad{is_measured * center.fill, is_measured, is_wet * scale * pressure[center.row], is_wet};
      wet_places_[place] = is_wet * kCenters[place];
    });
  }

  HWY_INLINE void Measure(Quad at, const Stencils& stencils, Particle& particle) const {
    const Quad center = Interpolate<3>(stencils, centers_);
    particle.fill = (center[kFill] + 1e-6f) / (center[kIsMeasured] + 1e-6f);
    particle.pressure = center[kPressure];
    if (center[kIsWet] > 0.9999f || center[kIsWet] < 1e-4f) return;

    // The mean of the wet cells belongs to their own mean place, and the particle's acceleration gives the
    // slope.
    const Quad offset = at - Interpolate<3>(stencils, wet_places_) / center[kIsWet];
    const Quad rise =
        space_.densities[space_.LiquidOf(particle.id)] * (gravity_ - QuadOf(particle.acceleration)) * offset;
    particle.pressure = center[kPressure] / center[kIsWet] + pascals_ * (rise[0] + rise[1] + rise[2]);
  }

 private:
  static constexpr Tile kCenters = [] {
    Tile centers{};
    for (int place = 0; place < kTileCells; ++place) {
      const int x = place % kTileRow, y = place / kTileRow % kTileSide, z = place / kTilePlane;
      centers[place] =
          Quad{static_cast<float>(x) + 0.5f, static_cast<float>(y) + 0.5f, static_cast<float>(z) + 0.5f, 0};
    }
    return centers;
  }();

  enum Lane : int { kFill, kIsMeasured, kPressure, kIsWet };

  const Space& space_;
  const Quad gravity_;
  const float pascals_;
  Tile centers_, wet_places_;
};

HWY_FLATTEN void MoveBin(const Grid& grid, const Space& space, const Leapfrog& leap, bool measures,
                         size_t bin, std::span<Particle> particles) {
  const Grid::Reach& reach = grid.reaches[bin];
  std::array<Tile, 3> tiles;
  ForReach(grid.blocks, reach, [&](int place, uint32_t cell) {
    for (int axis = 0; axis < 3; ++axis) tiles[axis][place] = grid.faces[axis][cell];
  });
  CenterSampler centers(space);
  if (measures) centers.Load(grid, leap, reach);

  const Quad origin = TileOrigin(grid.blocks.CornerOf(reach.block)), most = Quad{} + 0.499f;
  const auto h = static_cast<float>(leap.drift), rate = static_cast<float>(1 / leap.kick);
  const auto wave_speed = static_cast<float>(std::sqrt(Norm(space.gravity)));
  std::array<float, kMaxLiquids> viscous{};
  for (size_t liquid = 0; liquid < space.densities.size(); ++liquid) {
    const float diffusion = h * space.materials[liquid].viscosity / space.densities[liquid];
    viscous[liquid] = 1 - kTuning.smoothing_diffusion / (kTuning.smoothing_diffusion + diffusion);
  }
  std::array<Quad, kBatch> places;
  std::array<Stencils, kBatch> stencils;
  std::array<Sample, kBatch> starts;
  std::array<float, kBatch> factors;
  for (size_t first = 0; first < particles.size(); first += kBatch) {
    YieldPoint(40 * kBatch);
    const std::span<Particle> batch = particles.subspan(first, std::min(kBatch, particles.size() - first));
    for (size_t i = 0; i < batch.size(); ++i) {
      places[i] = QuadOf(batch[i].position) - origin;
      stencils[i] = Stencils::At(places[i]);
    }
    for (size_t i = 0; i < batch.size(); ++i) starts[i] = SampleFaces(stencils[i], tiles);
    for (size_t i = 0; i < batch.size() && measures; ++i) {
      batch[i].acceleration = Float3Of(rate * starts[i].change);
      centers.Measure(places[i], stencils[i], batch[i]);
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      const Quad velocity = QuadOf(batch[i].velocity) + starts[i].change;
      const float smoothing = std::min(kTuning.smoothing * h * (std::sqrt(SquareOf(velocity)) + wave_speed) +
                                           viscous[space.LiquidOf(batch[i].id)],
                                       1.0f);
      batch[i].velocity = Float3Of(velocity + smoothing * (starts[i].velocity - velocity));
    }

    if (!leap.is_thick) {
      for (size_t i = 0; i < batch.size(); ++i)
        batch[i].position = Float3Of(QuadOf(batch[i].position) + (h * starts[i].velocity + starts[i].shift));
      continue;
    }

    // A midpoint beyond the tile is not sampled, but extrapolated to.
    for (size_t i = 0; i < batch.size(); ++i) {
      const Quad half = h / 2 * starts[i].velocity, size = half < 0 ? -half : half;
      factors[i] = std::max(std::max(size[0], size[1]), std::max(size[2], 0.499f)) * (1 / 0.499f);
      stencils[i] = Stencils::At(places[i] + Clamped(half / factors[i], -most, most));
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      // Faces that no particle is near are empty, and the others stand in for them.
      const Sample middle = SampleFaces(stencils[i], tiles);
      const Quad sample = (middle.velocity + 1e-6f * starts[i].velocity) / (middle.is_known + 1e-6f);
      const Quad velocity = starts[i].velocity + factors[i] * (sample - starts[i].velocity);
      batch[i].position = Float3Of(QuadOf(batch[i].position) + (h * velocity + starts[i].shift));
    }
  }
}

}  // namespace orrery::flip::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::flip {

HWY_EXPORT(MoveBin);

void GridToParticles(const Grid& grid, const Space& space, const Leapfrog& leap, bool measures, size_t bin,
                     std::span<Particle> particles) {
  HWY_DYNAMIC_DISPATCH(MoveBin)(grid, space, leap, measures, bin, particles);
}

}  // namespace orrery::flip
#endif
