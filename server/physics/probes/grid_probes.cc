// The probes in the grid fluid.
#include "server/physics/probes/linear_fit.h"
#include "server/physics/probes/readings.h"
#include "server/physics/solver/air.h"

namespace orrery::probes {
namespace {

class GridReader {
 public:
  GridReader(const FluidDef& fluid, const Solver& solver)
      : box_(fluid.box),
        solver_(solver),
        air_(dynamic_cast<const Air&>(solver)),
        pressure_array_(FindArray(solver.Groups()[0], "pressure")),
        cells_(solver.Groups()[0].arrays[pressure_array_].shape) {
    for (int axis = 0; axis < 3; ++axis)
      cell_[axis] = (box_.max[axis] - box_.min[axis]) / static_cast<double>(cells_[axis]);
  }

  Vec3 Velocity(const Vec3& point) const { return air_.VelocityAt(point); }

  // A fit to the nearest cells' centres. Those inside a body show exactly 0, and are left out.
  double Pressure(const Vec3& point, Executor& executor) const {
    constexpr double kWidth = 1.25;  // In cells. It reaches two layers of them from a wall.
    constexpr int64_t kSide = 4;
    CellPick pick;
    Vec3 first;  // The offset of the first cell from the point, in cells.
    for (int axis = 0; axis < 3; ++axis) {
      const double place = cells_[axis] > 1 ? (point[axis] - box_.min[axis]) / cell_[axis] - 0.5 : 0;
      pick.count[axis] = std::min(kSide, cells_[axis]);
      pick.first[axis] =
          std::clamp<int64_t>(static_cast<int64_t>(place) - 1, 0, cells_[axis] - pick.count[axis]);
      first[axis] = static_cast<double>(pick.first[axis]) - place;
    }
    const auto [nx, ny, nz] = pick.count;
    std::array<float, kSide* kSide* kSide> values = {};
    solver_.ReadCells(pressure_array_, pick, std::as_writable_bytes(std::span(values).first(nx * ny * nz)),
                      executor);
    LinearFit fit;
    for (int64_t i = 0; i < nx * ny * nz; ++i) {
      const std::array<int64_t, 3> cell = {i / nz / ny, i / nz % ny, i % nz};
      const Vec3 offset = first + Vec3{static_cast<double>(cell[0]), static_cast<double>(cell[1]),
                                       static_cast<double>(cell[2])};
      if (values[i] != 0) fit.Add(offset / kWidth, {values[i], 0, 0});
    }
    return fit.Value().x;
  }

  // The midpoint rule, over the part of the rectangle that is inside the domain.
  double Flow(const ProbeDef& probe, Executor& executor) const {
    struct Sum {
      void Add(const Sum& part) { value += part.value; }
      double value = 0;
    };
    const Samples rows = SamplesAlong(probe, 0), columns = SamplesAlong(probe, 1);
    const Aabb inside = box_.Grown(1e-6 * std::min({cell_.x, cell_.y, cell_.z}));
    const Sum sum = executor.Reduce(rows.count * columns.count, 2048, Sum(), [&](size_t begin, size_t end) {
      Sum part;
      for (size_t i = begin; i < end; ++i) {
        const Vec3 point = probe.position + rows.At(i / columns.count) * probe.sides[0] +
                           columns.At(i % columns.count) * probe.sides[1];
        if (inside.Contains({point, point})) part.value += Dot(Velocity(point), probe.normal);
      }
      return part;
    });
    return sum.value * rows.step * columns.step;
  }

 private:
  struct Samples {
    double At(size_t i) const { return start + (static_cast<double>(i) + 0.5) * step; }

    double start, step;  // m
    size_t count;
  };

  // One sample for each cell that a side crosses, which gives the faces' own fluxes where the rectangle lies
  // on them. A side that is oblique to the grid gets four, since the domain may cut it anywhere.
  Samples SamplesAlong(const ProbeDef& probe, int side) const {
    constexpr double kMostSamples = 2048;
    const Vec3& along = probe.sides[side];
    const double middle = Dot((box_.min + box_.max) / 2 - probe.position, along),
                 reach = Dot((box_.max - box_.min) / 2, Abs(along));
    const double low = std::max(middle - reach, -probe.half[side]),
                 high = std::min(middle + reach, probe.half[side]);
    const Vec3 shares = Abs(along);
    const double cells = (high - low) * Dot(shares, {1 / cell_.x, 1 / cell_.y, 1 / cell_.z});
    const bool is_oblique = shares.x + shares.y + shares.z > 1 + 1e-9;
    const double count = std::clamp(std::ceil(is_oblique ? 4 * cells + 64 : cells - 1e-6), 1.0, kMostSamples);
    return {low, (high - low) / count, static_cast<size_t>(count)};
  }

  Aabb box_;
  const Solver& solver_;
  const Air& air_;
  size_t pressure_array_;
  const std::vector<int64_t>& cells_;
  Vec3 cell_;  // The sides of a cell, m.
};

}  // namespace

std::vector<Reading> ReadGrid(std::span<const ProbeDef> probes, const FluidDef& fluid, const Solver& solver,
                              Executor& executor) {
  const GridReader grid(fluid, solver);
  std::vector<Reading> readings;
  for (const ProbeDef& probe : probes) {
    Reading& reading = readings.emplace_back(Reading{.wetness = 1});
    if (probe.kind == ProbeDef::Kind::kVelocity) reading.value = grid.Velocity(probe.position);
    if (probe.kind == ProbeDef::Kind::kPressure) reading.value.x = grid.Pressure(probe.position, executor);
    if (probe.kind == ProbeDef::Kind::kFlow) reading.value.x = grid.Flow(probe, executor);
  }
  return readings;
}

}  // namespace orrery::probes
