#include "server/physics/mpm/grains.h"

#include <bit>

namespace orrery::mpm {
namespace {

// A load travels with its particle in two spare fields. They hold the upper 21 bits of each of three floats,
// and whether it is wet.
constexpr unsigned kLoadBits = 21, kLostBits = 32 - kLoadBits;

Quad LoadOf(const Packet& motion, size_t lane) {
  const uint64_t bits = uint64_t{std::bit_cast<uint32_t>(motion[kLoad + 1][lane])} << 32U |
                        std::bit_cast<uint32_t>(motion[kLoad][lane]);
  const auto part = [&](unsigned axis) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits >> kLoadBits * axis << kLostBits));
  };
  return Quad{part(0), part(1), part(2), static_cast<float>(bits >> 63U)};
}

void SetLoad(Quad load, Packet& motion, size_t lane) {
  uint64_t bits = load[3] > 0 ? uint64_t{1} << 63U : 0;
  for (unsigned axis = 0; axis < 3; ++axis) {
    const float value = load[axis];
    bits |= uint64_t{(std::bit_cast<uint32_t>(value) + (1U << (kLostBits - 1))) >> kLostBits}
            << kLoadBits * axis;
  }
  motion[kLoad][lane] = std::bit_cast<float>(static_cast<uint32_t>(bits));
  motion[kLoad + 1][lane] = std::bit_cast<float>(static_cast<uint32_t>(bits >> 32U));
}

Grain::Kind KindOf(const Material& material) {
  if (material.phase == Phase::kLiquid) return Grain::kDrop;
  return material.phase == Phase::kGranular ? Grain::kSand : Grain::kSolid;
}

// Returns whether any of the bin's particles has a load.
bool DepositLoads(const Particles& particles, const Bin& bin, Tile& tile) {
  std::array<Quad, kTileNodes> nodes;
  bool has_any = false;
  for (size_t index = 0; index < bin.count; ++index) {
    const Quad load = LoadOf(particles.motion[bin.first + index / kPacketSize], index % kPacketSize);
    if (Dot3(load, load) + load[3] == 0) continue;
    YieldPoint(40);
    if (!std::exchange(has_any, true)) nodes.fill(Quad{});
    const Vec3 place = particles.PlaceOf(bin, index);
    std::array<std::array<float, 3>, 3> weights;
    int first = 0;
    for (int axis = 3; axis-- > 0;) {
      const double cell = std::clamp<double>(std::floor(place[axis]), -kTileReach, kTileReach - 1);
      const auto past = static_cast<float>(place[axis] - cell);
      weights[axis] = {(1 - past) * (1 - past) / 2, 0.5f + past * (1 - past), past * past / 2};
      first = kTileSide * first + static_cast<int>(cell) + kBlockSide - 1;
    }
    for (int row = 0; row < 9; ++row) {
      const Quad part = weights[1][row % 3] * weights[2][row / 3] * load;
      for (int i = 0; i < 3; ++i)
        nodes[first + kTileSide * (row % 3 + kTileSide * (row / 3)) + i] += weights[0][i] * part;
    }
  }
  for (unsigned octant = 0; octant < 8 && has_any; ++octant) {
    for (int node = 0; node < kBlockNodes; ++node)
      tile.octant[octant][node] =
          AsFloat4(nodes[OctantStart(octant) + RowStart(node / kBlockSide) + node % kBlockSide]);
  }
  return has_any;
}

}  // namespace

Aabb BoundsOfParticles(const Space& space, const Particles& particles, Executor& executor) {
  return executor.Reduce(particles.bins.size(), 8 * kBinChunk, Aabb::Empty(), [&](size_t begin, size_t end) {
    Aabb part = Aabb::Empty();
    for (const Bin& bin : std::span(particles.bins).subspan(begin, end - begin)) {
      Aabb own = Aabb::Empty();
      for (size_t index = 0; index < bin.count; ++index) own = own.Including(particles.PlaceOf(bin, index));
      part.Include(
          Aabb{space.ToWorld(bin.tile, own.min), space.ToWorld(bin.tile, own.max)}.Grown(space.spacing / 2));
    }
    return part;
  });
}

void ListGrains(const Space& space, std::span<const Material> materials, const Particles& particles,
                const Aabb& box, unsigned kinds, MeteredVector<Grain>& grains) {
  for (const Bin& bin : particles.bins) {
    YieldPoint(20);
    const Material& material = materials[bin.material];
    const Vec3 center = space.Center(bin.tile), reach = kFarthestReach * space.cell;
    if ((kinds & KindOf(material)) == 0 || !box.Overlaps({center - reach, center + reach})) continue;
    YieldPoint(size_t{20} * bin.count);
    MakeRoom(grains, bin.count);
    for (uint32_t slot = bin.first * kPacketSize, end = slot + bin.count; slot < end; ++slot) {
      const Packet &state = particles.state[slot / kPacketSize],
                   &motion = particles.motion[slot / kPacketSize];
      const Vec3 position = center + Times(space.cell, state.Vector(kPosition, slot % kPacketSize));
      if (!box.Contains({position, position})) continue;
      Grain& grain = grains.emplace_back(
          CubeOf(KindOf(material), position, motion.Vector(kVelocity, slot % kPacketSize), space.spacing,
                 material.density, {bin.material, state.Id(slot % kPacketSize), slot}));
      if (const auto* const sand = std::get_if<SandDef>(&material.model)) {
        grain.volume *= static_cast<float>(kSandPacking);
        grain.diameter = static_cast<float>(sand->grain_size);
      }
    }
  }
}

