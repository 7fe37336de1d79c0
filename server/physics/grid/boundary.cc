#include "server/physics/grid/boundary.h"

#include "absl/strings/str_format.h"

namespace orrery::grid {
namespace {

// Visits the lines of cells along an axis, by their index and place at 0 on it. Those of later axes include
// the ghosts of earlier ones, so that edges are filled too.
template <typename Visit>
void ForLines(const Space& space, int axis, Executor& executor, const Visit& visit) {
  Extent extent;
  for (int other = 0; other < 3; ++other) {
    const bool spans = other != axis && space.Moves(other);
    extent.begin[other] = spans && other < axis ? -1 : 0;
    extent.end[other] = spans ? space.n[other] + 1 : 1;
  }
  const int outer = axis == 2 ? 1 : 2, inner = axis == 0 ? 1 : 0;
  executor.ForRanges(extent.size(outer), 1 + 2048 / extent.size(inner), [&](size_t begin, size_t end) {
    Index3 index = {};
    for (size_t line = begin; line < end; ++line) {
      index[outer] = extent.begin[outer] + static_cast<int>(line);
      for (index[inner] = extent.begin[inner]; index[inner] < extent.end[inner]; ++index[inner])
        visit(index, space.At(index));
    }
  });
}

// The values of one line, as seen from one of its walls.
struct Line {
  float& Inside(int layer) const { return edge[inward * layer]; }
  float& Ghost(int layer) const { return edge[-inward * (layer + 1)]; }

