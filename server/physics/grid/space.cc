#include "server/physics/grid/space.h"

#include <algorithm>

namespace orrery::grid {

Space::Space(const GridDef& def) {
  Index3 order = {2, 1, 0};
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return def.cells[a] > def.cells[b]; });
  world_axis = {order[0], order[2], order[1]};
  // Frames have z fastest, so a cube is read out along its rows.
  if (def.cells[order[1]] == def.cells[order[2]]) std::swap(world_axis[1], world_axis[2]);
  origin = ToOwn(def.box.min);
  finest = HUGE_VAL;
  for (int axis = 0; axis < 3; ++axis) {
    n[axis] = def.cells[world_axis[axis]];
    cell[axis] = ToOwn(def.box.max - def.box.min)[axis] / n[axis];
    for (const int side : {0, 1})
      walls[axis][side] = Moves(axis) ? def.walls[2 * world_axis[axis] + side].kind : WallKind::kFreeSlip;
    if (Moves(axis)) finest = std::min(finest, cell[axis]);
  }
  cell_volume = cell.x * cell.y * cell.z;

  // A row's last vector must stop short of the next row's ghosts.
  const size_t written = Padded(Faces(0).end[0]) + 2;
  const size_t row = Padded(std::max<size_t>(n[0] + 1 + kGhosts, written) + kGhosts);
  const size_t rows = is_flat() ? 1 : n[1] + 1 + 2 * kGhosts, planes = n[2] + 1 + 2 * kGhosts;
  stride = {1, is_flat() ? 0 : static_cast<ptrdiff_t>(row), static_cast<ptrdiff_t>(row * rows)};
  first = 2 * kMaxLanes + kGhosts * (stride[1] + stride[2]);
  size = 4 * kMaxLanes + row * rows * planes;
}

Extent Space::Faces(int axis) const {
  Extent faces = Cells();
  if (Wall(axis, 0) != WallKind::kOutflow && !IsPeriodic(axis)) faces.begin[axis] = 1;
  if (Wall(axis, 1) == WallKind::kOutflow) ++faces.end[axis];
  return faces;
}

Index3 Space::IndexOf(ptrdiff_t at) const {
  const ptrdiff_t in_plane = at % stride[2], j = is_flat() ? 0 : in_plane / stride[1];
  return {static_cast<int>(in_plane - j * stride[1]), static_cast<int>(j), static_cast<int>(at / stride[2])};
}

Vec3 Space::ToWorld(const Vec3& own) const {
  Vec3 world;
  for (int axis = 0; axis < 3; ++axis) world[world_axis[axis]] = own[axis];
  return world;
}

double Space::PaceOf(const Vec3& velocity) const {
  const Vec3 speed = Abs(ToOwn(velocity));
  return speed.x / cell.x + (is_flat() ? 0 : speed.y / cell.y) + speed.z / cell.z;
}

Vec3 Space::Place(const Index3& index, int sites) const {
  Vec3 own;
  for (int axis = 0; axis < 3; ++axis)
    own[axis] = origin[axis] + cell[axis] * (index[axis] + (axis == sites ? 0 : 0.5));
  return ToWorld(own);
}

Extent Space::Covering(const Aabb& box, int sites, const Extent& within) const {
  Extent extent;
  for (int axis = 0; axis < 3; ++axis) {
    const auto index = [&](const Vec3& corner, double slack) {
      const double place = (ToOwn(corner)[axis] - origin[axis]) / cell[axis] - (axis == sites ? 0 : 0.5);
      return static_cast<int>(
          std::clamp<double>(std::ceil(place + slack), within.begin[axis], within.end[axis]));
    };
    extent.begin[axis] = index(box.min, -0.01);
    extent.end[axis] = index(box.max, 0.01);
  }
  return extent;
}

void Space::ForRows(const Extent& extent, Executor& executor,
                    absl::FunctionRef<void(const Row&)> visit) const {
  struct Nothing {
    void Add(const Nothing& /*part*/) {}
  };
  ReduceRows<Nothing>(extent, executor, [&](const Row& row, Nothing& /*part*/) { visit(row); });
}

Vec3 Space::Interpolate(const Vec3& place, const Fields& velocity) const {
  Vec3 found;
  for (int component = 0; component < 3; ++component) {
    if (!Moves(component)) continue;
    Index3 low = {};
    Vec3 share;
    for (int axis = 0; axis < 3; ++axis) {
      const double shifted = place[axis] + (axis == component ? 1 : 0.5);  // so that it is positive
      low[axis] = static_cast<int>(shifted) - 1;
      share[axis] = shifted - (low[axis] + 1);
    }
    const float* const corner = velocity[component] + At(low);
    const auto along_x = [&](ptrdiff_t at) { return corner[at] + share.x * (corner[at + 1] - corner[at]); };
    const auto along_y = [&](ptrdiff_t at) {
      return along_x(at) + share.y * (along_x(at + stride[1]) - along_x(at));
    };
    found[component] = along_y(0) + share.z * (along_y(stride[2]) - along_y(0));
  }
  return found;
}

Field::Field(const Space& space, int skew, Executor& executor) {
  const size_t skipped = size_t{80} * skew;
  buffer_ = Buffer<float>::Dense(skipped + space.size);
  executor.ForRanges(space.size, 1 << 16, [&](size_t begin, size_t end) {
    std::fill_n(&buffer_[skipped + begin], end - begin, 0.0f);
  });
  origin_ = &buffer_[skipped + space.first];
}

std::span<float> Field::Values(const Space& space) const {
  if (origin_ == nullptr) return {};
  return {origin_ - space.first, space.size};
}

}  // namespace orrery::grid
