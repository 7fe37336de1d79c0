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

// The middle of a cube of this side, moved back so that it ends at an upper wall. A body that is flush with
// the wall then fills it.
Vec3 WithinWalls(const Space& space, const Vec3& middle, double side) {
  const Vec3 high = space.high.xyz(), one = {1, 1, 1};
  return Min(middle, Max(high - side / 2 * one, (high + Space::kLow * one) / 2));
}

Vec3 SamplePlace(const Space& space, const Index3& corner, const Index3& cell) {
  return WithinWalls(space, CellCenter(corner, cell), 1);
}

// A cell is cut into eight cubes. This gives the coordinates of one, in half cells from its block's corner.
Index3 CubeOf(const Index3& cell, int cube) {
  return {2 * cell[0] + (cube & 1), 2 * cell[1] + (cube >> 1 & 1), 2 * cell[2] + (cube >> 2)};
}

float LengthBetweenWalls(const Space& space, int axis, int corner, int cube) {
  const float start = static_cast<float>(corner) + 0.5f * static_cast<float>(cube);
  return start >= Space::kLow ? std::clamp(2 * (space.high[axis] - start), 0.0f, 1.0f) : 0;
}

float ShareBetweenWalls(const Space& space, const Index3& corner, const Index3& cube) {
  float share = 1;
  for (int axis = 0; axis < 3; ++axis) share *= LengthBetweenWalls(space, axis, corner[axis], cube[axis]);
  return share;
}

float KernelBetweenWalls(const Space& space, int axis, float center) {
  return KernelShareBelow(space.high[axis] - center) - KernelShareBelow(Space::kLow - center);
}

void FindWalls(const Space& space, uint32_t block, Grid& grid) {
  // Along each axis: whether a face is between the walls, and the shares of a cell and of its kernel that
  // are.
  std::array<std::array<float, kSide>, 3> face, length, kernel;
  std::array<Mask, 3> between{}, inner{};
  const Index3 corner = grid.blocks.CornerOf(block);
  for (int axis = 0; axis < 3; ++axis) {
    for (int i = 0; i < kSide; ++i) {
      const auto at = static_cast<float>(corner[axis] + i);
      face[axis][i] = at > Space::kLow && at < space.high[axis] ? 1 : 0;
      length[axis][i] = at >= Space::kLow ? std::clamp(space.high[axis] - at, 0.0f, 1.0f) : 0;
      kernel[axis][i] = KernelBetweenWalls(space, axis, at + 0.5f);
      between[axis] |= length[axis][i] > 0 ? SparseBlocks::Layer(axis, i) : 0;
      inner[axis] |= face[axis][i] > 0 ? SparseBlocks::Layer(axis, i) : 0;
    }
  }
  for (int axis = 0; axis < 3; ++axis)
    grid.is_open[axis][block] = inner[axis] & between[(axis + 1) % 3] & between[(axis + 2) % 3];
  Grid::Room* room = &grid.room[size_t{SparseBlocks::kCells} * block];
  for (int z = 0; z < kSide; ++z) {
    for (int y = 0; y < kSide; ++y) {
      const Quad row = {length[1][y] * length[2][z], face[1][y] * length[2][z], length[1][y] * face[2][z],
                        kernel[1][y] * kernel[2][z]};
      for (int x = 0; x < kSide; ++x) {
        const Quad shares = row * Quad{face[0][x], length[0][x], length[0][x], kernel[0][x]};
        *room++ = {{shares[0], shares[1], shares[2]}, shares[3], 1, 1};
      }
    }
  }
}

// How the bodies lie in one cell.
struct CellSample {
  NearbyBodies::Nearest nearest = {kFar};
  std::array<float, 8> solid{};  // The share of each cube that is inside bodies and between the walls.
};

