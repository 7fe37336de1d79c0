// The room that the walls and the bodies leave on the grid.
#include <algorithm>
#include <memory>

#include "server/physics/liquid/flip/nearby_bodies.h"
#include "server/physics/liquid/flip/solids.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

constexpr int kSide = SparseBlocks::kSide;

// Bodies further than this from a cell's centre are not looked for.
constexpr double kFar = 1.5;

Index3 WithinBlock(uint32_t cell) {
  return {SparseBlocks::Within(cell, 0), SparseBlocks::Within(cell, 1), SparseBlocks::Within(cell, 2)};
}

Vec3 CellCenter(const Index3& corner, const Index3& cell) {
  return {corner[0] + cell[0] + 0.5, corner[1] + cell[1] + 0.5, corner[2] + cell[2] + 0.5};
}

// A cell is cut into eight cubes. This gives the coordinates of one, in half cells from its block's corner.
Index3 CubeOf(const Index3& cell, int cube) {
  return {2 * cell[0] + (cube & 1), 2 * cell[1] + (cube >> 1 & 1), 2 * cell[2] + (cube >> 2)};
}

float ShareBetweenWalls(const Space& space, const Index3& corner, const Index3& cube) {
  float share = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const float start = static_cast<float>(corner[axis]) + 0.5f * static_cast<float>(cube[axis]);
    share *= start >= Space::kLow ? std::clamp(2 * (space.high[axis] - start), 0.0f, 1.0f) : 0;
  }
  return share;
}

void FindWalls(const Space& space, uint32_t block, Grid& grid) {
  // Along each axis: whether a face is between the walls, and the shares of a cell and of its kernel that
  // are.
  std::array<std::array<float, kSide>, 3> face, length, kernel;
  const Index3 corner = grid.blocks.CornerOf(block);
  for (int axis = 0; axis < 3; ++axis) {
    for (int i = 0; i < kSide; ++i) {
      const auto at = static_cast<float>(corner[axis] + i);
      face[axis][i] = at > Space::kLow && at < space.high[axis] ? 1 : 0;
      length[axis][i] = at >= Space::kLow ? std::clamp(space.high[axis] - at, 0.0f, 1.0f) : 0;
      kernel[axis][i] =
          KernelShareBelow(space.high[axis] - at - 0.5f) - KernelShareBelow(Space::kLow - at - 0.5f);
    }
  }
  SparseBlocks::ForCells(block, ~Mask{0}, [&](uint32_t cell) {
    const int x = SparseBlocks::Within(cell, 0), y = SparseBlocks::Within(cell, 1),
              z = SparseBlocks::Within(cell, 2);
    grid.room[cell] = {{face[0][x] * length[1][y] * length[2][z], length[0][x] * face[1][y] * length[2][z],
                        length[0][x] * length[1][y] * face[2][z]},
                       kernel[0][x] * kernel[1][y] * kernel[2][z],
                       1};
  });
}

// How the bodies lie in one cell.
struct CellSample {
  NearbyBodies::Nearest nearest = {kFar};
  NearbyBodies::Probe probe;
  std::array<float, 8> solid{};  // The share of each cube that is inside bodies and between the walls.
};

CellSample SampleCell(const Space& space, const NearbyBodies& bodies, const Index3& corner,
                      const Index3& cell) {
  const Vec3 center = CellCenter(corner, cell);
  CellSample sample{bodies.NearestTo(center, kFar)};
  const double distance = sample.nearest.distance;
  sample.probe =
      distance > -1 ? bodies.ProbeFor(center, sample.nearest) : NearbyBodies::Probe{center, {}, distance};

  // A cube's centre lies 0.44 cells from the cell's, and the cube feels a surface within 0.25.
  for (int cube = 0; cube < 8 && distance < 0.69; ++cube) {
    const float share = ShareBetweenWalls(space, corner, CubeOf(cell, cube));
    if (share == 0) continue;
    const Vec3 place =
        center + Vec3{0.5 * (cube & 1) - 0.25, 0.5 * (cube >> 1 & 1) - 0.25, 0.5 * (cube >> 2) - 0.25};
    NearbyBodies::Nearest own = sample.nearest;
    if (distance > -0.69)
      own = distance > 0.44 ? bodies.NearestFromOutside(place, 0.25) : bodies.NearestTo(place, 0.25);
    // A thin wall's far side may cross the cube too.
    const auto share_behind = [](double gap) { return std::clamp(0.5 - 2 * gap, 0.0, 1.0); };
    const double far_side = std::max(own.distance + own.thickness, -own.distance);
    sample.solid[cube] = share * static_cast<float>(share_behind(own.distance) - share_behind(far_side));
  }
  return sample;
}

