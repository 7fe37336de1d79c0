// The grid's cells, and how fields lie in memory.
//
// The solver has axes of its own: x is the longest, along which rows and vectors run, and y the shortest,
// which in two dimensions is the flat one. So a flow has the same bits in whichever plane it lies.
#pragma once

#include <array>
#include <cstddef>

#include "server/physics/base/buffer.h"
#include "server/physics/grid/grid_def.h"
#include "server/physics/math/float4.h"
#include "server/physics/math/index3.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/parallel/flush_denormals.h"

namespace orrery::grid {

// Layers beyond each wall.
inline constexpr int kGhosts = 3;

// Where a field's values sit: 0, 1 or 2 for the cells' low faces along that axis, or this.
inline constexpr int kCenters = -1;

struct Extent {
  Index3 begin = {}, end = {};

  int size(int axis) const { return end[axis] - begin[axis]; }
};

// A row of an extent. `at` is the place in memory of its first value.
struct Row {
  int j, k;
  ptrdiff_t at;
  int count;
};

// A field for each axis.
using Fields = std::array<float*, 3>;

struct Space {
  explicit Space(const GridDef& def);

  bool is_flat() const { return n[1] == 1; }
  bool Moves(int axis) const { return n[axis] > 1; }
  bool IsPeriodic(int axis) const { return Wall(axis, 0) == WallKind::kPeriodic; }
  WallKind Wall(int axis, int side) const { return walls[axis][side]; }

  Extent Cells() const { return {{}, n}; }

  // The faces whose velocity no wall dictates.
  Extent Faces(int axis) const;

  ptrdiff_t At(const Index3& index) const { return index[0] + index[1] * stride[1] + index[2] * stride[2]; }
  Index3 IndexOf(ptrdiff_t at) const;  // not of a ghost on the low side

  Vec3 ToOwn(const Vec3& world) const {
    return {world[world_axis[0]], world[world_axis[1]], world[world_axis[2]]};
  }
  Vec3 ToWorld(const Vec3& own) const;

  // Cells a second that a velocity of the world crosses, along all axes together.
  double PaceOf(const Vec3& velocity) const;

  // In the world.
  Vec3 Place(const Index3& index, int sites) const;

  // A velocity at a place that counts in cells, both along its own axes. The ghosts must be filled.
  Vec3 Interpolate(const Vec3& place, const Fields& velocity) const;

  // The sites of `within` that may lie in a box of the world.
  Extent Covering(const Aabb& box, int sites, const Extent& within) const;

  // Visits rows in tiles that stay in the cache, and folds what they return into `total` with Add.
  template <typename T, typename Visit>
  T ReduceRows(const Extent& extent, Executor& executor, const Visit& visit) const {
    constexpr int kTileRows = 16, kTileCells = 1 << 15;
    const int rows = std::min(extent.size(1), kTileRows);
    if (rows <= 0 || extent.size(0) <= 0 || extent.size(2) <= 0) return T();
    const int planes = std::max((is_flat() ? kTileCells / 4 : kTileCells) / extent.size(0) / rows, 1);
    const size_t along_z = (extent.size(2) + planes - 1) / planes,
                 along_y = (extent.size(1) + rows - 1) / rows;
    return executor.Reduce(along_y * along_z, 1, T(), [&](size_t tile, size_t /*end*/) {
      const FlushDenormals flush;
      const int j0 = extent.begin[1] + static_cast<int>(tile / along_z) * rows;
      const int k0 = extent.begin[2] + static_cast<int>(tile % along_z) * planes;
      T part = T();
      for (int k = k0; k < std::min(k0 + planes, extent.end[2]); ++k) {
        for (int j = j0; j < std::min(j0 + rows, extent.end[1]); ++j)
          visit(Row{j, k, At({extent.begin[0], j, k}), extent.size(0)}, part);
      }
      return part;
    });
  }

  void ForRows(const Extent& extent, Executor& executor, absl::FunctionRef<void(const Row&)> visit) const;

  Index3 world_axis = {0, 1, 2};  // of each of its own
  Index3 n = {};
  Vec3 origin, cell;
  double finest = 0;  // the shortest side of a cell along which the fluid moves
  double cell_volume = 0;
  std::array<std::array<WallKind, 2>, 3> walls = {};  // free_slip along a flat axis
  std::array<ptrdiff_t, 3> stride = {};               // 0 along a flat axis
  size_t first = 0, size = 0;                         // of a field, in values: up to cell 0, and in all
};

// Values that start as zeros. It converts to a pointer to cell 0.
class Field {
 public:
  Field() = default;

  // Fields with different `skew`s do not fall on the same sets of the cache.
  Field(const Space& space, int skew, Executor& executor);

  operator float*() const { return origin_; }         // NOLINT(google-explicit-constructor)
  std::span<float> Values(const Space& space) const;  // with its ghosts and padding

 private:
  Buffer<float> buffer_;
  float* origin_ = nullptr;
};

// What any stage of a substep may write on. It always holds finite numbers.
struct Scratch {
  Fields a, b;
};

}  // namespace orrery::grid