CellSample SampleCell(const Space& space, const NearbyBodies& in_block, const Index3& corner,
                      const Index3& cell) {
  const Vec3 center = SamplePlace(space, corner, cell);
  CellSample sample{in_block.NearestTo(center, kFar)};
  const double distance = sample.nearest.distance;
  std::optional<NearbyBodies> around;
  if (std::abs(distance) < 0.69 && !in_block.is_simple()) around.emplace(in_block.Around(center, 0.7));
  const NearbyBodies& bodies = around ? *around : in_block;

  // A cube's centre lies 0.44 cells from the cell's, and the cube feels a surface within 0.25.
  for (int cube = 0; cube < 8 && distance < 0.69; ++cube) {
    const float share = ShareBetweenWalls(space, corner, CubeOf(cell, cube));
    if (share == 0) continue;
    const Vec3 place =
        WithinWalls(space,
                    CellCenter(corner, cell) +
                        Vec3{0.5 * (cube & 1) - 0.25, 0.5 * (cube >> 1 & 1) - 0.25, 0.5 * (cube >> 2) - 0.25},
                    0.5);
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

}  // namespace

// A block that is near bodies. It follows from them and from its neighbours alone, so it is kept while they
// stay.
struct RoomFinder::Block {
  MemoryClaim memory{sizeof(Block)};
  uint64_t key, stamp;
  NearbyBodies bodies;
  std::array<CellSample, SparseBlocks::kCells> cells;
  std::array<float, SparseBlocks::kCells> shares_in_front;  // They are 0 until they are needed.

  // What has been cut out of the grid, while its neighbours had these stamps.
  std::array<uint64_t, 27> neighbors;
  std::array<Grid::Room, SparseBlocks::kCells> room;
  std::array<Mask, 3> is_thin_wall;
  MeteredVector<BodyFace> faces;
};

namespace {

using AllSamples = std::vector<std::unique_ptr<RoomFinder::Block>>;

NearbyBodies::Probe ProbeOf(const NearbyBodies& bodies, const Vec3& center, const CellSample& sample) {
  return sample.nearest.distance > -1 ? bodies.ProbeFor(center, sample.nearest)
                                      : NearbyBodies::Probe{center, {}, sample.nearest.distance};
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
      const RoomFinder::Block* const owner = all[cell / SparseBlocks::kCells].get();
      cells_[index] = owner != nullptr ? &owner->cells[cell % SparseBlocks::kCells] : &kEmpty;
      for (int cube = 0; cube < 8 && cells_[index]->nearest.distance < 0.69; ++cube)
        solid_[PlaceOf(CubeOf(at, cube))] = cells_[index]->solid[cube];
    }
  }

  const CellSample& At(const Index3& cell) const { return *cells_[IndexOf(cell)]; }

  const NearbyBodies::Probe& ProbeAt(const NearbyBodies& bodies, const Index3& cell) {
    std::optional<NearbyBodies::Probe>& probe = probes_[IndexOf(cell)];
    if (!probe) probe = ProbeOf(bodies, SamplePlace(space_, corner_, cell), At(cell));
    return *probe;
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
    Index3 first = CubeOf(cell, 0);
    --first[axis];
    float solid = 0, all = 1;
    for (int cube = 0; cube < 8; ++cube)
      solid += solid_[PlaceOf({first[0] + (cube & 1), first[1] + (cube >> 1 & 1), first[2] + (cube >> 2)})];
    if (solid == 0) return 0;
    for (int k = 0; k < 3; ++k)
      all *= LengthBetweenWalls(space_, k, corner_[k], first[k]) +
             LengthBetweenWalls(space_, k, corner_[k], first[k] + 1);
    return solid / all;
  }

 private:
  static constexpr int kWide = kSide + 2, kCells = kWide * kWide * kWide;

  static int IndexOf(const Index3& cell) {
    return cell[0] + 1 + kWide * (cell[1] + 1 + kWide * (cell[2] + 1));
  }
  static int PlaceOf(const Index3& cube) {
    return cube[0] + 2 + 2 * kWide * (cube[1] + 2 + 2 * kWide * (cube[2] + 2));
  }

  const Space& space_;
  const Index3 corner_;
  std::array<const CellSample*, kCells> cells_;
  std::array<std::optional<NearbyBodies::Probe>, kCells> probes_;
  std::array<float, size_t{8} * kCells> solid_{};
};

