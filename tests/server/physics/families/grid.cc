// Families of the grid fluid. The coarsest grids are those on which a second-order method can meet the
// tolerance.
#include "tests/server/physics/families/common.h"

namespace orrery::test {
namespace {

std::string AxisName(int axis) { return std::string(1, "xyz"[axis]); }

std::string PeriodicWalls(int axis) {
  return Yaml(AxisName(axis), "_min: {periodic: {}}, ", AxisName(axis), "_max: {periodic: {}}");
}

// Three formulas for the scene's own axes, as a list for the world's.
std::string Formulas(const GridFrame& frame, const std::array<std::string, 3>& own) {
  return Yaml("['", own[frame.Axis(0)], "', '", own[frame.Axis(1)], "', '", own[frame.Axis(2)], "']");
}

// The centre of a cell, in the scene's own axes. Rows run fastest along the world's z.
Vec3 CellCenter(const GridFrame& frame, const Vec3& size, const Vec3& cells, size_t row) {
  const Vec3 counts = frame.Swap(cells), sides = frame.Swap(size);
  Vec3 center;
  for (int axis = 2; axis >= 0; --axis) {
    const auto count = static_cast<size_t>(counts[axis]);
    center[axis] = (static_cast<double>(row % count) + 0.5) * sides[axis] / counts[axis];
    row /= count;
  }
  return frame.Swap(center);
}

ORRERY_FAMILY(GridFamily, ADriftingVortexKeepsItsShape,
              "A Taylor-Green vortex moves with the stream, and decays as exp(-2 nu k^2 t).") {
  const double side = c.LogUniform("side", 0.05, 20), k = 2 * kPi / side,
               speed = c.LogUniform("speed", 0.05, 10);
  const double viscosity = speed / k / c.LogUniform("Reynolds number", 1, 1e4), duration = 1 / (k * speed);
  const Vec3 drift = c.Uniform("drift / speed", 0, 2) * speed * (c.Heading("heading") * Vec3{1, 0, 0});
  const Vec3 size = {side, side, side / 10},
             cells = {1.0 * c.Integer("long", 32, 128), 1.0 * c.Integer("wide", 32, 128), 1};
  const GridFrame frame(c, 3, side);
  const std::string x = Yaml("(", k, " * ", AxisName(frame.Axis(0)), ")"),
                    y = Yaml("(", k, " * ", AxisName(frame.Axis(1)), ")");
  c.Start(duration / c.Integer("steps", 1, 30), "domain: ", frame.Box({}, size),
          ", grid_fluid: {cells: ", frame.Swap(cells), ", viscosity: ", viscosity, ", walls: {",
          PeriodicWalls(frame.Axis(0)), ", ", PeriodicWalls(frame.Axis(1)), "}, initial_velocity: ",
          Formulas(frame, {Yaml(drift.x, " + ", speed, " * sin", x, " * cos", y),
                           Yaml(drift.y, " - ", speed, " * cos", x, " * sin", y), "0"}),
          "}");
  const std::vector<Vec3> velocities = c.RunUntil(duration).Rows("velocity");
  const double amplitude = speed * std::exp(-2 * viscosity * k * k * duration);
  for (size_t i = 0; i < velocities.size(); ++i) {
    const Vec3 phase = k * (CellCenter(frame, size, cells, i) + frame.Swap(frame.corner) - duration * drift);
    const Vec3 swirl = {std::sin(phase.x) * std::cos(phase.y), -std::cos(phase.x) * std::sin(phase.y), 0};
    c.ExpectBelow("error of the velocity",
                  Norm(frame.Swap(velocities[i]) - drift - amplitude * swirl) / speed, 0.01);
  }
}

ORRERY_FAMILY(GridFamily, ADrivenDuctCarriesItsFlux,
              "The mean speed in a rectangular duct is that of the Fourier series for Poiseuille flow.") {
  const double side = c.LogUniform("side", 0.005, 2), aspect = c.Uniform("aspect", 1, 2);
  const double viscosity = c.LogUniform("viscosity", 1e-6, 0.1), duration = 1.5 * side * side / viscosity;
  double series = 0;
  for (int n = 1; n < 40; n += 2) series += std::tanh(n * kPi * aspect / 2) / std::pow(n, 5);
  const double mobility = side * side / (12 * viscosity) * (1 - 192 / (std::pow(kPi, 5) * aspect) * series);
  const double acceleration =
      20 * c.LogUniform("Reynolds number", 0.1, 30) * viscosity * viscosity / (side * side * side);
  const Vec3 cells = {3, 1.0 * c.Integer("wide", 31, 48), 1.0 * c.Integer("high", 31, 48)};
  const GridFrame frame(c, 3, 2);
  Simulation& run =
      c.Start(duration / c.Integer("steps", 1, 30), "domain: ", frame.Box({}, side * Vec3{1, aspect, 1}),
              ", grid_fluid: {cells: ", frame.Swap(cells), ", viscosity: ", viscosity,
              ", density: ", c.LogUniform("density", 1, 1000), ", walls: {", PeriodicWalls(frame.along),
              "}, acceleration: ", frame.Swap({acceleration, 0, 0}), "}");
  c.RunUntil(duration);
  c.ExpectClose("mean speed", frame.Swap(Total(run, "momentum")).x / run.Count("mass"),
                acceleration * mobility, 0.006);
}

ORRERY_FAMILY(GridFamily, ASwingingWallDrivesStokesLayer,
              "The speed at a distance z from the wall is exp(-k z) sin(w t - k z), with k^2 = w / (2 nu).") {
  const double period = c.LogUniform("period", 0.05, 10), viscosity = c.LogUniform("viscosity", 1e-6, 0.2);
  const double rate = 2 * kPi / period, k = std::sqrt(rate / (2 * viscosity));
  const double speed = c.LogUniform("Reynolds number", 0.1, 20) * viscosity * k;
  const Vec3 size = Vec3{2, 1, 8} / k, cells = {4, 1, 1.0 * c.Integer("cells deep", 80, 128)};
  const GridFrame frame(c, 3, 1 / k);
  Simulation& run =
      c.Start(period * c.LogUniform("dt / period", 0.01, 1), "domain: ", frame.Box({}, size),
              ", grid_fluid: {cells: ", frame.Swap(cells), ", viscosity: ", viscosity, ", walls: {",
              PeriodicWalls(frame.along), ", ", AxisName(frame.Axis(2)), "_min: {inflow: {velocity: ",
              Formulas(frame, {Yaml(speed, " * sin(", rate, " * t)"), "0", "0"}), "}}}}");
  const std::vector<Vec3> velocities = c.RunUntil(c.Uniform("periods", 9, 10) * period).Rows("velocity");
  for (size_t i = 0; i < velocities.size(); ++i) {
    const double depth = k * CellCenter(frame, size, cells, i).z;
    c.ExpectNear("velocity / the wall's", frame.Swap(velocities[i]).x / speed,
                 std::exp(-depth) * std::sin(rate * run.time() - depth), 0.005);
  }
}

}  // namespace
}  // namespace orrery::test
