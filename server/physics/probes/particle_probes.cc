// The probes in a fluid of particles. Lengths count in spacings from the lowest corner of its walls.
#include <bitset>

#include "server/physics/base/buffer.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/probes/linear_fit.h"
#include "server/physics/probes/readings.h"
#include "server/physics/probes/spline.h"
#include "server/physics/probes/wave_gauge.h"

namespace orrery::probes {
namespace {

using enum ProbeDef::Kind;

// The widths of the splines, in spacings. Those that sum volume are whole numbers, so they leave no ripple.
constexpr double kGaugeWidth = 2, kFlowWidth = 2;
constexpr double kFitWidth = 1.5;  // It reaches two layers of particles from a wall.

struct NearParticle {
  Float3 position;
  Float3 velocity;     // m/s
  float pressure = 0;  // Pa
  float volume = 1;    // In cubic spacings.
};

// A probe in the fluid's units.
struct PlacedProbe : ProbeDef {
  PlacedProbe(const ProbeDef& def, const FluidDef& fluid, const Vec3& size) : ProbeDef(def) {
    position = (def.position - fluid.box.min) / fluid.spacing;
    half = {def.half[0] / fluid.spacing, def.half[1] / fluid.spacing};
    // A position-based liquid's far walls may stand a little inside the domain's.
    const Vec3 inside = Max(Min(position, size), Vec3());
    if (kind == kSurfaceHeight || Norm(inside - position) < 1) position = inside;
    Vec3 reach = kSplineReach * kFitWidth * Vec3{1, 1, 1};
    if (kind == kSurfaceHeight) reach = {kSplineReach * kGaugeWidth, kSplineReach * kGaugeWidth, 2 * size.z};
    if (kind == kFlow)
      reach = kSplineReach * kFlowWidth * Abs(normal) + (half[0] + 1) * Abs(sides[0]) +
              (half[1] + 1) * Abs(sides[1]);
    support = {position - reach, position + reach};
  }

  Aabb support;  // It holds the particles that count.
};

// Rules out most particles at once. Each axis is cut into slabs, and each slab lists the probes that reach
// it.
class SlabFilter {
 public:
  SlabFilter(std::span<const PlacedProbe> probes, const Vec3& size)
      : scale_{kSlabs / size.x, kSlabs / size.y, kSlabs / size.z} {
    for (size_t i = 0; i < probes.size(); ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        const size_t last = SlabOf(probes[i].support.max, axis);
        for (size_t slab = SlabOf(probes[i].support.min, axis); slab <= last; ++slab)
          slabs_[axis][slab].set(i);
      }
    }
  }

  bool MayBeNear(const Vec3& point) const {
    return (slabs_[0][SlabOf(point, 0)] & slabs_[1][SlabOf(point, 1)] & slabs_[2][SlabOf(point, 2)]).any();
  }

 private:
  static constexpr size_t kSlabs = 256;

  // The order of the arguments turns a NaN into 0.
  size_t SlabOf(const Vec3& point, int axis) const {
    return static_cast<int>(std::min(std::max(0.0, point[axis] * scale_[axis]), kSlabs - 1.0));
  }

  Vec3 scale_;
  std::array<std::array<std::bitset<kMaxProbes>, kSlabs>, 3> slabs_ = {};
};

// Copies the particles that may be near a probe out of a solver's arrays, in the order of groups and rows.
class Gatherer {
 public:
  Gatherer(std::span<const PlacedProbe> probes, const FluidDef& fluid, const Vec3& size, const Solver& solver,
           Executor& executor)
      : probes_(probes), fluid_(fluid), filter_(probes, size), solver_(solver), executor_(executor) {}

