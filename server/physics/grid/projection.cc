#include "server/physics/grid/projection.h"

#include "server/physics/grid/momentum.h"
#include "server/physics/grid/tuning.h"
#include "server/physics/math/elementary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/grid/projection.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/simd_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::grid::HWY_NAMESPACE {

using namespace orrery::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

// Writes minus the divergence, times the finest cell, and returns its sum.
double MeasureRun(const Space& space, const Fields& velocity, ptrdiff_t first, int count, float* right,
                  Survey& survey) {
  const Fields faces = velocity;
  const std::array<ptrdiff_t, 3> stride = space.stride;
  const V3 scale =
      Splat3(ToFloat4(space.finest * Vec3{1 / space.cell.x, 1 / space.cell.y, 1 / space.cell.z}));
  V sum = Splat(0), speed = sum, pace = sum, divergence = sum;
  ForVectors(first, count, [&](ptrdiff_t at, auto part) HWY_ATTR {
    V gain = Splat(0), crossing = gain;
    for (int axis = 0; axis < 3; ++axis) {
      if (stride[axis] == 0) continue;
      const V low = Load(faces[axis] + at), high = Load(faces[axis] + at + stride[axis]);
      const V faster = part.Keep(hn::Max(hn::Abs(low), hn::Abs(high)));
      gain = hn::MulAdd(scale[axis], part.Keep(low - high), gain);
      crossing = hn::MulAdd(scale[axis], faster, crossing);
      speed = hn::Max(speed, faster);
    }
    part.Put(gain, right + at);
    sum = sum + gain;
    pace = hn::Max(pace, crossing);
    divergence = hn::Max(divergence, hn::Abs(gain));
  });
  const float total = Sum(sum);
  survey.Add(
      {std::isfinite(total) ? Largest(speed) : HUGE_VAL, Largest(pace) / space.finest, Largest(divergence)});
  return total;
}

double SumRun(const float* field, ptrdiff_t first, int count) {
  V sum = Splat(0);
  ForVectors(first, count,
             [&](ptrdiff_t at, auto part) HWY_ATTR { sum = sum + part.Keep(Load(field + at)); });
  return Sum(sum);
}

// Takes the gradient of `potential` from the velocity, and adds `of_potential` times it to a pressure.
void CorrectRow(const Space& space, const Fields& velocity, const float* potential, float* pressure,
                float of_potential, const Row& row) {
  for (int axis = 0; axis < 3; ++axis) {
    if (!space.Moves(axis)) continue;
    const V scale = SplatOf(space.finest / space.cell[axis]);
    const float* const behind = potential - space.stride[axis];
    float* const faces = velocity[axis];
    ForVectors(row.at, row.count, [&](ptrdiff_t at, auto part) HWY_ATTR {
      part.Put(hn::MulAdd(scale, Load(behind + at) - Load(potential + at), Load(faces + at)), faces + at);
    });
  }
  if (pressure == nullptr || row.j == space.n[1] || row.k == space.n[2]) return;
  ForVectors(row.at, space.n[0], [&](ptrdiff_t at, auto part) HWY_ATTR {
    part.Put(hn::MulAdd(Splat(of_potential), Load(potential + at), Load(pressure + at)), pressure + at);
  });
}

}  // namespace orrery::grid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::grid {

HWY_EXPORT(MeasureRun);
HWY_EXPORT(SumRun);
HWY_EXPORT(CorrectRow);

void Survey::Add(const Survey& part) {
  speed = std::max(speed, part.speed);
  pace = std::max(pace, part.pace);
  divergence = std::max(divergence, part.divergence);
}

Vec3 TiesOf(const Space& space) {
  Vec3 ties;
  for (int axis = 0; axis < 3; ++axis)
    ties[axis] = space.Moves(axis) ? math::Squared(space.finest / space.cell[axis]) : 0;
  return ties;
}

