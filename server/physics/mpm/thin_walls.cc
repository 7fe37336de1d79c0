#include "server/physics/mpm/thin_walls.h"

#include <algorithm>

#include "server/physics/mpm/near_bodies.h"

namespace orrery::mpm {
namespace {

// In cells: a stencil's width, and how far from a wall a particle has more than a trace of weight beyond it.
constexpr double kThin = 3, kNear = 2;

// For each side, how far its particles reach along its own normal, in cells from the box's corner.
struct Extents {
  void Add(const Extents& other) {
    for (size_t i = 0; i < most.size(); ++i) most[i] = std::max(most[i], other.most[i]);
  }
  bool is_empty() const { return std::ranges::max(most) == -HUGE_VAL; }

  // Particles in a channel face each other. Those around a wall face away.
  bool FaceAway() const { return most[0] + most[1] > 0 || most[2] + most[3] > 0 || most[4] + most[5] > 0; }

  std::array<double, 6> most = {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
};

// Calls visit(index, side, distance) for every `every`th particle of a bin and each thin part that is near
// it.
template <typename Visit>
void ForSides(const Space& space, const Particles& particles, const ColliderSet& bodies, const Bin& bin,
              size_t every, const Visit& visit) {
  const double reach = kNear * space.shortest_side, thin = kThin * space.shortest_side;
  NearBody::ForEach(space, bodies, bin.tile, kTileReach, reach, [&](uint32_t /*body*/, NearBody& near) {
    for (size_t index = 0; index < bin.count && near.surface().convex_width() < thin; index += every) {
      const Vec3 place = Max(Min(particles.PlaceOf(bin, index), {kTileReach, kTileReach, kTileReach}),
                             {-kTileReach, -kTileReach, -kTileReach});
      const SurfaceQuery::Items& items = near.ItemsAt(place);
      if (items.empty()) continue;
      const TouchPlanes planes = near.surface().Find(items, near.InBody(place), reach);
      if (planes.empty()) continue;
      const Vec3 normal = near.InWorld(planes[0].normal), size = Abs(normal);
      const int axis = size.x >= std::max(size.y, size.z) ? 0 : size.y >= size.z ? 1 : 2;
      visit(index, 2 * axis + (normal[axis] > 0 ? 1 : 0), planes[0].Distance(near.InBody(place)));
    }
  });
}

bool HasTwoSidesAround(Key tile, const std::vector<Bin>& bins, std::span<const Extents> extents) {
  Extents around;
  for (int row = 0; row < 9; ++row) {
    if ((row % 3 == 0 && BlockAlong(tile, 1) == 0) || (row / 3 == 0 && BlockAlong(tile, 2) == 0)) continue;
    const Key middle = tile + (row % 3 - 1) * KeyStep(1) + (row / 3 - 1) * KeyStep(2);
    auto bin = std::ranges::lower_bound(bins, middle - std::min<Key>(middle, 1), {}, &Bin::tile);
    for (; bin != bins.end() && bin->tile <= middle + 1; ++bin) around.Add(extents[bin - bins.begin()]);
  }
  return around.FaceAway();
}

}  // namespace

MeteredVector<uint8_t> FindSides(const Space& space, const Particles& particles, const ColliderSet& bodies,
                                 Executor& executor) {
  if (bodies.colliders().empty()) return {};
  // A few particles of each bin tell where there are two sides at all.
  constexpr size_t kSamples = 48;
  const std::vector<Bin>& bins = particles.bins;
  std::vector<Extents> extents(bins.size());
  executor.ForRanges(bins.size(), 4 * kBinChunk, [&](size_t begin, size_t end) {
    for (size_t own = begin; own < end; ++own) {
      const Bin& bin = bins[own];
      ForSides(space, particles, bodies, bin, bin.count / kSamples | 1U, [&](size_t index, int side, double) {
        const double along =
            particles.PlaceOf(bin, index)[side / 2] + kBlockSide * BlockAlong(bin.tile, side / 2);
        extents[own].most[side] = std::max(extents[own].most[side], side % 2 == 1 ? along : -along);
      });
    }
  });
  std::vector<uint32_t> split;
  for (uint32_t bin = 0; bin < bins.size(); ++bin) {
    YieldPoint(extents[bin].is_empty() ? 5 : 500);
    if (!extents[bin].is_empty() && HasTwoSidesAround(bins[bin].tile, bins, extents)) split.push_back(bin);
  }
  if (split.empty()) return {};

  MeteredVector<uint8_t> sides;
  Resize(sides, particles.packets * kPacketSize);
  executor.ForRanges(split.size(), kBinChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const Bin& bin = bins[split[i]];
      std::vector<double> nearest(bin.count, HUGE_VAL);
      ForSides(space, particles, bodies, bin, 1, [&](size_t index, int side, double distance) {
        if (distance >= nearest[index]) return;
        nearest[index] = distance;
        sides[bin.first * kPacketSize + index] = static_cast<uint8_t>(1 + side);
      });
    }
  });
  return sides;
}

}  // namespace orrery::mpm