  std::vector<NearParticle> Gather(size_t group) const {
    std::vector<uint32_t> rows;
    std::vector<NearParticle> near = FindNear(group, rows);
    const auto read = [&]<typename T>(const char* name, void (*store)(const T&, NearParticle&)) {
      const Buffer<T> values = near.empty() ? Buffer<T>() : Read<T>(group, name);
      for (size_t i = 0; i < near.size() && values.size() > 0; ++i) {
        YieldPoint(10);
        store(values[rows[i]], near[i]);
      }
    };
    if (Has(kVelocity) || Has(kFlow))
      read(
          "velocity", +[](const Float3& velocity, NearParticle& to) { to.velocity = velocity; });
    if (Has(kSurfaceHeight) || Has(kFlow))
      read(
          "volume_ratio", +[](const float& ratio, NearParticle& to) { to.volume = ratio; });
    if (!Has(kPressure)) return near;
    read(
        "pressure", +[](const float& pressure, NearParticle& to) { to.pressure = pressure; });
    read(
        "stress", +[](const std::array<float, 9>& stress, NearParticle& to) {
          to.pressure = -(stress[0] + stress[4] + stress[8]) / 3;
        });
    return near;
  }

 private:
  bool Has(ProbeDef::Kind kind) const { return std::ranges::count(probes_, kind, &ProbeDef::kind) > 0; }

  // It is empty if the group has no such array.
  template <typename T>
  Buffer<T> Read(size_t group, const char* name) const {
    const size_t array = FindArray(solver_.Groups()[group], name);
    if (array == solver_.Groups()[group].arrays.size()) return {};
    Buffer<T> values(solver_.Rows(group, array));
    solver_.ReadArray(group, array, 1, std::as_writable_bytes(values.First(values.size())), executor_);
    return values;
  }

  std::vector<NearParticle> FindNear(size_t group, std::vector<uint32_t>& rows) const {
    Buffer<Float3> positions(solver_.Rows(group, FindArray(solver_.Groups()[group], "position")));
    solver_.ReadPlacesInDomain(group, std::as_writable_bytes(positions.First(positions.size())), executor_);
    const auto place = [&](size_t row) { return 1 / fluid_.spacing * positions[row].xyz(); };
    for (uint32_t row = 0; row < positions.size(); ++row) {
      YieldPoint(5);
      if (!filter_.MayBeNear(place(row))) continue;
      MakeRoom(rows);
      rows.push_back(row);
    }
    std::vector<NearParticle> near;
    near.reserve(rows.size());
    for (const uint32_t row : rows) {
      YieldPoint(10);
      near.push_back({.position = ToFloat3(place(row))});
    }
    return near;
  }

