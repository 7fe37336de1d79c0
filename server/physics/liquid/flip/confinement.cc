#include "server/physics/liquid/flip/confinement.h"

#include "server/physics/liquid/flip/faces.h"

namespace orrery::flip {
namespace {

// The difference along an axis of a field of the wet cells. It is one-sided at a surface or a wall.
template <typename Value, typename Field>
Value WetDifference(const Grid& grid, uint32_t cell, int axis, const Field& field) {
  std::array<uint32_t, 2> ends;
  double length = 0;
  for (int side = 0; side < 2; ++side) {
    const uint32_t other = grid.blocks.Neighbor(cell, axis, side);
    const bool is_joined =
        Grid::Has(grid.is_wet, other) && Grid::Has(grid.is_open[axis], side == 0 ? cell : other);
    ends[side] = is_joined ? other : cell;
    length += is_joined ? 1 : 0;
  }
  return (field(ends[1]) - field(ends[0])) / std::max(length, 1.0);
}

}  // namespace

void ConfineVorticity(const Space& space, double kick, Grid& grid, Executor& executor) {
  const auto map_wet_cells = [&](const auto& value_of) {
    MeteredVector<Float3> values(grid.blocks.field_size());
    grid.ForBlocks(executor, [&](uint32_t block) {
      SparseBlocks::ForCells(block, grid.is_wet[block],
                             [&](uint32_t cell) { values[cell] = ToFloat3(value_of(cell)); });
    });
    return values;
  };
  const MeteredVector<Float3> velocities = map_wet_cells([&](uint32_t cell) {
    Vec3 velocity;
    for (int axis = 0; axis < 3; ++axis)
      velocity[axis] = (grid.faces[axis][cell][kVelocity] +
                        grid.faces[axis][grid.blocks.Neighbor(cell, axis, 1)][kVelocity]) /
                       2;
    return velocity;
  });
  const MeteredVector<Float3> vorticities = map_wet_cells([&](uint32_t cell) {
    std::array<Vec3, 3> slopes;
    for (int axis = 0; axis < 3; ++axis)
      slopes[axis] = WetDifference<Vec3>(grid, cell, axis, [&](uint32_t at) { return velocities[at].xyz(); });
    return Vec3{slopes[1].z - slopes[2].y, slopes[2].x - slopes[0].z, slopes[0].y - slopes[1].x};
  });
  const MeteredVector<Float3> kicks = map_wet_cells([&](uint32_t cell) {
    Vec3 uphill;
    for (int axis = 0; axis < 3; ++axis)
      uphill[axis] =
          WetDifference<double>(grid, cell, axis, [&](uint32_t at) { return Norm(vorticities[at].xyz()); });
    // The direction fades where the vorticity is nearly uniform, so that a rigid rotation gets nothing.
    const Vec3 vorticity = vorticities[cell].xyz();
    const double strength = kTuning.confinement_gain * grid.MaterialAt(space, cell).confinement;
    return kick * strength * Norm(vorticity) / (Norm(uphill) + 0.1 * Norm(vorticity) + 1e-30) *
           Cross(uphill, vorticity);
  });
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) {
      SparseBlocks::ForCells(block, ProjectedFaces(grid, block, axis), [&](uint32_t cell) {
        const float change = (kicks[cell][axis] + kicks[grid.blocks.Neighbor(cell, axis, 0)][axis]) / 2;
        grid.faces[axis][cell] += Quad{change, change, 0, 0};
      });
    }
  });
}

}  // namespace orrery::flip