  float* edge;  // the outermost value that is no ghost
  ptrdiff_t inward;
};

// `count` is how many values the line has between its ghosts.
Line LineAt(float* start, ptrdiff_t stride, int count, int side) {
  return side == 0 ? Line{start, stride} : Line{start + stride * (count - 1), -stride};
}

// Layer by layer, so that a line that is shorter than the ghosts are deep comes round again.
void Wrap(float* start, ptrdiff_t stride, int count, int layers) {
  for (int layer = 0; layer < layers; ++layer) {
    start[stride * (count + layer)] = start[stride * layer];
    start[-stride * (layer + 1)] = start[stride * (count - 1 - layer)];
  }
}

}  // namespace

std::optional<std::string> Complaint(double value, const Vec3& place, double time) {
  if (std::abs(value) <= kMaxValue) return std::nullopt;
  return absl::StrFormat("is %g at [%g, %g, %g]%s, and must be a number within %g of 0",
                         std::isnan(value) ? NAN : value, place.x, place.y, place.z,
                         time > 0 ? absl::StrFormat(" and t = %g", time) : "", kMaxValue);
}

std::optional<std::string> Sample(const Formula& formula, double time, const Space& space,
                                  const Sampling& sampling, float* out, Executor& executor) {
  struct Error {
    void Add(const Error& later) { text = text ? text : later.text; }

    std::optional<std::string> text;
  };
  const Extent& extent = sampling.extent;
  const size_t across = extent.size(0), plane = across * extent.size(1);
  const auto index_of = [&](size_t i) {
    return Index3{static_cast<int>(i % across), static_cast<int>(i % plane / across),
                  static_cast<int>(i / plane)};
  };
  const auto sample = [&](size_t begin, size_t end) {
    std::vector<Vec3> points;
    for (size_t i = begin; i < end; ++i) {
      Index3 index = index_of(i);
      for (int axis = 0; axis < 3; ++axis) index[axis] += extent.begin[axis];
      Vec3& point = points.emplace_back(space.Place(index, sampling.sites));
      if (sampling.pinned >= 0) point[space.world_axis[sampling.pinned]] = sampling.pin;
    }
    std::vector<double> values(points.size());
    formula.evaluate(points, time, values);
    Error error;
    for (size_t i = 0; i < values.size(); ++i) {
      const bool is_good = std::abs(values[i]) <= kMaxValue;
      if (!is_good && !error.text)
        error.text = formula.path + ": " + Complaint(values[i], points[i], time).value_or("");
      const Index3 index = index_of(begin + i);
      out[index[0] * sampling.strides[0] + index[1] * sampling.strides[1] + index[2] * sampling.strides[2]] =
          is_good ? static_cast<float>(values[i]) : 0;
    }
    return error;
  };
  return executor.Reduce(formula.evaluate ? plane * extent.size(2) : 0, 1024, Error(), sample).text;
}

void FillGhostsAlong(int axis, const Space& space, Beyond beyond, int layers, float* field,
                     Executor& executor) {
  std::array<float, 2> factors = {1, 1};
  for (const int side : {0, 1}) {
    const WallKind kind = space.Wall(axis, side);
    if (beyond == Beyond::kClean && (kind == WallKind::kInflow || kind == WallKind::kOutflow))
      factors[side] = 0;
    if (beyond == Beyond::kPotential && kind == WallKind::kOutflow) factors[side] = -1;
  }
  ForLines(space, axis, executor, [&](const Index3& /*index*/, ptrdiff_t at) {
    if (space.IsPeriodic(axis)) return Wrap(field + at, space.stride[axis], space.n[axis], layers);
    for (const int side : {0, 1}) {
      const Line line = LineAt(field + at, space.stride[axis], space.n[axis], side);
      for (int layer = 0; layer < layers; ++layer) line.Ghost(layer) = factors[side] * line.Inside(layer);
    }
  });
}

void FillGhosts(const Space& space, Beyond beyond, int layers, float* field, Executor& executor) {
  for (int axis = 0; axis < 3; ++axis) {
    if (space.Moves(axis)) FillGhostsAlong(axis, space, beyond, layers, field, executor);
  }
}

float Boundary::Sheet::At(const Index3& index) const {
  ptrdiff_t at = 0;
  for (int axis = 0; axis < 3 && formula != nullptr; ++axis)
    at += sampling.strides[axis] * std::clamp(index[axis], 0, sampling.extent.end[axis] - 1);
  return values[at];
}

Boundary::Boundary(const GridDef& def, const Space& space, Executor& executor) : space_(space) {
  for (int entry = 0; entry < 18; ++entry) {
    const int axis = entry / 6, side = entry / 3 % 2, component = entry % 3;
    const WallDef& wall = def.walls[2 * space.world_axis[axis] + side];
    Sheet& sheet = sheets_[axis][side][component];
    sheet.values = {0};
    if (!space.Moves(axis) || !space.Moves(component)) continue;
    if (wall.kind == WallKind::kNoSlip) {
      sheet.values[0] = static_cast<float>(space.ToOwn(wall.velocity)[component]);
      sheet.largest = std::abs(sheet.values[0]);
    }
    if (wall.kind != WallKind::kInflow) continue;
    Extent extent = space.Cells();
    ++extent.end[component];
    extent.end[axis] = 1;
    const ptrdiff_t plane = ptrdiff_t{extent.end[0]} * extent.end[1];
    sheet.formula = &wall.inflow[space.world_axis[component]];
    sheet.sampling = {extent,
                      component,
                      {1, extent.end[0], plane},
                      axis,
                      space.origin[axis] + side * space.n[axis] * space.cell[axis]};
    sheet.values.resize(plane * extent.end[2]);
    Evaluate(sheet, 0, executor);
  }
}

void Boundary::Evaluate(Sheet& sheet, double time, Executor& executor) {
  const auto error = Sample(*sheet.formula, time, space_, sheet.sampling, sheet.values.data(), executor);
  if (!error_) error_ = error;
  sheet.largest = 0;
  for (const float value : sheet.values) sheet.largest = std::max<double>(sheet.largest, std::abs(value));
}

void Boundary::SetTime(double time, Executor& executor) {
  for (int entry = 0; entry < 18; ++entry) {
    Sheet& sheet = sheets_[entry / 6][entry / 3 % 2][entry % 3];
    if (sheet.formula != nullptr && sheet.formula->reads_time) Evaluate(sheet, time, executor);
  }
}

bool Boundary::DependsOnTime() const {
  for (int entry = 0; entry < 18; ++entry) {
    const Formula* const formula = sheets_[entry / 6][entry / 3 % 2][entry % 3].formula;
    if (formula != nullptr && formula->reads_time) return true;
  }
  return false;
}

double Boundary::Pace() const {
  double most = 0;
  for (const auto& sides : sheets_) {
    for (const auto& [x, y, z] : sides)
      most =
          std::max(most, x.largest / space_.cell.x + y.largest / space_.cell.y + z.largest / space_.cell.z);
  }
  return most;
}

void Boundary::ApplyAlong(int axis, int component, float* field, Executor& executor) const {
  const ptrdiff_t stride = space_.stride[axis];
  const int n = space_.n[axis];
  const bool is_normal = axis == component;
  if (space_.IsPeriodic(axis)) {
    return ForLines(space_, axis, executor, [&](const Index3& /*index*/, ptrdiff_t at) {
      Wrap(field + at, stride, n, kGhosts);
      field[at + stride * (n + kGhosts)] = field[at + stride * kGhosts];
    });
  }
  // A ghost is of_wall * the wall's value + of_mirror * its mirror image.
  std::array<float, 2> of_wall = {}, of_mirror = {};
  for (const int side : {0, 1}) {
    const WallKind kind = space_.Wall(axis, side);
    const bool is_open = kind == WallKind::kInflow || kind == WallKind::kOutflow;
    const bool sticks = kind == WallKind::kInflow || kind == WallKind::kNoSlip;
    of_mirror[side] = is_normal && is_open ? 0.0f : is_normal == sticks ? 1.0f : -1.0f;
    of_wall[side] = 1 - of_mirror[side];
  }
  ForLines(space_, axis, executor, [&](const Index3& index, ptrdiff_t at) {
    const std::array<Line, 2> lines = {LineAt(field + at, stride, n, 0),
                                       LineAt(field + at, stride, is_normal ? n + 1 : n, 1)};
    std::array<float, 2> walls = {};
    for (const int side : {0, 1}) {
      const bool is_free = is_normal && space_.Wall(axis, side) == WallKind::kOutflow;
      walls[side] = is_free ? lines[side].Inside(0) : sheets_[axis][side][component].At(index);
      if (is_normal) lines[side].Inside(0) = walls[side];
    }
    for (int layer = 0; layer < kGhosts; ++layer) {
      for (const int side : {0, 1}) {
        lines[side].Ghost(layer) =
            of_wall[side] * walls[side] + of_mirror[side] * lines[side].Inside(is_normal ? layer + 1 : layer);
      }
    }
  });
}

void Boundary::Apply(const Fields& velocity, Executor& executor) const {
  for (int component = 0; component < 3; ++component) {
    for (int axis = 0; axis < 3 && space_.Moves(component); ++axis) {
      if (space_.Moves(axis)) ApplyAlong(axis, component, velocity[component], executor);
    }
  }
}

void Boundary::ApplyToPressure(const Fields& velocity, float* pressure, Executor& executor) const {
  FillGhosts(space_, Beyond::kPotential, 1, pressure, executor);
  for (int wall = 0; wall < 6; ++wall) {
    const int axis = wall / 2, side = wall % 2, n = space_.n[axis];
    if (space_.Wall(axis, side) != WallKind::kOutflow) continue;
    ForLines(space_, axis, executor, [&](const Index3& /*index*/, ptrdiff_t at) {
      const float speed = LineAt(velocity[axis] + at, space_.stride[axis], n + 1, side).Inside(0);
      if ((speed > 0) == (side == 0))
        LineAt(pressure + at, space_.stride[axis], n, side).Ghost(0) -= speed * speed;
    });
  }
}

}  // namespace orrery::grid
