#include "server/physics/mpm/walls.h"

#include <algorithm>
#include <cmath>

#include "server/physics/parallel/yield.h"

namespace orrery::mpm {
namespace {

constexpr float kFar = 100;  // cells
constexpr std::array<int, 3> kNodeSteps = {1, kBlockSide, kBlockSide* kBlockSide};

// For each column of a tile across a wall, the distance of the nearest particle in it, in cells. There is a
// margin of one column.
constexpr int kColumns = kTileSide + 2;
using Distances = std::array<float, size_t{kColumns} * kColumns>;

class WallFinder {
 public:
  WallFinder(const Matter& matter, int wall)
      : matter_(matter),
        wall_(wall),
        normal_(wall / 2),
        across_((normal_ + 1) % 3),
        along_((normal_ + 2) % 3),
        inward_(wall % 2 == 0 ? 1 : -1),
        node_(matter.space.WallNode(wall)) {}

  std::vector<Patch> Find(Executor& executor) {
    const std::vector<FieldKey>& names = matter_.grid.topology.blocks;
    std::vector<uint32_t> blocks;
    YieldPoint(5 * names.size());
    for (uint32_t block = 0; block < names.size(); ++block) {
      if (BlockAlong(names[block].key, normal_) != node_ / kBlockSide || matter_.grid.empty[block] != 0)
        continue;
      blocks.push_back(block);
      for (const uint32_t source : matter_.grid.topology.SourcesOf(block)) bins_.push_back(source / 8);
    }
    std::ranges::sort(bins_, Yielding());
    bins_.erase(std::unique(bins_.begin(), bins_.end()), bins_.end());
    ResizeScratch(distances_, bins_.size());
    executor.ForRanges(bins_.size(), 8 * kBinChunk, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) Measure(matter_.particles.bins[bins_[i]], distances_[i]);
    });
    std::vector<Patch> patches(blocks.size());
    executor.ForRanges(blocks.size(), 64, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) AddRows(blocks[i], patches[i]);
    });
    return patches;
  }

 private:
  void Measure(const Bin& bin, Distances& nearest) const {
    const float position = matter_.space.WallIn(bin.tile, wall_);
    const auto spacing = static_cast<float>(matter_.space.spacing / matter_.space.cell[normal_]);
    nearest.fill(kFar);
    Distances sums = {}, counts = {};
    for (size_t done = 0; done < bin.count; done += kPacketSize) {
      const Packet& packet = matter_.particles.state[bin.first + done / kPacketSize];
      const Packet& motion = matter_.particles.motion[bin.first + done / kPacketSize];
      std::array<int, kPacketSize> columns;
      std::array<float, kPacketSize> distances;
      for (size_t lane = 0; lane < kPacketSize; ++lane) {
        columns[lane] = static_cast<int>(packet[kPosition + across_][lane] + kBlockSide + 1) +
                        static_cast<int>(packet[kPosition + along_][lane] + kBlockSide + 1) * kColumns;
        distances[lane] =
            std::abs(packet[kPosition + normal_][lane] - position) - spacing * motion[kSurfaceOffset][lane];
      }
      for (size_t lane = 0; lane < std::min<size_t>(kPacketSize, bin.count - done); ++lane) {
        nearest[columns[lane]] = std::min(nearest[columns[lane]], distances[lane]);
        if (motion[kSurfaceOffset][lane] == 0 || distances[lane] > 1) continue;
        sums[columns[lane]] += distances[lane];
        ++counts[columns[lane]];
      }
    }
    // A round surface slopes within a column, and the node is at its middle.
    for (size_t column = 0; column < sums.size(); ++column) {
      if (counts[column] > 0)
        nearest[column] = std::min(sums[column] / counts[column], nearest[column] + spacing / 2);
    }
  }

  // The block's columns, with a margin of one.
  using Window = std::array<std::array<float, kBlockSide + 2>, kBlockSide + 2>;
  Window WindowOf(uint32_t block) const {
    Window window;
    for (auto& row : window) row.fill(kFar);
    for (const uint32_t source : matter_.grid.topology.SourcesOf(block)) {
      const auto shift = [&](int axis) { return static_cast<int>(source >> axis & 1U) * kBlockSide; };
      const float* const own = &distances_[std::ranges::lower_bound(bins_, source / 8) - bins_.begin()]
                                          [shift(across_) + shift(along_) * kColumns];
      for (size_t j = 0; j < window.size(); ++j) {
        for (size_t i = 0; i < window.size(); ++i)
          window[j][i] = std::min(window[j][i], own[j * kColumns + i]);
      }
    }
    return window;
  }

  void AddRows(uint32_t block, Patch& patch) const {
    const Space& space = matter_.space;
    Grid& grid = matter_.grid;
    const FieldKey name = grid.topology.blocks[block];
    const Material& material =
        matter_.materials[matter_.particles.bins[grid.topology.SourcesOf(block)[0] / 8].material];
    const auto key_of = [&](int node) {
      return name.key + (node / kBlockSide - node_ / kBlockSide) * KeyStep(normal_);
    };
    // The first node of the layer that is so many steps in front of the wall.
    const auto layer = [&](int steps) {
      const int node = node_ + steps * inward_;
      const uint32_t own = key_of(node) == name.key ? block : grid.topology.Find({key_of(node), name.field});
      return own == kNone ? kNone : kBlockNodes * own + node % kBlockSide * kNodeSteps[normal_];
    };
    const uint32_t back = layer(-1), on = layer(0), front = layer(1);
    patch.key = key_of(node_ - 1);

    Contact contact = {.friction = material.FrictionOnWall(space.friction[wall_]),
                       .is_solid = material.phase == Phase::kSolid};
    contact.normal[normal_] = inward_;
    const Window window = WindowOf(block);
    for (int j = 0; j < kBlockSide; ++j) {
      for (int i = 0; i < kBlockSide; ++i) {
        const uint32_t column = i * kNodeSteps[across_] + j * kNodeSteps[along_];
        if (grid.start[on + column].w == 0) continue;
        // A solid's column has its own gap, so that a ball touches only where it does. Grains leave holes.
        float distance = contact.is_solid ? window[j + 1][i + 1] : kFar;
        if (distance >= 1.5f) {
          for (int k = 0; k < 9; ++k) distance = std::min(distance, window[j + k / 3][i + k % 3]);
        }
        contact.gap = distance * space.cell[normal_] - space.spacing / 2;
        patch.Add(contact, space, std::array{Patch::Term{on + column, 1}});
        grid.shift[on + column].w *= 2;
        if (back == kNone || front == kNone || grid.start[back + column].w == 0) continue;
        patch.Add(contact, space,
                  std::array{Patch::Term{back + column, 0.5f}, Patch::Term{front + column, 0.5f}});
        float &behind = grid.shift[back + column].w, &before = grid.shift[front + column].w;
        before += behind;
        behind = before;
      }
    }
  }

  const Matter& matter_;
  const int wall_, normal_, across_, along_, inward_, node_;
  std::vector<uint32_t> bins_;  // Those whose tiles reach the wall, in order.
  MeteredVector<Distances> distances_;
};

}  // namespace

std::vector<Patch> FindWallContacts(const Matter& matter, int wall, Executor& executor) {
  return WallFinder(matter, wall).Find(executor);
}

}  // namespace orrery::mpm