  std::span<const PlacedProbe> probes_;
  const FluidDef& fluid_;
  SlabFilter filter_;
  const Solver& solver_;
  Executor& executor_;
};

using NearGroups = std::vector<std::vector<NearParticle>>;

template <typename Visit>
void ForSupport(const PlacedProbe& probe, const NearGroups& groups, const Visit& visit) {
  for (const std::vector<NearParticle>& group : groups) {
    for (const NearParticle& particle : group) {
      YieldPoint(10);
      const Vec3 place = particle.position.xyz();
      if (probe.support.Contains({place, place})) visit(place, particle);
    }
  }
}

double GaugeHeight(const PlacedProbe& probe, const NearGroups& groups, const Vec3& size) {
  const WalledSpline along_x(probe.position.x, kGaugeWidth, 0, size.x),
      along_y(probe.position.y, kGaugeWidth, 0, size.y);
  std::vector<ColumnSample> samples;
  ForSupport(probe, groups, [&](const Vec3& place, const NearParticle& particle) {
    MakeRoom(samples);
    samples.push_back({place.z, particle.volume * along_x(place.x) * along_y(place.y)});
  });
  return FindSurface(std::move(samples), size.z).value_or(0);
}

// A point is wet if a particle is within a spacing of it, as one is even in a corner, or if particles
// surround it. The reading fades out over the next half spacing, so it does not jump as the surface passes.
Reading FitAtPoint(const PlacedProbe& probe, const NearGroups& groups) {
  LinearFit fit;
  double nearest = HUGE_VAL, fraction = 0;
  ForSupport(probe, groups, [&](const Vec3& place, const NearParticle& particle) {
    const Vec3 offset = (place - probe.position) / kFitWidth;
    fit.Add(offset, probe.kind == kVelocity ? particle.velocity.xyz() : Vec3{particle.pressure, 0, 0});
    nearest = std::min(nearest, Norm(place - probe.position));
    fraction += Spline(offset.x) * Spline(offset.y) * Spline(offset.z) / (kFitWidth * kFitWidth * kFitWidth);
  });
  const double wetness = std::clamp(std::max(3 - 2 * nearest, 10 * fraction - 1), 0.0, 1.0);
  return {wetness * (probe.kind == kVelocity ? fit.Value() : Vec3{fit.Pressure(), 0, 0}), wetness};
}

// The stretch of the line through `point` along `direction` that lies between the walls, from the point.
std::pair<double, double> ChordBetweenWalls(const Vec3& point, const Vec3& direction, const Vec3& size) {
  double low = -1e9, high = 1e9;
  for (int axis = 0; axis < 3; ++axis) {
    if (std::abs(direction[axis]) < 1e-6) continue;
    const double a = -point[axis] / direction[axis], b = (size[axis] - point[axis]) / direction[axis];
    low = std::max(low, std::min(a, b));
    high = std::min(high, std::max(a, b));
  }
  return {low, high};
}

// The flux is the sum of volume times normal velocity, with the rectangle's plane spread along its normal by
// a spline. It is in square spacings times m/s. A particle is a cube, of which the rectangle's edge may cut
// off a part, though never one that would lie beyond a wall.
double FlowOfParticles(const PlacedProbe& probe, const NearGroups& groups, const Vec3& size) {
  const Vec3 margin = Min({0.5, 0.5, 0.5}, size / 2);
  double flow = 0;
  ForSupport(probe, groups, [&](const Vec3& place, const NearParticle& particle) {
    YieldPoint(40);
    const Vec3 cube = Max(Min(place, size - margin), margin) - probe.position;
    double share = 1;
    for (int side = 0; side < 2; ++side) {
      const double along = Dot(cube, probe.sides[side]);
      share *=
          std::max(std::min(along + 0.5, probe.half[side]) - std::max(along - 0.5, -probe.half[side]), 0.0);
    }
    const double plane = Dot(probe.position - place, probe.normal);
    const auto [low, high] = ChordBetweenWalls(place, probe.normal, size);
    if (share == 0 || plane < low - 1e-3 || plane > high + 1e-3 || high - low < 1e-2) return;
    flow += share * particle.volume * Dot(particle.velocity.xyz(), probe.normal) *
            WalledSpline(plane, kFlowWidth, low, high)(0);
  });
  return flow;
}

}  // namespace

std::vector<Reading> ReadParticles(std::span<const ProbeDef> probes, const FluidDef& fluid,
                                   const Solver& solver, Executor& executor) {
  const Vec3 size = (fluid.box.max - fluid.box.min) / fluid.spacing;
  std::vector<PlacedProbe> placed;
  for (const ProbeDef& probe : probes) placed.emplace_back(probe, fluid, size);
  const Gatherer gatherer(placed, fluid, size, solver, executor);
  NearGroups groups;
  for (size_t group = 0; group < solver.Groups().size(); ++group) groups.push_back(gatherer.Gather(group));

  std::vector<Reading> readings(probes.size());
  executor.ForEach(probes.size(), [&](size_t i) {
    const PlacedProbe& probe = placed[i];
    if (probe.kind == kSurfaceHeight) {
      readings[i].value.x = fluid.box.min.z + fluid.spacing * GaugeHeight(probe, groups, size);
    } else if (probe.kind == kFlow) {
      readings[i].value.x = fluid.spacing * fluid.spacing * FlowOfParticles(probe, groups, size);
    } else {
      readings[i] = FitAtPoint(probe, groups);
    }
  });
  return readings;
}

}  // namespace orrery::probes
