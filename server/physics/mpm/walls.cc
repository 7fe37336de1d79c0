#include "server/physics/mpm/walls.h"

#include <algorithm>
#include <cmath>

#include "server/physics/base/check.h"
#include "server/physics/parallel/flush_denormals.h"

namespace orrery::mpm {
namespace {

constexpr float kFar = 100;  // cells
constexpr std::array<int, 3> kNodeStride = {1, kBlockSide, kBlockSide* kBlockSide};

struct Frame {
  explicit Frame(int wall)
      : normal(wall / 2), across((normal + 1) % 3), along((normal + 2) % 3), inward(wall % 2 == 0 ? 1 : -1) {}

  int normal, across, along;  // axes
  int inward;
};

// The change that stops a velocity from entering the wall faster than `allowed`, and the friction of that.
inline Float4 Stop(const Frame& frame, const Float4& velocity, float allowed, float friction) {
  Float4 change = {};
  const float push = -(static_cast<float>(frame.inward) * velocity[frame.normal] + allowed);
  if (push <= 0) return change;
  change[frame.normal] = static_cast<float>(frame.inward) * push;
  if (friction == 0) return change;
  const float a = velocity[frame.across], b = velocity[frame.along], slide = std::sqrt(a * a + b * b);
  const float share = slide > friction * push ? friction * push / slide : 1;
  change[frame.across] = -share * a;
  change[frame.along] = -share * b;
  return change;
}

void Add(Float4& node, float share, const Float4& change) {
  for (int axis = 0; axis < 3; ++axis) node[axis] += share * change[axis];
}

}  // namespace

Walls::Walls(const std::vector<Bin>& bins, const Topology& topology, const Space& space, Executor& executor)
    : gaps_of_bin_(bins.size()) {
  ORRERY_DCHECK(topology.blocks_of_bin.size() == bins.size());
  uint32_t tables = 0;
  for (int wall = 0; wall < kWalls; ++wall) {
    executor.Yield();
    const Frame frame(wall);
    const int node = space.WallNode(wall), plane = node / kBlockSide;
    for (size_t bin = 0; bin < bins.size(); ++bin) {
      const int below = plane - BlockAlong(bins[bin].tile, frame.normal);
      gaps_of_bin_[bin][wall] = below == 0 || below == 1 ? tables++ : kNone;
    }
    for (uint32_t block = 0; block < topology.blocks.size(); ++block) {
      const Key key = topology.blocks[block];
      if (BlockAlong(key, frame.normal) != plane) continue;
      const auto block_of = [&](int step) {
        const Key other = key + ((node + step) / kBlockSide - plane) * KeyStep(frame.normal);
        if (other == key) return block;
        const auto found = std::ranges::lower_bound(topology.blocks, other);
        return found != topology.blocks.end() && *found == other
                   ? static_cast<uint32_t>(found - topology.blocks.begin())
                   : kNone;
      };
      patches_[wall].push_back({block_of(-frame.inward), block, block_of(frame.inward)});
    }
  }
  gaps_ = Buffer<Gaps>(tables);
}

void Walls::NoteGaps(const Particles& particles, size_t index, const Space& space) {
  const Bin& bin = particles.bins[index];
  for (int wall = 0; wall < kWalls; ++wall) {
    if (gaps_of_bin_[index][wall] == kNone) continue;
    const Frame frame(wall);
    const float position = space.WallIn(bin.tile, wall);
    // By each particle's nearest column, with a row and a place to spare at both ends.
    constexpr int kMargin = kTileSide + 1;
    std::array<float, kTileSide * kTileSide + 2 * kMargin> nearest;
    nearest.fill(kFar);
    for (size_t done = 0; done < bin.count; done += kPacketSize) {
      const Packet& packet = particles.state[bin.first + done / kPacketSize];
      std::array<int, kPacketSize> columns;
      std::array<float, kPacketSize> distances;
      for (size_t lane = 0; lane < kPacketSize; ++lane) {
        columns[lane] = static_cast<int>(packet[kPosition + frame.across][lane] + kBlockSide) +
                        static_cast<int>(packet[kPosition + frame.along][lane] + kBlockSide) * kTileSide +
                        kMargin;
        distances[lane] = std::abs(packet[kPosition + frame.normal][lane] - position);
      }
      for (size_t lane = 0; lane < std::min<size_t>(kPacketSize, bin.count - done); ++lane)
        nearest[columns[lane]] = std::min(nearest[columns[lane]], distances[lane]);
    }
    std::array<float, kTileSide*(kTileSide + 2)> rows;
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = std::min({nearest[i], nearest[i + 1], nearest[i + 2]});
    Gaps& gaps = gaps_[gaps_of_bin_[index][wall]];
    for (size_t i = 0; i < gaps.size(); ++i)
      gaps[i] = std::min({rows[i], rows[i + kTileSide], rows[i + kTileSide + kTileSide]});
  }
}

void Walls::ApplyToPatch(const Space& space, int wall, const Patch& patch, double h, Grid& grid) const {
  if (grid.empty[patch[1]]) return;
  const Frame frame(wall);
  std::array<std::array<float, kBlockSide>, kBlockSide> nearest;
  for (auto& row : nearest) row.fill(kFar);
  for (const uint32_t source : grid.topology.SourcesOf(patch[1])) {
    const auto shift = [&](int axis) { return static_cast<int>(source >> axis & 1U) * kBlockSide; };
    const float* gaps =
        &gaps_[gaps_of_bin_[source / 8][wall]][shift(frame.across) + shift(frame.along) * kTileSide];
    for (int j = 0; j < kBlockSide; ++j) {
      for (int i = 0; i < kBlockSide; ++i) nearest[j][i] = std::min(nearest[j][i], gaps[j * kTileSide + i]);
    }
  }

  const auto radius = static_cast<float>(space.spacing / 2 / space.cell[frame.normal]);
  const auto to_speed = static_cast<float>(space.cell[frame.normal] / h),
             friction = static_cast<float>(space.friction[wall]);
  const auto layer = [&](int step) {
    return (space.WallNode(wall) + step * frame.inward) % kBlockSide * kNodeStride[frame.normal];
  };
  for (int j = 0; j < kBlockSide; ++j) {
    for (int i = 0; i < kBlockSide; ++i) {
      if (nearest[j][i] >= 1.5f) continue;
      const int column = i * kNodeStride[frame.across] + j * kNodeStride[frame.along];
      const float allowed = to_speed * std::max(nearest[j][i] - radius, 0.0f);
      Float4& on = grid.blocks[patch[1]].node[column + layer(0)];
      Add(on, 1, Stop(frame, on, allowed, friction));
      on.w *= 2;

      if (patch[0] == kNone || patch[2] == kNone) continue;
      const float back_mass = grid.blocks[patch[0]].mass[column + layer(-1)];
      const float front_mass = grid.blocks[patch[2]].mass[column + layer(1)];
      if (back_mass == 0) continue;
      Float4& back = grid.blocks[patch[0]].node[column + layer(-1)];
      Float4& front = grid.blocks[patch[2]].node[column + layer(1)];
      const Float4 change =
          Stop(frame, {back.x + front.x, back.y + front.y, back.z + front.z, 0}, 2 * allowed, friction);
      Add(back, front_mass / (back_mass + front_mass), change);
      Add(front, back_mass / (back_mass + front_mass), change);
      back.w = front.w = back.w + front.w;
    }
  }
}

// The floor comes after the sides, so that its friction is not spent on what they take away.
void Walls::Apply(const Space& space, double h, Grid& grid, Executor& executor) const {
  for (int wall = 0; wall < kWalls; ++wall) {
    executor.ForRanges(patches_[wall].size(), 64, [&](size_t begin, size_t end) {
      const FlushDenormals flush;
      for (size_t patch = begin; patch < end; ++patch)
        ApplyToPatch(space, wall, patches_[wall][patch], h, grid);
    });
  }
}

}  // namespace orrery::mpm
