#include "server/physics/liquid/flip/two_sides.h"

#include <algorithm>

namespace orrery::flip {
namespace {

// The first of the eight samples around a place, from a block's corner.
Index3 FirstAround(const Vec3& place, const Index3& corner) {
  return {static_cast<int>(place.x) - corner[0], static_cast<int>(place.y) - corner[1],
          static_cast<int>(place.z) - corner[2]};
}

constexpr Vec3 kMiddle = {0.5, 0.5, 0.5};

// Adds the 26 neighbours of each cell.
void Grow(const Grid& grid, MeteredVector<Mask>& cells, Executor& executor) {
  for (int axis = 0; axis < 3; ++axis) {
    const MeteredVector<Mask> before = cells;
    grid.ForBlocks(executor, [&](uint32_t block) {
      cells[block] |= grid.blocks.WithNeighborIn(before, block, axis, 0) |
                      grid.blocks.WithNeighborIn(before, block, axis, 1);
    });
  }
}

}  // namespace

const TwoSides::Wall* TwoSides::WallNear(const Grid& grid, uint32_t block, const Vec3& place) const {
  if (!Grid::Has(is_near_, Grid::CellOf(block, ToFloat3(place)))) return nullptr;
  YieldPoint(300);
  const auto [x, y, z] = FirstAround(place - kMiddle, grid.blocks.CornerOf(block));
  const Wall* nearest = nullptr;
  for (int k = 1; k < 8; ++k) {
    const uint32_t cell = grid.blocks.CellAt(block, x + (k & 1), y + (k >> 1 & 1), z + (k >> 2));
    for (const Wall& wall : std::ranges::equal_range(walls_, cell, {}, &Wall::cell)) {
      if ((k >> wall.axis & 1) != 0 &&
          (nearest == nullptr || Square(wall.point - place) < Square(nearest->point - place)))
        nearest = &wall;
    }
  }
  return nearest;
}

std::array<TwoSides::Corner, 8> TwoSides::CornersOf(const Grid& grid, uint32_t block, const Wall& wall,
                                                    const Vec3& place, int axis) {
  Vec3 offset = kMiddle;
  offset[axis] = 0;
  const Index3 corner = grid.blocks.CornerOf(block), first = FirstAround(place - offset, corner);
  const double side = Dot(place - wall.point, wall.normal);
  std::array<Corner, 8> corners;
  for (int k = 0; k < 8; ++k) {
    const Index3 at = {first[0] + (k & 1), first[1] + (k >> 1 & 1), first[2] + (k >> 2)};
    const Vec3 face = PlaceOf(corner) + PlaceOf(at) + offset, shares = Vec3{1, 1, 1} - Abs(place - face);
    const uint32_t cell = grid.blocks.CellAt(block, at[0], at[1], at[2]);
    // A face within the wall has the mean of both sides, unless it has the wall's own speed.
    const bool is_hidden = Grid::Has(grid.is_open[axis], cell)
                               ? side * Dot(face - wall.point, wall.normal) < 0
                               : axis != wall.axis && !Grid::Has(grid.is_thin_wall[axis], cell);
    corners[k] = {cell, static_cast<float>(shares.x * shares.y * shares.z), is_hidden};
  }
  return corners;
}

// A wall counts where both its sides are wet, and for a few cells around, where the two bodies of liquid end.
void TwoSides::FindWalls(Grid& grid, Executor& executor) {
  const SparseBlocks& blocks = grid.blocks;
  walls_.clear();
  for (MeteredVector<Mask>& masks : grid.is_parting) masks.clear();
  if (grid.twists.empty()) return;
  MeteredVector<Mask> is_outside(blocks.size() + 1), has_two_sides(blocks.size() + 1);
  grid.ForBlocks(executor, [&](uint32_t block) { is_outside[block] = grid.WithOpenFace(block); });
  bool has_any = false;
  for (const MeteredVector<BodyFace>& faces : grid.body_faces) {
    YieldPoint(5 + 10 * faces.size());
    for (const BodyFace& face : faces) {
      if (face.only_side > 0 || grid.room[face.cell].open[face.axis] > 0) continue;
      uint32_t lower = blocks.Neighbor(face.cell, face.axis, 0), upper = face.cell;
      double length = 1;
      if (!Grid::Has(is_outside, lower)) {
        lower = blocks.Neighbor(lower, face.axis, 0);
        length = 2;
      } else if (!Grid::Has(is_outside, upper)) {
        upper = blocks.Neighbor(upper, face.axis, 1);
        length = 2;
      }
      if (!Grid::Has(is_outside, lower) || !Grid::Has(is_outside, upper)) continue;
      Wall wall = {face.cell, face.axis, PlaceOf(blocks.CoordinatesOf(upper)) + kMiddle,
                   face.wall_normal.xyz()};
      wall.point[face.axis] -= (length + grid.room[upper].clearance - grid.room[lower].clearance) / 2;
      if (Square(wall.normal) == 0) wall.normal[face.axis] = 1;
      walls_.push_back(wall);
      const auto is_wet = [&](uint32_t cell, int side) {
        return Grid::Has(grid.is_wet, cell) || Grid::Has(grid.is_wet, blocks.Neighbor(cell, face.axis, side));
      };
      if (!is_wet(lower, 0) || !is_wet(upper, 1)) continue;
      has_two_sides[face.cell / SparseBlocks::kCells] |= SparseBlocks::BitOf(face.cell);
      has_any = true;
    }
  }
  if (!has_any) return walls_.clear();

  // That is as far as the faces' values are extrapolated.
  for (int layer = 0; layer < 4; ++layer) Grow(grid, has_two_sides, executor);
  std::erase_if(walls_, [&](const Wall& wall) { return !Grid::Has(has_two_sides, wall.cell); });
  is_near_.assign(blocks.size() + 1, 0);
  for (MeteredVector<Mask>& masks : grid.is_parting) masks.assign(blocks.size() + 1, 0);
  for (const Wall& wall : walls_) {
    is_near_[wall.cell / SparseBlocks::kCells] |= SparseBlocks::BitOf(wall.cell);
    grid.is_parting[wall.axis][wall.cell / SparseBlocks::kCells] |= SparseBlocks::BitOf(wall.cell);
  }
  Grow(grid, is_near_, executor);
}

void TwoSides::Part(const Particles& particles, const Space& space, Grid& grid, Executor& executor) {
  FindWalls(grid, executor);
  if (walls_.empty()) return;
  const MeteredVector<Sums> whole = grid.sums;
  ForBinsApart(particles, executor, [&](uint32_t bin) {
    const uint32_t block = grid.reaches[bin].block;
    if (is_near_[block] == 0) return;
    for (const Particle& particle : particles.In(particles.bins[bin])) {
      const Wall* const wall = WallNear(grid, block, particle.position.xyz());
      const float mass = space.densities[space.LiquidOf(particle.id)] / 8;
      for (int axis = 0; axis < 3 && wall != nullptr; ++axis) {
        for (const auto& [cell, weight, is_hidden] :
             CornersOf(grid, block, *wall, particle.position.xyz(), axis)) {
          if (!is_hidden) continue;
          grid.sums[cell].faces[axis].mass -= weight * mass;
          grid.sums[cell].faces[axis].momentum -= weight * mass * particle.velocity[axis];
        }
      }
    }
  });

  // What is left of a face that only the far side has reached is rounding.
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) {
      SparseBlocks::ForCells(block, grid.has_mass[axis][block], [&](uint32_t cell) {
        if (grid.sums[cell].faces[axis].mass > 1e-4f * whole[cell].faces[axis].mass) return;
        grid.sums[cell].faces[axis] = {};
        grid.has_mass[axis][block] &= ~SparseBlocks::BitOf(cell);
      });
    }
  });
}

void TwoSides::Correct(const Grid& grid, const Leapfrog& leap, uint32_t block,
                       std::span<const Particle> before, std::span<Particle> particles) const {
  if (walls_.empty() || is_near_[block] == 0) return;
  for (size_t i = 0; i < particles.size(); ++i) {
    const Vec3 place = before[i].position.xyz();
    const Wall* const wall = WallNear(grid, block, place);
    for (int axis = 0; axis < 3 && wall != nullptr; ++axis) {
      Quad own = {};
      float hidden = 0;
      for (const auto& [cell, weight, is_hidden] : CornersOf(grid, block, *wall, place, axis)) {
        hidden += is_hidden ? weight : 0;
        if (!is_hidden) own += weight * grid.faces[axis][cell];
      }
      if (hidden == 0 || own[kIsKnown] < 1e-4f) continue;
      own /= own[kIsKnown];
      const float velocity = before[i].velocity[axis] + own[kChange];
      particles[i].velocity[axis] = leap.is_thick ? own[kVelocity] : velocity;
      particles[i].position[axis] =
          before[i].position[axis] + static_cast<float>(leap.drift) * own[kVelocity] + own[kShift];
    }
  }
}

}  // namespace orrery::flip