void Projection::Fit(Executor& executor) {
  const Footprints& footprints = obstacles_.footprints();
  linear::LaplacianDef def{space_.n, TiesOf(space_)};
  for (int axis = 0; axis < 3; ++axis) {
    def.is_periodic[axis] = space_.IsPeriodic(axis);
    for (const int side : {0, 1})
      def.reach[axis][side] = space_.Wall(axis, side) == WallKind::kOutflow ? 0.5f : 0;
  }
  const auto is_near = [&](int j, int k) { return footprints.IsNear(j, k); };
  const auto cut = [&](int j, int k, const linear::RowTies& ties) {
    const ptrdiff_t at = space_.At({0, j, k});
    for (int way = 0; way < 6; ++way) {
      const int axis = way / 2, side = way % 2;
      for (int i = 0; i < space_.n[0]; ++i) {
        if (footprints.IsClosed(axis, at + i + side * space_.stride[axis])) ties.Tie(axis, side, i) = 0;
      }
    }
    std::fill_n(ties[linear::kVolume], space_.n[0], 0.0f);
    const auto [first, end] = pools_.RunsOf(j, k);
    for (size_t run = first; run < end; ++run)
      std::fill(ties[linear::kVolume] + pools_.runs[run].begin, ties[linear::kVolume] + pools_.runs[run].end,
                1.0f);
  };
  pools_ = Pools(space_, footprints, executor);
  sums_.resize(pools_.runs.size());
  laplacian_ = linear::Laplacian(def, {is_near, cut}, executor);
}

Survey Projection::Measure(const Fields& velocity, float* right, Executor& executor) {
  return space_.ReduceRows<Survey>(space_.Cells(), executor, [&](const Row& row, Survey& survey) {
    if (obstacles_.footprints().IsNear(row.j, row.k)) std::fill_n(right + row.at, row.count, 0.0f);
    const auto [first, end] = pools_.RunsOf(row.j, row.k);
    for (size_t index = first; index < end; ++index) {
      const Pools::Run& run = pools_.runs[index];
      sums_[index] = HWY_DYNAMIC_DISPATCH(MeasureRun)(space_, velocity, row.at + run.begin,
                                                      run.end - run.begin, right, survey);
    }
  });
}

void Projection::Shift(float* field, const std::vector<double>& means, Executor& executor) const {
  space_.ForRows(space_.Cells(), executor, [&](const Row& row) {
    const auto [first, end] = pools_.RunsOf(row.j, row.k);
    for (size_t index = first; index < end; ++index) {
      const Pools::Run& run = pools_.runs[index];
      const auto mean = static_cast<float>(means[run.pool]);
      for (int i = run.begin; i < run.end; ++i) field[row.at + i] -= mean;
    }
  });
}

// What is pushed into a sealed pool compresses all of it alike. Returns the most of that.
double Projection::Balance(float* right, double tolerance, Executor& executor) {
  const std::vector<double> means = pools_.Means(sums_);
  double most = 0;
  for (const double mean : means) most = std::max(most, std::abs(mean));
  if (most > 1e-3 * tolerance) Shift(right, means, executor);
  return most;
}

// Gives each sealed pool a mean pressure of 0.
void Projection::Level(float* pressure, Executor& executor) {
  if (std::none_of(pools_.pools.begin(), pools_.pools.end(),
                   [](const Pools::Pool& pool) { return pool.is_sealed; }))
    return;
  space_.ForRows(space_.Cells(), executor, [&](const Row& row) {
    const auto [first, end] = pools_.RunsOf(row.j, row.k);
    for (size_t index = first; index < end; ++index) {
      const Pools::Run& run = pools_.runs[index];
      sums_[index] = HWY_DYNAMIC_DISPATCH(SumRun)(pressure, row.at + run.begin, run.end - run.begin);
    }
  });
  Shift(pressure, pools_.Means(sums_), executor);
}

