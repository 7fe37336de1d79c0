// The grid fluid. Its fields lie along axes of its own, the longest first and the shortest second, with three
// layers of ghosts.
#include "server/physics/math/index3.h"
#include "server/world/snapshot/format1/converters.h"

namespace orrery::format1 {

namespace {

struct GridProgress {
  double time, last_step, time_since_jolt;
  int64_t substeps, advections;
};

struct GridLayout {
  explicit GridLayout(const grid::GridDef& def) : cells(def.cells) {
    Index3 order = {2, 1, 0};
    std::ranges::stable_sort(order, [&](int a, int b) { return cells[a] > cells[b]; });
    world_axis = {order[0], order[2], order[1]};
    if (cells[order[1]] == cells[order[2]]) std::swap(world_axis[1], world_axis[2]);
  }

  // `faces` is the axis of the world on whose faces the values lie, or -1 for the centres of the cells.
  void ConvertField(const Conversion& c, const char* block, const std::string& name, const Units& units,
                    int faces) const {
    const auto memory = c.ReadList<float>(block);
    if (memory.empty()) return;

    // A row is padded to a length that follows from the block's.
    const bool is_flat = cells[world_axis[1]] == 1;
    const size_t rows = is_flat ? 1 : cells[world_axis[1]] + 7, planes = cells[world_axis[2]] + 7;
    const size_t row = (std::max<size_t>(memory.size(), 32) - 32) / (rows * planes);
    c.Require(memory.size() == 32 + row * rows * planes && row >= size_t{7} + cells[world_axis[0]], block);
    std::array<size_t, 3> strides, sizes;
    strides[world_axis[0]] = 1;
    strides[world_axis[1]] = is_flat ? 0 : row;
    strides[world_axis[2]] = row * rows;
    const size_t first = 16 + 3 * (strides[world_axis[1]] + strides[world_axis[2]]);
    for (int axis = 0; axis < 3; ++axis) sizes[axis] = cells[axis] + (axis == faces ? 1 : 0);
    c.WriteRows(name, units, sizes[0] * sizes[1] * sizes[2], [&](size_t i) {
      return memory[first + i / sizes[2] / sizes[1] * strides[0] + i / sizes[2] % sizes[1] * strides[1] +
                    i % sizes[2] * strides[2]];
    });
  }

  Index3 cells;       // Along the world's axes.
  Index3 world_axis;  // Of each of its own.
};

}  // namespace

void ConvertGridFluid(const Conversion& c, const grid::GridDef& def) {
  c.out.EnterGroup(def.name);
  const auto progress = c.Read<GridProgress>("progress");
  c.Write("substeps", "", progress.substeps);
  c.Write("advections", "", progress.advections);
  c.Write("last_step", "s", progress.last_step);
  c.Write("time_since_jolt", "s", progress.time_since_jolt);

  const GridLayout layout(def);
  Vec3 cell;
  double finest = HUGE_VAL;
  for (int axis = 0; axis < 3; ++axis) {
    cell[axis] = (def.box.max[axis] - def.box.min[axis]) / def.cells[axis];
    if (def.cells[axis] > 1) finest = std::min(finest, cell[axis]);
  }
  for (const int axis : layout.world_axis)
    layout.ConvertField(c, "velocity", std::string("face_velocity_") + "xyz"[axis], "m/s", axis);
  layout.ConvertField(c, "pressure", "pressure", {"Pa", def.density}, -1);
  const auto [speed, cell_rate, divergence] = c.Read<std::array<double, 3>>("survey");
  c.Write("max_speed", "m/s", speed);
  c.Write("max_cell_rate", "1/s", cell_rate);
  c.Write("max_divergence", Units("1/s", 1 / finest), divergence);
  c.Write("cycles", "", c.Read<int64_t>("cycles"));
  c.Skip({"boundary_time"});

  const auto inertias = c.ReadList<std::array<Vec3, 4>>("inertias");
  const auto impulses = c.ReadList<std::array<Vec3, 2>>("impulses");
  c.WriteEach("body_impulse", "N s", impulses, [](const auto& impulse) { return impulse[0]; });
  c.WriteEach("body_angular_impulse", "N m s", impulses, [](const auto& impulse) { return impulse[1]; });
  c.WriteEach("body_seen_velocity", "m/s", inertias, [](const auto& inertia) { return inertia[0]; });
  c.WriteEach("body_seen_angular_velocity", "rad/s", inertias,
              [](const auto& inertia) { return inertia[1]; });
  c.WriteEach("body_acceleration", "m/s^2", inertias, [](const auto& inertia) { return inertia[2]; });
  c.WriteEach("body_angular_acceleration", "rad/s^2", inertias,
              [](const auto& inertia) { return inertia[3]; });
  c.Skip({"counts", "printed"});
  layout.ConvertField(c, "smoke", "smoke", "", -1);
  layout.ConvertField(c, "temperature", "temperature", "K", -1);

  for (const grid::TracersDef& tracers : def.tracers) {
    c.out.EnterGroup(tracers.name);
    c.WriteEach("position", Units("m", cell, def.box.min), c.ReadList<Vec3>("tracers"), [&](const Vec3& own) {
      Vec3 place;
      for (int axis = 0; axis < 3; ++axis) place[layout.world_axis[axis]] = own[axis];
      return place;
    });
  }
}

}  // namespace orrery::format1