// Where bodies touch, a cell's pressure acts on the first that its liquid meets on the way to a face.
uint32_t BodyAhead(const NearbyBodies& bodies, const CellSample& from, const NearbyBodies::Probe& probe,
                   const Vec3& way) {
  const uint32_t body =
      bodies.NearestTo(probe.place + std::clamp(probe.distance, 0.05, 1.0) * way, kFar).body;
  return body != NearbyBodies::kNoBody ? body : from.nearest.body;
}

// The share of a face that the edge of a thin wall covers, from sixteen lines across it. `is_parted` tells
// whether the line between the cells' own probes is blocked. Another counts only if its ends can be reached
// from those, so a wall with no edge is never opened.
float ShareBehindEdge(const Space& space, const NearbyBodies& bodies,
                      const std::array<NearbyBodies::Probe, 2>& probes, const Vec3& upper_center, int axis,
                      bool is_parted) {
  const auto differs = [&](int u, int v) {
    std::array<NearbyBodies::Probe, 2> ends;
    for (int side = 0; side < 2; ++side) {
      Vec3 place = upper_center;
      place[axis] += side - 1;
      place[(axis + 1) % 3] += (u - 1.5) / 4;
      place[(axis + 2) % 3] += (v - 1.5) / 4;
      place = WithinWalls(space, place, 0.25);
      ends[side] = bodies.ProbeFor(place, bodies.NearestTo(place, 0.5));
      // It leaves the wall only along the line.
      const double along = ends[side].place[axis];
      ends[side].place = place;
      ends[side].place[axis] = along;
      ends[side].distance = bodies.NearestTo(ends[side].place, 0.5).distance;
      if (ends[side].distance < 0.02) return false;
    }
    return bodies.IsClear(ends[0], ends[1]) == is_parted && bodies.AreConnected(probes[0], ends[0]) &&
           bodies.AreConnected(probes[1], ends[1]);
  };
  int others = 0;
  if (differs(0, 0) || differs(0, 3) || differs(3, 0) || differs(3, 3)) {
    for (int line = 0; line < 16; ++line) others += differs(line % 4, line / 4) ? 1 : 0;
  }
  return static_cast<float>(is_parted ? 16 - others : std::min(others, 15)) / 16;
}