double LoadGrains(std::span<const Grain> grains, std::span<const GrainLoad> loads, Particles& particles) {
  double fastest = 0;
  for (size_t i = 0; i < grains.size(); ++i) {
    YieldPoint(15);
    Packet& motion = particles.motion[grains[i].slot / kPacketSize];
    const size_t lane = grains[i].slot % kPacketSize;
    const Vec3 velocity = motion.Vector(kVelocity, lane) + loads[i].jump.xyz();
    motion.SetVector(kVelocity, lane, velocity);
    SetLoad(LoadOf(motion, lane) + AsQuad(ToFloat4(loads[i].acceleration.xyz(), loads[i].is_wet ? 1 : 0)),
            motion, lane);
    fastest = std::max({fastest, std::abs(velocity.x), std::abs(velocity.y), std::abs(velocity.z)});
  }
  return fastest;
}

void ClearLoads(Particles& particles, Executor& executor) {
  executor.ForRanges(particles.packets, 4096, [&](size_t begin, size_t end) {
    for (size_t packet = begin; packet < end; ++packet) {
      std::fill_n(particles.motion[packet][kLoad], kPacketSize, 0.0f);
      std::fill_n(particles.motion[packet][kLoad + 1], kPacketSize, 0.0f);
    }
  });
}

void ScatterLoads(const Matter& matter, Executor& executor) {
  Grid& grid = matter.grid;
  const std::vector<Bin>& bins = matter.particles.bins;
  std::vector<uint8_t> is_loaded(bins.size());
  executor.ForRanges(bins.size(), kBinChunk, [&](size_t begin, size_t end) {
    for (size_t bin = begin; bin < end; ++bin)
      is_loaded[bin] = DepositLoads(matter.particles, bins[bin], grid.tiles[bin]) ? 1 : 0;
  });
  for (uint32_t block = 0; block < grid.topology.blocks.size(); ++block) {
    YieldPoint(20);
    const auto has_load = [&](uint32_t source) { return is_loaded[source / 8] != 0; };
    if (grid.empty[block] == 0 && std::ranges::any_of(grid.topology.SourcesOf(block), has_load))
      grid.loaded.push_back(block);
  }
  grid.loads.clear();
  ResizeScratch(grid.loads, kBlockNodes * grid.loaded.size());
  executor.ForRanges(grid.loaded.size(), 64, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const uint32_t block = grid.loaded[i];
      for (const uint32_t source : grid.topology.SourcesOf(block)) {
        for (int node = 0; node < kBlockNodes && is_loaded[source / 8] != 0; ++node) {
          const float share = grid.densities[block] * grid.velocity[kBlockNodes * block + node].w;
          grid.loads[kBlockNodes * i + node] +=
              share * AsQuad(grid.tiles[source / 8].octant[source % 8][node]);
        }
      }
    }
  });
}

void CalmWetNodes(double share, Grid& grid) {
  const auto for_nodes = [&](const auto& visit) {
    YieldPoint(200 * grid.loaded.size());
    for (size_t i = 0; i < grid.loaded.size(); ++i) {
      const uint32_t piece = PieceOf(grid.topology.blocks[grid.loaded[i]].field);
      for (uint32_t node = 0; node < kBlockNodes; ++node) {
        const uint32_t own = kBlockNodes * grid.loaded[i] + node;
        const float wetness = std::min(grid.loads[kBlockNodes * i + node][3], 1.0f);
        if (wetness > 0 && grid.start[own].w > 0)
          visit(piece, own, wetness, grid.velocity[own].xyz() - grid.start[own].xyz());
      }
    }
  };
  std::vector<std::pair<Vec3, double>> sums;
  for_nodes([&](uint32_t piece, uint32_t node, double wetness, const Vec3& gain) {
    if (piece >= sums.size()) sums.resize(piece + 1);
    sums[piece].first += wetness * grid.start[node].w * gain;
    sums[piece].second += wetness * grid.start[node].w;
  });
  for_nodes([&](uint32_t piece, uint32_t node, double wetness, const Vec3& gain) {
    const Vec3 excess = gain - sums[piece].first / sums[piece].second;
    grid.velocity[node] =
        ToFloat4(grid.velocity[node].xyz() - share * wetness * excess, grid.velocity[node].w);
  });
}

}  // namespace orrery::mpm