// A block that is near bodies.
struct BlockSamples {
  MemoryClaim memory{sizeof(BlockSamples)};
  NearbyBodies bodies;
  std::array<CellSample, SparseBlocks::kCells> cells;
};
using AllSamples = std::vector<std::unique_ptr<BlockSamples>>;

std::unique_ptr<BlockSamples> SampleBlock(const Space& space, const ColliderSet& bodies,
                                          const Index3& corner) {
  NearbyBodies nearby(space, bodies, corner);
  if (nearby.empty()) return nullptr;
  std::unique_ptr<BlockSamples> samples(new BlockSamples{.bodies = std::move(nearby)});
  for (uint32_t cell = 0; cell < SparseBlocks::kCells; ++cell)
    samples->cells[cell] = SampleCell(space, samples->bodies, corner, WithinBlock(cell));
  return samples;
}

// The samples of a block, and of one layer of cells around it.
class SampleTile {
 public:
  SampleTile(const Space& space, const SparseBlocks& blocks, const AllSamples& all, uint32_t block)
      : space_(space), corner_(blocks.CornerOf(block)) {
    static constexpr CellSample kEmpty;
    for (int index = 0; index < kCells; ++index) {
      const Index3 at = {index % kWide - 1, index / kWide % kWide - 1, index / (kWide * kWide) - 1};
      const uint32_t cell = blocks.CellAt(block, at[0], at[1], at[2]);
      const BlockSamples* const owner = all[cell / SparseBlocks::kCells].get();
      cells_[index] = owner != nullptr ? &owner->cells[cell % SparseBlocks::kCells] : &kEmpty;
      for (int cube = 0; cube < 8; ++cube) solid_[PlaceOf(CubeOf(at, cube))] = cells_[index]->solid[cube];
    }
  }

  const CellSample& At(const Index3& cell) const {
    return *cells_[cell[0] + 1 + kWide * (cell[1] + 1 + kWide * (cell[2] + 1))];
  }

  // The share of a cell's kernel that is inside bodies, and between the walls.
  float SolidShareOfKernel(const Index3& cell) const {
    constexpr std::array<float, 4> kWeights = {0.125f, 0.375f, 0.375f, 0.125f};
    float sum = 0;
    for (int z = 0; z < 4; ++z) {
      for (int y = 0; y < 4; ++y) {
        const float* const row =
            &solid_[PlaceOf({2 * cell[0] - 1, 2 * cell[1] - 1 + y, 2 * cell[2] - 1 + z})];
        sum +=
            kWeights[z] * kWeights[y] * (kWeights[0] * (row[0] + row[3]) + kWeights[1] * (row[1] + row[2]));
      }
    }
    return sum;
  }

  // The share of the cell-sized box around a face that is inside bodies, out of its part between the walls.
  float SolidShareOfFace(const Index3& cell, int axis) const {
    float solid = 0, all = 0;
    for (int cube = 0; cube < 8; ++cube) {
      Index3 at = CubeOf(cell, cube);
      --at[axis];
      solid += solid_[PlaceOf(at)];
      all += ShareBetweenWalls(space_, corner_, at);
    }
    return all > 0 ? solid / all : 0;
  }

 private:
  static constexpr int kWide = kSide + 2, kCells = kWide * kWide * kWide;

  static int PlaceOf(const Index3& cube) {
    return cube[0] + 2 + 2 * kWide * (cube[1] + 2 + 2 * kWide * (cube[2] + 2));
  }

  const Space& space_;
  const Index3 corner_;
  std::array<const CellSample*, kCells> cells_;
  std::array<float, size_t{8} * kCells> solid_;
};

// Where bodies touch, a cell's pressure acts on the first that its liquid meets on the way to a face.
uint32_t BodyAhead(const NearbyBodies& bodies, const CellSample& from, const Vec3& way) {
  const uint32_t body =
      bodies.NearestTo(from.probe.place + std::clamp(from.probe.distance, 0.05, 1.0) * way, kFar).body;
  return body != NearbyBodies::kNoBody ? body : from.nearest.body;
}

