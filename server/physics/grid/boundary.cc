#include "server/physics/grid/boundary.h"

#include "absl/strings/str_format.h"
#include "server/physics/grid/tuning.h"

namespace orrery::grid {
namespace {

// Lines of cells along an axis, side by side: a row of them across x, or for x itself across y.
struct Lines {
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    if (pitch == 1) {
      for (int line = 0; line < count; ++line) visit(line, line);
    } else {
      for (int line = 0; line < count; ++line) visit(line, line * pitch);
    }
  }

  Index3 first;  // the cell at 0 along the axis
  ptrdiff_t at;
  int across, count;
  ptrdiff_t pitch;
};

// Those of later axes include the first ghosts of earlier ones, so that edges are filled too.
void ForLines(const Space& space, int axis, Executor& executor, absl::FunctionRef<void(const Lines&)> visit) {
  Extent extent;
  for (int other = 0; other < 3; ++other) {
    const bool spans = other != axis && space.Moves(other);
    extent.begin[other] = spans && other < axis ? -1 : 0;
    extent.end[other] = spans ? space.n[other] + 1 : 1;
  }
  const int across = axis != 0 ? 0 : space.is_flat() ? 2 : 1, outer = 3 - axis - across;
  executor.ForRanges(extent.size(outer), 1 + 1024 / extent.size(across), [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; ++row) {
      Index3 first = extent.begin;
      first[outer] += static_cast<int>(row);
      visit({first, space.At(first), across, extent.size(across), space.stride[across]});
    }
  });
}

// The layers of lines, as seen from one of their walls.
struct Layers {
  float* Inside(int layer) const { return edge + inward * layer; }
  float* Ghost(int layer) const { return edge - inward * (layer + 1); }

  float* edge;  // the outermost that is no ghost
  ptrdiff_t inward;
};

// `count` is how many values each line has between its ghosts.
Layers LayersAt(float* start, ptrdiff_t stride, int count, int side) {
  return side == 0 ? Layers{start, stride} : Layers{start + stride * (count - 1), -stride};
}

void Copy(const Lines& lines, float factor, const float* from, float* to) {
  lines.ForEach([&](int /*line*/, ptrdiff_t at) { to[at] = factor * from[at]; });
}

