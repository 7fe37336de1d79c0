#include "server/physics/liquid/flip/tension.h"

#include <algorithm>

#include "server/physics/liquid/flip/curvature.h"
#include "server/physics/liquid/flip/faces.h"
#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

// The connected parts of the liquid, with the tension's impulse on each.
class Drops {
 public:
  Drops(const Grid& grid, Executor& executor)
      : grid_(grid), memory_(sizeof(uint32_t) * grid.pressure.size()), sets_(grid.pressure.size() + 1) {
    // The member 0 stands for the solids.
    grid.ForBlocks(executor, [&](uint32_t block) {
      SparseBlocks::ForCells(block, grid.is_wet[block], [&](uint32_t cell) {
        for (int way = 0; way < 6; ++way) {
          const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2);
          if (grid.room[way % 2 == 0 ? cell : other].open[way / 2] < 1) {
            sets_.UniteConcurrently(grid.centers[cell].row + 1, 0);
          } else if (way % 2 == 0 && grid.centers[other].is_wet()) {
            sets_.UniteConcurrently(grid.centers[cell].row + 1, grid.centers[other].row + 1);
          }
        }
      });
    });
  }

  // The drop of a projected face, or 0 if that touches a solid.
  uint32_t Of(uint32_t cell, int axis) const {
    const Grid::Center& upper = grid_.centers[cell];
    return sets_.Root(1 + (upper.is_wet() ? upper : grid_.centers[grid_.blocks.Neighbor(cell, axis, 0)]).row);
  }

 private:
  const Grid& grid_;
  const MemoryClaim memory_;
  const UnionFind sets_;
};

// The tension of a drop that touches nothing has no net force. The error of the curvature would give it one.
void CancelNetForces(const MeteredVector<std::array<float, 3>>& kicks, Grid& grid, Executor& executor) {
  const Drops drops(grid, executor);
  struct Total {
    float impulse = 0, mass = 0;
  };
  MeteredVector<Total> totals;
  for (int axis = 0; axis < 3; ++axis) {
    totals.assign(grid.pressure.size() + 1, {});
    for (uint32_t block = 0; block < grid.blocks.size(); ++block) {
      YieldPoint(500);
      SparseBlocks::ForCells(block, ProjectedFaces(grid, block, axis), [&](uint32_t cell) {
        const uint32_t drop = drops.Of(cell, axis);
        if (drop == 0) return;
        const float mass =
            1 / ConductanceBetween(grid.centers[grid.blocks.Neighbor(cell, axis, 0)], grid.centers[cell]);
        totals[drop] = {totals[drop].impulse + mass * kicks[cell][axis], totals[drop].mass + mass};
      });
    }
    grid.ForBlocks(executor, [&](uint32_t block) {
      SparseBlocks::ForCells(block, ProjectedFaces(grid, block, axis), [&](uint32_t cell) {
        const uint32_t drop = drops.Of(cell, axis);
        const float kick = kicks[cell][axis] - (drop == 0 ? 0 : totals[drop].impulse / totals[drop].mass);
        grid.faces[axis][cell] += Quad{kick, kick, 0, 0};
      });
    });
  }
}

}  // namespace

void AddSurfaceTension(const Space& space, std::span<const Collider> bodies, double kick, Grid& grid,
                       std::span<Impulse> impulses, Executor& executor) {
  std::vector<MeteredVector<LinePull>> pulls(grid.blocks.size());
  const Curvatures curvatures = FindCurvatures(space, grid, pulls, executor);
  const bool varies = std::ranges::any_of(
      space.materials, [&](const Material& own) { return own.tension < space.most.tension; });
  const MeteredVector<float> inner =
      varies ? FindInnerCurvatures(space, grid, executor) : MeteredVector<float>();

  // The rise of the pressure across a face, from its lower cell to its upper one, that the tension holds.
  const auto rise_across = [&](uint32_t below, uint32_t cell) {
    const Grid::Center &lower = grid.centers[below], &upper = grid.centers[cell];
    if (lower.is_wet() && upper.is_wet()) {
      if (!varies) return 0.0f;
      return (grid.materials[cell].tension - grid.materials[below].tension) *
             (CurvatureNear(grid, inner, below) + CurvatureNear(grid, inner, cell)) / 2;
    }
    const uint32_t wet = upper.is_wet() ? cell : below, dry = upper.is_wet() ? below : cell;
    const float jump = grid.MaterialAt(space, wet).tension *
                       (CurvatureBetween(grid, curvatures.at_centers, wet, dry) + curvatures.details[wet]);
    return upper.is_wet() ? jump : -jump;
  };
  MeteredVector<std::array<float, 3>> kicks(grid.blocks.field_size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) {
      SparseBlocks::ForCells(block, ProjectedFaces(grid, block, axis), [&](uint32_t cell) {
        const uint32_t below = grid.blocks.Neighbor(cell, axis, 0);
        kicks[cell][axis] = static_cast<float>(kick) * rise_across(below, cell) *
                            grid.MobilityAt(cell, axis) *
                            ConductanceBetween(grid.centers[below], grid.centers[cell]);
      });
    }
  });
  CancelNetForces(kicks, grid, executor);

  for (const MeteredVector<LinePull>& own : pulls) {
    YieldPoint(5 + 20 * own.size());
    for (const auto& [body, place, force] : own) {
      if (body < bodies.size())
        impulses[body] += Impulse::At(space.ToWorld(place) - bodies[body].motion.pose.position,
                                      kick * space.unit_energy / space.cell * force);
    }
  }
}

}  // namespace orrery::flip