void CutFaces(const Space& space, std::span<const Collider> colliders, const AllSamples& all, uint32_t block,
              Grid& grid) {
  const NearbyBodies& bodies = all[block]->bodies;
  const SampleTile samples(space, grid.blocks, all, block);
  const Index3 corner = grid.blocks.CornerOf(block);
  SparseBlocks::ForCells(block, ~Mask{0}, [&](uint32_t cell) {
    const Index3 at = WithinBlock(cell);
    const CellSample& own = samples.At(at);
    if (own.nearest.body == NearbyBodies::kNoBody) return;
    Grid::Room& room = grid.room[cell];
    const float between_walls = room.volume;
    room.volume = std::max(room.volume - samples.SolidShareOfKernel(at), 0.0f);
    if (room.volume > 0.01f && own.nearest.distance < 1 && grid.sums[cell].volume > 0) {
      const float in_front = bodies.ShareInFront(own.nearest.body, CellCenter(corner, at), own.probe);
      room.own_side = std::clamp(between_walls * in_front / room.volume, 0.1f, 1.0f);
    }

    for (int axis = 0; axis < 3; ++axis) {
      if (room.open[axis] == 0) continue;
      Index3 below = at;
      --below[axis];
      const CellSample& lower = samples.At(below);
      float solid = samples.SolidShareOfFace(at, axis);
      Vec3 wall_normal;
      std::array<float, 2> linings{};
      if (solid > 1 - kTuning.least_open_share) {
        solid = 1;
      } else if (own.nearest.distance + lower.nearest.distance < 1.02 &&
                 lower.nearest.body != NearbyBodies::kNoBody &&
                 !bodies.AreConnected(lower.probe, own.probe)) {
        const double below_wall = std::max(lower.nearest.distance, 1e-3),
                     above_wall = std::max(own.nearest.distance, 1e-3);
        const double open = (1 - solid) * room.open[axis] / (below_wall + above_wall);
        linings = {static_cast<float>(open * below_wall), static_cast<float>(open * above_wall)};
        solid = 1;
        grid.is_thin_wall[axis][block] |= SparseBlocks::BitOf(cell);
        wall_normal = lower.nearest.distance > own.nearest.distance
                          ? bodies.NormalAt(lower.nearest, CellCenter(corner, below))
                          : bodies.NormalAt(own.nearest, CellCenter(corner, at));
      }
      if (solid == 0) continue;

      Vec3 normal;
      normal[axis] = 1;
      const auto add = [&](uint32_t body, int only_side) {
        const Vec3 arm =
            CellCenter(corner, at) - normal / 2 - space.ToGrid(colliders[body].motion.pose.position);
        grid.body_faces[block].push_back({cell,
                                          static_cast<int16_t>(axis),
                                          static_cast<int16_t>(only_side),
                                          body,
                                          solid * room.open[axis],
                                          ToFloat3(Cross(arm, normal)),
                                          ToFloat3(wall_normal),
                                          {only_side > 0 ? 0 : linings[0], only_side < 0 ? 0 : linings[1]}});
      };
      std::array<uint32_t, 2> seen = {own.nearest.body, own.nearest.body};
      if (lower.nearest.body != own.nearest.body && lower.nearest.body != NearbyBodies::kNoBody)
        seen = {BodyAhead(bodies, lower, normal), BodyAhead(bodies, own, -normal)};
      if (seen[0] == seen[1]) {
        add(seen[0], 0);
      } else {
        add(seen[0], -1);
        add(seen[1], 1);
      }
      room.open[axis] *= 1 - solid;
    }
  });
}

}  // namespace

void FindRoom(const Space& space, const ColliderSet& bodies, Grid& grid, Executor& executor) {
  const uint32_t count = grid.blocks.size();
  ResizeScratch(grid.room, grid.blocks.field_size());
  std::fill(grid.room.end() - SparseBlocks::kCells, grid.room.end(), Grid::Room{});
  grid.body_faces.resize(count);
  grid.twists.assign(bodies.colliders().size(), {});
  for (int axis = 0; axis < 3; ++axis) {
    grid.is_open[axis].assign(count + 1, 0);
    grid.is_thin_wall[axis].assign(count + 1, 0);
  }
  AllSamples samples(bodies.colliders().empty() ? 0 : count + 1);
  if (!samples.empty())
    grid.ForBlocks(executor, [&](uint32_t block) {
      samples[block] = SampleBlock(space, bodies, grid.blocks.CornerOf(block));
    });
  grid.ForBlocks(executor, [&](uint32_t block) {
    FindWalls(space, block, grid);
    grid.body_faces[block].clear();
    if (!samples.empty() && samples[block] != nullptr)
      CutFaces(space, bodies.colliders(), samples, block, grid);
    std::array<Mask, 3> masks{};
    SparseBlocks::ForCells(block, ~Mask{0}, [&](uint32_t cell) {
      for (int axis = 0; axis < 3; ++axis)
        masks[axis] |= grid.room[cell].open[axis] > 0 ? SparseBlocks::BitOf(cell) : 0;
    });
    for (int axis = 0; axis < 3; ++axis) grid.is_open[axis][block] = masks[axis];
  });
}

}  // namespace orrery::flip
