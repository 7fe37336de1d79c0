#include "tests/server/physics/liquid/experiments.h"

#include <algorithm>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "tests/server/physics/liquid/test_tank.h"

namespace orrery::test {
namespace {

using std::numbers::pi;

// From a signal that swings about 0, sampled every `dt` from `start`. Periods are between crossings of 0.
Oscillation Analyze(const std::vector<double>& signal, double start, double dt, double expected_period) {
  std::vector<double> crossings, peaks;
  double peak = 0;
  for (size_t i = 1; i < signal.size(); ++i) {
    peak = std::max(peak, std::abs(signal[i]));
    if (signal[i - 1] * signal[i] >= 0 || peak == std::abs(signal[i])) continue;
    crossings.push_back(dt * (static_cast<double>(i) - signal[i] / (signal[i] - signal[i - 1])));
    peaks.push_back(std::exchange(peak, 0));
  }
  if (crossings.size() < 3) throw std::runtime_error("it does not oscillate");
  Curve swing;
  for (const double value : signal)
    swing.emplace_back((start + dt * static_cast<double>(swing.size())) / expected_period, value);
  const double largest = Largest(swing);
  for (auto& point : swing) point.second /= largest;
  return {(crossings[crossings.size() < 5 ? 2 : 4] - crossings[0]) / (crossings.size() < 5 ? 1 : 2) /
                  expected_period -
              1,
          peaks.size() > 6 ? peaks[6] / peaks[0] : 0, swing};
}

}  // namespace

double Front(const std::vector<Vec3>& positions, double spacing) {
  std::vector<double> x(positions.size());
  std::ranges::transform(positions, x.begin(), &Vec3::x);
  const auto quantile = x.begin() + static_cast<ptrdiff_t>(0.999 * static_cast<double>(x.size()));
  std::ranges::nth_element(x, quantile);
  return *quantile + spacing / 2;
}

DamFront DamBreak(Method method, double width, double spacing, double dt) {
  TestTank tank(TankWithWater(method, spacing, width * Vec3{6, 0.5, 4}, width * Vec3{1, 0.5, 2}));
  return FollowFront(width, dt, [&] {
    tank.Advance(dt);
    return Front(tank.Vectors("position"), spacing);
  });
}

Stillness StillColumn(Method method, int across, int deep, double spacing, double dt) {
  const Vec3 water = spacing * Vec3{1.0 * across, 1.0 * across, 1.0 * deep};
  TestTank tank(TankWithWater(method, spacing, {water.x, water.y, 2 * water.z}, water));
  double sinking = 0;
  Curve heights = {{0, 1}};
  for (int step = 0; step < std::lround(3 / dt); ++step) {
    tank.Advance(dt);
    heights.emplace_back((step + 1) * dt, 2 * tank.CenterOfMass().z / water.z);
    sinking = std::max(sinking, std::abs(heights.back().second - 1));
  }
  const auto kept = std::ranges::count_if(tank.Vectors("position"), [&](const Vec3& p) {
    return p.x > 0 && p.x < water.x && p.y > 0 && p.y < water.y && p.z > 0 && p.z < water.z + spacing;
  });
  return {sinking, tank.RmsSpeed() / std::sqrt(kGravity * water.z),
          across * across * deep - static_cast<int>(kept), heights};
}

Oscillation Slosh(Method method, int length, int deep, double spacing, double dt, double speed) {
  const Vec3 water = spacing * Vec3{1.0 * length, 8, 1.0 * deep};
  TankDef def = TankWithWater(method, spacing, {water.x, water.y, 3 * water.z}, water);
  def.liquids[0].fills[0].velocity.x = speed * std::sqrt(kGravity * water.z);
  const double k = pi / water.x;
  const double period = 2 * pi / std::sqrt(kGravity * k * std::tanh(k * water.z));
  TestTank tank(def);
  std::vector<double> offsets;
  for (int step = 0; step * dt < 3.8 * period; ++step) {
    tank.Advance(dt);
    offsets.push_back(tank.CenterOfMass().x - water.x / 2);
  }
  return Analyze(offsets, dt, dt, period);
}

DropOscillation OscillatingDrop(Method method, double radius, double spacing, double surface_tension) {
  const double height = 1.25 * radius;
  const Cylinder shape{{0, 0, -height / 2}, radius * std::sqrt(4 * radius / (3 * height)), height};
  const Vec3 reach = 8 * Vec3{radius, radius, radius};
  const double capillary_speed = std::sqrt(surface_tension / (1000 * radius));
  TestTank tank({.method = method,
                 .domain = {-1 * reach, reach},
                 .gravity = {},
                 .spacing = spacing,
                 .liquids = {{.surface_tension = surface_tension,
                              .fills = {{shape, capillary_speed * Vec3{0.2, -0.1, 0.05}}}}}});
  const double mass = tank.Diagnostic("mass");
  const double period = 2 * pi * std::sqrt(3 * mass / (4 * pi) / (8 * surface_tension));
  const Vec3 momentum = tank.VectorDiagnostic("momentum");
  const double dt = period / 40;
  std::vector<double> flatness;
  for (int step = 0; step * dt < 3.8 * period; ++step) {
    const Vec3 center = tank.CenterOfMass();
    double sum = 0;
    for (const Vec3& position : tank.Vectors("position")) {
      const Vec3 r = position - center;
      sum += r.x * r.x + r.y * r.y - 2 * r.z * r.z;
    }
    flatness.push_back(sum);
    tank.Advance(dt);
  }
  return {Analyze(flatness, 0, dt, period),
          Norm(tank.VectorDiagnostic("momentum") - momentum) / (mass * capillary_speed)};
}

// A weightless slab between two free-slip walls, measured in its middle, far from its free ends.
SettledDrop MergingDrops(Method method, double radius, double spacing, double surface_tension,
                         const Vec3& axis) {
  const Vec3 along = Unit(axis), reach = 3 * Vec3{radius, radius, radius};
  TestTank tank({.method = method,
                 .domain = {-1 * reach, reach},
                 .gravity = {},
                 .spacing = spacing,
                 .liquids = {{.surface_tension = surface_tension,
                              .fills = {{Sphere{-0.3 * radius * along, radius}},
                                        {Sphere{0.3 * radius * along, radius}}}}}});
  const double whole = std::cbrt(3 * tank.Diagnostic("mass") / (4000 * pi));
  const double period = 2 * pi * std::sqrt(1000 * whole * whole * whole / (8 * surface_tension));
  SettledDrop drop{};
  for (int step = 0; step < 150; ++step) {
    double length = 0;
    for (const Vec3& r : tank.Vectors("position")) length += 3 * Dot(r, along) * Dot(r, along) - Square(r);
    drop.swing.emplace_back(step / 50.0, length);
    tank.Advance(period / 50);
  }
  const double first = drop.swing[0].second;
  for (auto& point : drop.swing) point.second /= first;
  drop.first_period =
      std::max_element(drop.swing.begin() + 25, drop.swing.begin() + 85, [](const auto& a, const auto& b) {
        return a.second < b.second;
      })->first;

  // A surface R (1 + a K), with K = (x^4 + y^4 + z^4) / r^4 - 3/5, has <K r^4> / <r^4> = 7 a 16/525 inside
  // it.
  const std::vector<Vec3> positions = tank.Vectors("position");
  const auto pressures = tank.Numbers("pressure");
  double cubic = 0, quartic = 0, inner = 0;
  for (size_t i = 0; i < positions.size(); ++i) {
    const Vec3& r = positions[i];
    quartic += Square(r) * Square(r);
    cubic += Square(Times(r, r));
    if (Norm(r) > whole / 2) continue;
    drop.pressure += pressures[i];
    ++inner;
  }
  drop.pressure /= inner * 2 * surface_tension / whole;
  drop.squareness = 2.0 / 3 * (cubic / quartic - 0.6) / (7 * 16.0 / 525);
  return drop;
}

Curve ShearWave(Method method, int deep, double spacing, double viscosity) {
  const double depth = deep * spacing;
  const double k = pi / depth;
  const double duration = 1 / (viscosity * k * k);
  const double speed = 0.25 * depth / duration;
  TankDef def{.method = method,
              .domain = {{-5 * depth, 0, 0}, {5 * depth, 4 * spacing, depth}},
              .gravity = {},
              .spacing = spacing,
              .liquids = {{.viscosity = viscosity}}};
  for (int layer = 0; layer < deep; ++layer) {
    def.liquids[0].fills.push_back(
        {Aabb{{-4 * depth, 0, layer * spacing}, {4 * depth, depth, (layer + 1) * spacing}},
         {speed * std::cos(k * (layer + 0.5) * spacing), 0, 0}});
  }
  TestTank tank(def);
  Curve amplitudes;
  for (int step = 1; step <= 10; ++step) {
    tank.Advance(duration / 10);
    const std::vector<Vec3> positions = tank.Vectors("position");
    const std::vector<Vec3> velocities = tank.Vectors("velocity");
    double along = 0, norm = 0;
    for (size_t i = 0; i < positions.size(); ++i) {
      if (std::abs(positions[i].x) > depth / 2) continue;
      along += velocities[i].x * std::cos(k * positions[i].z);
      norm += std::pow(std::cos(k * positions[i].z), 2);
    }
    amplitudes.emplace_back(step / 10.0, along / norm / speed);
  }
  return amplitudes;
}

}  // namespace orrery::test
