#include "server/physics/mpm/space.h"

namespace orrery::mpm {

Space::Space(const MpmDef& def)
    : box(def.box), spacing(def.Spacing()), friction(def.friction), gravity(def.gravity) {
  for (int axis = 0; axis < 3; ++axis) {
    const double length = box.max[axis] - box.min[axis];
    cells[axis] = std::max(std::round(length / def.cell_size), 2.0);
    cell[axis] = length / cells[axis];
  }
  shortest_side = std::min({cell.x, cell.y, cell.z});
  cell_share = spacing / cell.x * spacing / cell.y * spacing / cell.z;
}

Vec3 Space::Center(Key tile) const {
  Vec3 center;
  for (int axis = 0; axis < 3; ++axis)
    center[axis] = box.min[axis] +
                   cell[axis] * (double{kTileCenter} + (kBlockSide * BlockAlong(tile, axis) - kLowWallNode));
  return center;
}

std::pair<Key, Vec3> Space::Locate(const Vec3& point) const {
  Key tile = 0;
  Vec3 position;
  for (int axis = 0; axis < 3; ++axis) {
    const double node = (point[axis] - box.min[axis]) / cell[axis] + kLowWallNode;
    const int block = static_cast<int>((node - kTileCenter + kHomeReach) / kBlockSide);
    tile += block * KeyStep(axis);
    position[axis] = node - kBlockSide * block - kTileCenter;
  }
  return {tile, position};
}

Vec3 Space::ToWorld(Key tile, const Vec3& position) const {
  Vec3 world;
  for (int axis = 0; axis < 3; ++axis) {
    const double in_cells =
        position[axis] + kTileCenter + (kBlockSide * BlockAlong(tile, axis) - kLowWallNode);
    world[axis] = std::min(box.min[axis] + cell[axis] * in_cells, box.max[axis]);
  }
  return world;
}

}  // namespace orrery::mpm