// A large potential is too coarse in floats to remove all the divergence, so a second pass may follow. The
// first is never skipped: a smooth divergence far below the tolerance is still worth a pressure.
Survey Projection::Run(const Fields& velocity, const Update& update, const Scratch& scratch, int64_t& cycles,
                       Executor& executor) {
  constexpr int kMaxPasses = 3;
  float *const right = scratch.b[0], *const potential = scratch.a[0];
  const Extent faces = {{}, {space_.Faces(0).end[0], space_.Faces(1).end[1], space_.Faces(2).end[2]}};
  Survey survey = Measure(velocity, right, executor);
  const double enough = update.leaves * survey.divergence;
  for (int pass = 0; pass < kMaxPasses && survey.divergence > 0 && std::isfinite(survey.speed); ++pass) {
    const double tolerance = std::max(kTuning.divergence_tolerance * survey.speed, enough),
                 compression = Balance(right, tolerance, executor);
    if (pass > 0 && survey.divergence <= 2 * tolerance + compression) break;
    if (pass == 0 && update.viscosity > 0) {
      Combine(update.pressure, 1, update.pressure, static_cast<float>(update.viscosity / space_.finest),
              right, space_, space_.Cells(), executor);
    }
    cycles += multigrid_.Solve({laplacian_, 0, potential, right, {scratch.b[1], scratch.b[2]}, tolerance},
                               executor);
    FillGhosts(space_, Beyond::kPotential, 1, potential, executor);
    const auto of_potential = static_cast<float>(update.h > 0 ? space_.finest / update.h : 0);
    space_.ForRows(faces, executor, [&](const Row& row) {
      HWY_DYNAMIC_DISPATCH(CorrectRow)(space_, velocity, potential, update.pressure, of_potential, row);
    });
    obstacles_.Hold(velocity, true);
    boundary_.Apply(velocity, executor);
    survey = Measure(velocity, right, executor);
  }
  if (update.pressure != nullptr) Level(update.pressure, executor);
  return survey;
}

void Projection::FindPressure(const Fields& acceleration, float* pressure, const Fields& scratch,
                              Executor& executor) {
  const Survey survey = Measure(acceleration, scratch[0], executor);
  if (survey.divergence == 0 || !std::isfinite(survey.speed)) return;
  Balance(scratch[0], 0, executor);
  multigrid_.Solve({laplacian_,
                    0,
                    pressure,
                    scratch[0],
                    {scratch[1], scratch[2]},
                    kTuning.divergence_tolerance * survey.speed},
                   executor);
  Combine(pressure, static_cast<float>(space_.finest), pressure, 0, pressure, space_, space_.Cells(),
          executor);
  Level(pressure, executor);
}

bool Projection::IsBlocked(const Fields& velocity) const {
  std::vector<double> net(pools_.pools.size()), gross(net.size());
  for (int wall = 0; wall < 6; ++wall) {
    const int axis = wall / 2, side = wall % 2;
    if (space_.Wall(axis, side) != WallKind::kInflow) continue;
    Extent cells = space_.Cells();
    cells.begin[axis] = side * (space_.n[axis] - 1);
    cells.end[axis] = cells.begin[axis] + 1;
    for (int row = 0; row < cells.size(1) * cells.size(2); ++row) {
      const int j = cells.begin[1] + row % cells.size(1), k = cells.begin[2] + row / cells.size(1);
      const float* const faces = velocity[axis] + space_.At({0, j, k}) + side * space_.stride[axis];
      const auto [first, end] = pools_.RunsOf(j, k);
      for (size_t index = first; index < end; ++index) {
        const Pools::Run& run = pools_.runs[index];
        for (int i = std::max(run.begin, cells.begin[0]); i < std::min(run.end, cells.end[0]); ++i) {
          net[run.pool] += (1 - 2.0 * side) * faces[i] / space_.cell[axis];
          gross[run.pool] += std::abs(faces[i]) / space_.cell[axis];
        }
      }
    }
  }
  // A few cells that a body cuts off at an inflow are as good as solid.
  const double cells = 1.0 * space_.n[0] * space_.n[1] * space_.n[2];
  for (size_t pool = 0; pool < net.size(); ++pool) {
    if (pools_.pools[pool].is_sealed && pools_.pools[pool].cells > cells / 200 &&
        std::abs(net[pool]) > 0.01 * gross[pool])
      return true;
  }
  return false;
}

}  // namespace orrery::grid
#endif