void CutFaces(const Space& space, std::span<const Collider> colliders, const AllSamples& all, uint32_t block,
              Grid& grid) {
  const NearbyBodies& bodies = all[block]->bodies;
  SampleTile samples(space, grid.blocks, all, block);
  const Index3 corner = grid.blocks.CornerOf(block);
  SparseBlocks::ForCells(block, ~Mask{0}, [&](uint32_t cell) {
    const Index3 at = WithinBlock(cell);
    const CellSample& own = samples.At(at);
    if (own.nearest.body == NearbyBodies::kNoBody) return;
    Grid::Room& room = grid.room[cell];
    room.clearance = static_cast<float>(own.nearest.distance -
                                        Norm(CellCenter(corner, at) - SamplePlace(space, corner, at)));
    if (room.volume == 0) return;
    room.volume = std::max(room.volume - samples.SolidShareOfKernel(at), 0.0f);

    for (int axis = 0; axis < 3; ++axis) {
      if (room.open[axis] == 0) continue;
      Index3 below = at;
      --below[axis];
      const CellSample& lower = samples.At(below);
      float solid = samples.SolidShareOfFace(at, axis);
      Vec3 wall_normal;
      std::array<float, 2> linings{};
      float covered = 0;
      if (solid <= 1 - kTuning.least_open_share && own.nearest.distance + lower.nearest.distance < 1.5 &&
          lower.nearest.body != NearbyBodies::kNoBody &&
          !(lower.nearest.body == own.nearest.body && bodies.IsBulky(own.nearest.body))) {
        const std::array probes = {samples.ProbeAt(bodies, below), samples.ProbeAt(bodies, at)};
        const bool is_parted = own.nearest.distance + lower.nearest.distance < 1.02 &&
                               !bodies.AreConnected(probes[0], probes[1]);
        covered = is_parted ? 1 : 0;
        // The lines would cost a moving wall more than all else.
        if (!colliders[own.nearest.body].is_dynamic() && !colliders[own.nearest.body].motion.IsMoving())
          covered = ShareBehindEdge(space, bodies, probes, CellCenter(corner, at), axis, is_parted);
      }
      if (solid > 1 - kTuning.least_open_share) {
        solid = 1;
      } else if (covered < 1) {
        // The flow contracts past the edge, by Weisbach's coefficient, and no grid sees that within one face.
        const float open = 1 - covered,
                    closed = std::max(solid, 1 - open * (1 - 0.37f * (1 - open * open * open)));
        linings.fill((closed - solid) * room.open[axis] / 2);
        solid = closed;
      } else {
        const double below_wall = std::max(lower.nearest.distance, 1e-3),
                     above_wall = std::max(own.nearest.distance, 1e-3);
        const double open = (1 - solid) * room.open[axis] / (below_wall + above_wall);
        linings = {static_cast<float>(open * below_wall), static_cast<float>(open * above_wall)};
        solid = 1;
        grid.is_thin_wall[axis][block] |= SparseBlocks::BitOf(cell);
        wall_normal = lower.nearest.distance > own.nearest.distance
                          ? bodies.NormalAt(lower.nearest, SamplePlace(space, corner, below))
                          : bodies.NormalAt(own.nearest, SamplePlace(space, corner, at));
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
      const bool has_two_bodies =
          lower.nearest.body != own.nearest.body && lower.nearest.body != NearbyBodies::kNoBody;
      if (has_two_bodies && solid == 1) {
        seen = {BodyAhead(bodies, lower, samples.ProbeAt(bodies, below), normal),
                BodyAhead(bodies, own, samples.ProbeAt(bodies, at), -normal)};
      } else if (has_two_bodies) {
        const uint32_t body =
            bodies.NearestTo(WithinWalls(space, CellCenter(corner, at) - normal / 2, 1), kFar).body;
        if (body != NearbyBodies::kNoBody) seen = {body, body};
      }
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

// Fills in `own_side` for the cells that need it.
void FindOwnSides(const Space& space, RoomFinder::Block& samples, uint32_t block, Grid& grid) {
  const Index3 corner = grid.blocks.CornerOf(block);
  SparseBlocks::ForCells(block, grid.ByThinWall(block), [&](uint32_t cell) {
    const CellSample& own = samples.cells[cell % SparseBlocks::kCells];
    Grid::Room& room = grid.room[cell];
    if (room.volume <= 0.01f || own.nearest.distance >= 1 || grid.sums[cell].volume == 0) return;
    float& share = samples.shares_in_front[cell % SparseBlocks::kCells];
    if (share == 0) {
      const Vec3 center = CellCenter(corner, WithinBlock(cell));
      share = samples.bodies.ShareInFront(own.nearest.body, center,
                                          ProbeOf(samples.bodies, WithinWalls(space, center, 1), own));
      for (int axis = 0; axis < 3; ++axis)
        share *= KernelBetweenWalls(space, axis, static_cast<float>(center[axis]));
    }
    room.own_side = std::clamp(share / room.volume, 0.1f, 1.0f);
  });
}

}  // namespace

RoomFinder::RoomFinder(const Space& space) : space_(space) {}
RoomFinder::~RoomFinder() = default;

void RoomFinder::SampleBlocks(const ColliderSet& bodies, const Grid& grid, Executor& executor) {
  AllSamples old = std::exchange(blocks_, AllSamples(grid.blocks.size() + 1));
  YieldPoint(30 * old.size());
  for (std::unique_ptr<Block>& kept : old) {
    if (kept != nullptr) blocks_[grid.blocks.Find(kept->key)] = std::move(kept);
  }
  blocks_.back().reset();
  ++stamp_;
  grid.ForBlocks(executor, [&](uint32_t block) {
    const Index3 corner = grid.blocks.CornerOf(block);
    std::unique_ptr<Block>& own = blocks_[block];
    NearbyBodies nearby(space_, bodies, corner);
    if (own != nullptr && own->bodies == nearby) return;
    own.reset(nearby.empty()
                  ? nullptr
                  : new Block{.key = grid.blocks.KeyOf(block), .stamp = stamp_, .bodies = std::move(nearby)});
    for (uint32_t cell = 0; cell < SparseBlocks::kCells && own != nullptr; ++cell)
      own->cells[cell] = SampleCell(space_, own->bodies, corner, WithinBlock(cell));
  });
}

void RoomFinder::CutBlock(std::span<const Collider> bodies, uint32_t block, Grid& grid) {
  Block& own = *blocks_[block];
  std::array<uint64_t, 27> neighbors;
  for (int way = 0; way < 27; ++way) {
    const uint32_t cell =
        grid.blocks.CellAt(block, kSide * (way % 3 - 1), kSide * (way / 3 % 3 - 1), kSide * (way / 9 - 1));
    const Block* const other = blocks_[cell / SparseBlocks::kCells].get();
    neighbors[way] = other != nullptr ? other->stamp : 0;
  }
  const auto room = grid.room.begin() + ptrdiff_t{SparseBlocks::kCells} * block;
  MeteredVector<BodyFace>& faces = grid.body_faces[block];
  if (std::exchange(own.neighbors, neighbors) != neighbors) {
    CutFaces(space_, bodies, blocks_, block, grid);
    std::copy_n(room, own.room.size(), own.room.begin());
    for (int axis = 0; axis < 3; ++axis) own.is_thin_wall[axis] = grid.is_thin_wall[axis][block];
    own.faces = faces;
    return;
  }
  std::ranges::copy(own.room, room);
  for (int axis = 0; axis < 3; ++axis) grid.is_thin_wall[axis][block] = own.is_thin_wall[axis];
  faces = own.faces;
  for (BodyFace& face : faces) face.cell = SparseBlocks::kCells * block + face.cell % SparseBlocks::kCells;
}

void RoomFinder::Find(const ColliderSet& bodies, Grid& grid, Executor& executor) {
  const uint32_t count = grid.blocks.size();
  const bool has_bodies = !bodies.colliders().empty();
  ResizeScratch(grid.room, grid.blocks.field_size());
  std::fill(grid.room.end() - SparseBlocks::kCells, grid.room.end(), Grid::Room{});
  grid.body_faces.resize(count);
  grid.twists.assign(bodies.colliders().size(), {});
  for (int axis = 0; axis < 3; ++axis) {
    grid.is_open[axis].assign(count + 1, 0);
    grid.is_thin_wall[axis].assign(count + 1, 0);
  }
  if (!has_bodies) blocks_.clear();
  if (has_bodies) SampleBlocks(bodies, grid, executor);
  grid.ForBlocks(executor, [&](uint32_t block) {
    FindWalls(space_, block, grid);
    grid.body_faces[block].clear();
    if (!has_bodies || blocks_[block] == nullptr) return;
    CutBlock(bodies.colliders(), block, grid);
    for (const BodyFace& face : grid.body_faces[block]) {
      if (grid.room[face.cell].open[face.axis] == 0)
        grid.is_open[face.axis][block] &= ~SparseBlocks::BitOf(face.cell);
    }
  });
  if (!has_bodies) return;
  grid.ForBlocks(executor, [&](uint32_t block) {
    if (blocks_[block] != nullptr) FindOwnSides(space_, *blocks_[block], block, grid);
  });
}

}  // namespace orrery::flip
