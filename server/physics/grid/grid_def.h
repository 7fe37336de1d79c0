// What a grid fluid is made from, in SI units and the world's axes.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/physics/geometry/region.h"
#include "server/physics/solver/force_field.h"

namespace orrery::grid {

inline constexpr int kMaxCellsAlong = 1 << 20;
inline constexpr double kMaxCells = 2e9;
inline constexpr double kMaxValue = 1e9;  // of a speed or a temperature

// A function of place and time. Any number of threads may call it.
struct Formula {
  std::string path;  // of its field, for errors
  std::function<void(std::span<const Vec3> points, double time, std::span<double> values)>
      evaluate;  // null is 0
  bool reads_time = false;
};

enum class WallKind { kNoSlip, kFreeSlip, kPeriodic, kInflow, kOutflow };

struct WallDef {
  WallKind kind = WallKind::kNoSlip;
  Vec3 velocity;                  // of kNoSlip
  std::array<Formula, 3> inflow;  // of kInflow
};

struct SourceDef {
  Region region;
  std::optional<double> smoke, temperature;
  std::optional<Vec3> velocity;
  double start = 0, stop = HUGE_VAL;

  // Whether it acts at the end of a span of time. One that fits within the span does.
  bool ActsAt(double before, double now) const { return start <= now && (now <= stop || before < start); }
};

struct TracersDef {
  std::string name;
  int64_t count = 0;
  Region region;
  uint64_t seed = 0;
};

struct GridDef {
  std::string name;
  Aabb box;
  std::array<int, 3> cells = {};  // at most one is 1
  std::array<WallDef, 6> walls;   // low x, high x, low y, and so on
  double density = 1.2;           // kg/m^3
  double viscosity = 1.5e-5;      // m^2/s
  Vec3 gravity, acceleration;
  double thermal_expansion = 0.0034;  // 1/K
  double smoke_weight = 0;
  double confinement = 0;
  std::array<Formula, 3> initial_velocity;
  Formula initial_smoke, initial_temperature;
  ForceFields force_fields;
  std::vector<SourceDef> sources;
  std::vector<TracersDef> tracers;

  bool HasSmoke() const {
    return initial_smoke.evaluate || std::any_of(sources.begin(), sources.end(),
                                                 [](const SourceDef& s) { return s.smoke.has_value(); });
  }
  bool HasHeat() const {
    return initial_temperature.evaluate ||
           std::any_of(sources.begin(), sources.end(),
                       [](const SourceDef& s) { return s.temperature.has_value(); });
  }
};

}  // namespace orrery::grid
