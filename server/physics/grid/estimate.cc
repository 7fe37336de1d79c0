#include "absl/strings/str_format.h"
#include "server/physics/grid/boundary.h"
#include "server/physics/grid/grid.h"
#include "server/physics/grid/projection.h"
#include "server/physics/grid/substep_size.h"
#include "server/physics/grid/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::grid {
namespace {

// Samples formulas on a coarse lattice.
class Probe {
 public:
  Probe(const GridDef& def, Estimate& estimate) : def_(def), estimate_(estimate) {}

  // In the domain, or on one of its walls.
  std::vector<double> Values(const Formula& formula, int wall = -1) {
    const bool is_flat = std::ranges::count(def_.cells, 1) > 0;
    Index3 counts = {};
    for (int axis = 0; axis < 3; ++axis)
      counts[axis] = wall >= 0 && axis == wall / 2 ? 1
                                                   : std::min(def_.cells[axis], wall < 0  ? 11
                                                                                : is_flat ? 8192
                                                                                          : 128);
    std::vector<Vec3> points;
    for (int i = 0; i < counts[0] * counts[1] * counts[2]; ++i) {
      const Index3 index = {i % counts[0], i / counts[0] % counts[1], i / counts[0] / counts[1]};
      Vec3& point = points.emplace_back();
      for (int axis = 0; axis < 3; ++axis) {
        const double share = wall >= 0 && axis == wall / 2 ? wall % 2 : (index[axis] + 0.5) / counts[axis];
        point[axis] = std::lerp(def_.box.min[axis], def_.box.max[axis], share);
      }
    }
    std::vector<double> values(points.size());
    if (formula.evaluate) formula.evaluate(points, 0, values);
    // A lone singular point may be one that the grid never sees.
    const auto is_bad = [](double value) { return !(std::abs(value) <= kMaxValue); };
    if (std::count_if(values.begin(), values.end(), is_bad) > std::ssize(values) / 10) {
      const auto first = std::find_if(values.begin(), values.end(), is_bad) - values.begin();
      estimate_.problems.push_back({formula.path, Complaint(values[first], points[first], 0).value_or("")});
    }
    std::replace_if(values.begin(), values.end(), is_bad, 0.0);
    return values;
  }

  double Pace(const std::array<Formula, 3>& velocity, const Space& space, int wall = -1) {
    const std::vector<double> x = Values(velocity[0], wall), y = Values(velocity[1], wall),
                              z = Values(velocity[2], wall);
    double most = 0;
    for (size_t i = 0; i < x.size(); ++i) most = std::max(most, space.PaceOf({x[i], y[i], z[i]}));
    return most;
  }

  // With no outflow, what the inflows bring they must take again.
  void CheckWayOut() {
    const Vec3 size = def_.box.max - def_.box.min;
    double net = 0, gross = 0;
    const Formula *first = nullptr, *varying = nullptr;
    for (int wall = 0; wall < 6; ++wall) {
      const WallDef& def = def_.walls[wall];
      if (def.kind == WallKind::kOutflow) return;
      if (def.kind != WallKind::kInflow) continue;
      const Formula& normal = def.inflow[wall / 2];
      const std::vector<double> values = Values(normal, wall);
      const double share = size.x * size.y * size.z / size[wall / 2] / static_cast<double>(values.size());
      for (const double value : values) {
        net += (wall % 2 == 0 ? share : -share) * value;
        gross += share * std::abs(value);
      }
      if (first == nullptr && gross > 0) first = &normal;
      if (normal.reads_time) varying = &normal;
    }
    if (varying == nullptr && std::abs(net) <= kTuning.max_inflow_imbalance * gross) return;
    const std::string& path = (varying != nullptr ? varying : first)->path;
    estimate_.problems.push_back(
        {path.substr(0, path.rfind(".velocity")),
         absl::StrFormat(
             "the inflow%s has no way out, and the fluid cannot be compressed. Make another wall an outflow",
             varying != nullptr ? "" : absl::StrFormat(" of %.3g m^3/s", net))});
  }

 private:
  const GridDef& def_;
  Estimate& estimate_;
};

double RecordBytesOf(const Space& space) {
  constexpr double kRecordsOfLevel = 4 * 16 * linear::kTerms;
  double floats = 0;
  for (const Index3& size : linear::LevelSizes(space.n, TiesOf(space)))
    floats += kRecordsOfLevel * static_cast<double>(Padded(size[0]) + kMaxLanes) / (space.is_flat() ? 4 : 1);
  return sizeof(float) * floats;
}

double BytesOf(const GridDef& def, const Space& space) {
  constexpr double kRowTables = 80;
  const int fields = (space.is_flat() ? 9 : 10) + (def.HasSmoke() ? 1 : 0) + (def.HasHeat() ? 1 : 0) +
                     (def.force_fields.empty() ? 0 : 3);
  const std::vector<Index3> sizes = linear::LevelSizes(space.n, TiesOf(space));
  double floats =
      fields * static_cast<double>(space.size) + static_cast<double>(linear::Multigrid::Floats(sizes));

  for (int wall = 0; wall < 6; ++wall) {
    if (def.walls[wall].kind == WallKind::kInflow)
      floats += 6.0 * def.cells[(wall / 2 + 1) % 3] * def.cells[(wall / 2 + 2) % 3];
  }
  double bytes = sizeof(float) * floats + RecordBytesOf(space) + kRowTables * space.n[1] * space.n[2];
  for (const TracersDef& tracers : def.tracers) bytes += sizeof(Vec3) * static_cast<double>(tracers.count);
  return bytes;
}

}  // namespace

Estimate EstimateGrid(const GridDef& def, double dt) {
  const Space space(def);
  Estimate estimate{.bytes = BytesOf(def, space), .metered_bytes = RecordBytesOf(space)};
  Probe probe(def, estimate);
  double pace = probe.Pace(def.initial_velocity, space), hottest = 0;
  for (int wall = 0; wall < 6; ++wall)
    pace = std::max(
        {pace, space.PaceOf(def.walls[wall].velocity), probe.Pace(def.walls[wall].inflow, space, wall)});
  probe.Values(def.initial_smoke);
  for (const double temperature : probe.Values(def.initial_temperature))
    hottest = std::max(hottest, std::abs(temperature));
  if (estimate.problems.empty()) probe.CheckWayOut();

  const SubstepRule rule(def, space, hottest);
  const SubstepSize longest = rule.Longest(pace, HUGE_VAL);
  double time = 0, substeps = 0;
  estimate.cause = "its viscosity";
  for (; time < dt && substeps <= kDefaultMaxSubsteps && rule.Longest(pace, time).seconds < longest.seconds;
       ++substeps) {
    YieldPoint(100);
    time += rule.Longest(pace, time).seconds;
  }
  const double rest = std::ceil(std::max(dt - time, 0.0) / longest.seconds);
  if (rest >= substeps) estimate.cause = longest.cause;
  estimate.substeps = std::max(substeps + rest, 1.0);
  return estimate;
}

}  // namespace orrery::grid