// Layer by layer, so that a line that is shorter than the ghosts are deep comes round again.
void Wrap(const Lines& lines, float* field, ptrdiff_t stride, int count, int layers) {
  const Layers low = LayersAt(field + lines.at, stride, count, 0),
               high = LayersAt(field + lines.at, stride, count, 1);
  for (int layer = 0; layer < layers; ++layer) {
    Copy(lines, 1, low.Inside(layer), high.Ghost(layer));
    Copy(lines, 1, high.Inside(layer), low.Ghost(layer));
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
  ForLines(space, axis, executor, [&](const Lines& lines) {
    if (space.IsPeriodic(axis)) return Wrap(lines, field, space.stride[axis], space.n[axis], layers);
    for (const int side : {0, 1}) {
      const Layers wall = LayersAt(field + lines.at, space.stride[axis], space.n[axis], side);
      for (int layer = 0; layer < layers; ++layer)
        Copy(lines, factors[side], wall.Inside(layer), wall.Ghost(layer));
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
  for (int axis = 0; axis < 3; ++axis)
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
  Balance();
}

void Boundary::Balance() {
  double net = 0, gross = 0;
  std::string path;
  for (int wall = 0; wall < 6; ++wall) {
    const int axis = wall / 2;
    if (space_.Wall(axis, wall % 2) == WallKind::kOutflow) return;
    const Sheet& sheet = sheets_[axis][wall % 2][axis];
    for (const float value : sheet.values) {
      net += (wall % 2 == 0 ? value : -value) / space_.cell[axis];
      gross += std::abs(value) / space_.cell[axis];
    }
    if (path.empty() && gross > 0) path = sheet.formula->path;
  }
  if (std::abs(net) > kTuning.max_inflow_imbalance * gross && !error_)
    error_ = path + ": the inflow has no way out. Make another wall an outflow";
  for (int wall = 0; wall < 6 && gross > 0; ++wall) {
    for (float& value : sheets_[wall / 2][wall % 2][wall / 2].values)
      value -= static_cast<float>((wall % 2 == 0 ? net : -net) / gross * std::abs(value));
  }
}

void Boundary::Evaluate(Sheet& sheet, double time, Executor& executor) {
  const auto error = Sample(*sheet.formula, time, space_, sheet.sampling, sheet.values.data(), executor);
  if (!error_) error_ = error;
  sheet.largest = 0;
  for (const float value : sheet.values) sheet.largest = std::max<double>(sheet.largest, std::abs(value));
}

void Boundary::SetTime(double time, Executor& executor) {
  time_ = time;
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
    return ForLines(space_, axis, executor, [&](const Lines& lines) {
      Wrap(lines, field, stride, n, kGhosts);
      Copy(lines, 1, field + lines.at + stride * kGhosts, field + lines.at + stride * (n + kGhosts));
    });
  }
  // A ghost is this share of its mirror image, and for the rest the wall's value.
  std::array<float, 2> of_mirror = {};
  for (const int side : {0, 1}) {
    const WallKind kind = space_.Wall(axis, side);
    const bool is_open = kind == WallKind::kInflow || kind == WallKind::kOutflow;
    const bool sticks = kind == WallKind::kInflow || kind == WallKind::kNoSlip;
    of_mirror[side] = is_normal && is_open ? 0.0f : is_normal == sticks ? 1.0f : -1.0f;
  }
  ForLines(space_, axis, executor, [&](const Lines& lines) {
    const std::array<Layers, 2> walls = {LayersAt(field + lines.at, stride, n, 0),
                                         LayersAt(field + lines.at, stride, is_normal ? n + 1 : n, 1)};
    const auto with_values = [&](int side, const auto& use) {
      const Sheet& sheet = sheets_[axis][side][component];
      if (sheet.formula == nullptr)
        return lines.ForEach([&, value = sheet.values[0]](int /*line*/, ptrdiff_t at) { use(at, value); });
      lines.ForEach([&](int line, ptrdiff_t at) {
        Index3 index = lines.first;
        index[lines.across] += line;
        use(at, sheet.At(index));
      });
    };
    for (int side = 0; side < 2 && is_normal; ++side) {
      if (space_.Wall(axis, side) != WallKind::kOutflow)
        with_values(side, [to = walls[side].edge](ptrdiff_t at, float value) { to[at] = value; });
    }
    for (int entry = 0; entry < 2 * kGhosts; ++entry) {
      const int layer = entry / 2, side = entry % 2;
      float* const ghost = walls[side].Ghost(layer);
      if (is_normal) {
        Copy(lines, of_mirror[side] < 0 ? -1 : 1, walls[side].Inside(of_mirror[side] == 0 ? 0 : layer + 1),
             ghost);
      } else {
        with_values(side,
                    [ghost, inside = walls[side].Inside(layer), a = 1 - of_mirror[side], b = of_mirror[side]](
                        ptrdiff_t at, float value) { ghost[at] = a * value + b * inside[at]; });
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
  if (cover_) cover_(velocity);
}

void Boundary::ApplyToPressure(const Fields& velocity, float* pressure, Executor& executor) const {
  FillGhosts(space_, Beyond::kPotential, 1, pressure, executor);
  for (int wall = 0; wall < 6; ++wall) {
    const int axis = wall / 2, side = wall % 2, n = space_.n[axis];
    if (space_.Wall(axis, side) != WallKind::kOutflow) continue;
    ForLines(space_, axis, executor, [&](const Lines& lines) {
      const float* const speed = LayersAt(velocity[axis] + lines.at, space_.stride[axis], n + 1, side).edge;
      float* const ghost = LayersAt(pressure + lines.at, space_.stride[axis], n, side).Ghost(0);
      lines.ForEach([&](int /*line*/, ptrdiff_t at) {
        ghost[at] -= (speed[at] > 0) == (side == 0) ? speed[at] * speed[at] : 0;
      });
    });
  }
}

}  // namespace orrery::grid
