// An incremental projection method (van Kan 1986): the stages of a substep all use the last pressure, and one
// projection at its end corrects both velocity and pressure.
#include "server/physics/grid/flow.h"

#include <numbers>

#include "server/physics/grid/confinement.h"
#include "server/physics/grid/field_state.h"
#include "server/physics/grid/tuning.h"

namespace orrery::grid {

namespace {

// Beside an outflow, a pressure drives a thick fluid up to twice as hard for each axis, so the whole
// rotational term would overshoot.
double RotationalShare(const Space& space) {
  const auto is_open = [](const auto& sides) {
    return sides[0] == WallKind::kOutflow || sides[1] == WallKind::kOutflow;
  };
  const auto axes = std::ranges::count_if(space.walls, is_open);
  return axes == 0 ? 1 : 0.5 / static_cast<double>(axes);
}

}  // namespace

Flow::Flow(const GridDef& def, const Space& space, float* smoke, float* temperature, Executor& executor)
    : def_(def),
      space_(space),
      smoke_(smoke),
      temperature_(temperature),
      pressure_(space, 9, executor),
      velocity_(),
      boundary_(def, space, executor),
      obstacles_(space, def.density),
      anchors_(space, def.density),
      field_forces_(def, space, executor),
      sources_(def.sources, space, obstacles_.footprints()),
      multigrid_(space.stride),
      projection_(space, boundary_, obstacles_, multigrid_),
      viscosity_(space, obstacles_.footprints(), multigrid_) {
  for (int axis = 0; axis < 3; ++axis) {
    if (space.Moves(axis)) velocity_[axis] = vectors_[axis] = Field(space, axis, executor);
    scratch_.a[axis] = vectors_[3 + axis] = Field(space, 3 + axis, executor);
    scratch_.b[axis] = vectors_[6 + axis] = Field(space, 6 + axis, executor);
  }
  boundary_.SetCover([this](const Fields& velocity) { obstacles_.CoverInflows(velocity); });
}

void Flow::Start(std::span<Collider> colliders, Executor& executor) {
  for (int axis = 0; axis < 3; ++axis) {
    if (!space_.Moves(axis)) continue;
    const Extent faces = space_.Faces(axis);
    const auto error =
        Sample(def_.initial_velocity[space_.world_axis[axis]], 0, space_, {faces, axis, space_.stride},
               velocity_[axis] + space_.At(faces.begin), executor);
    if (!error_) error_ = error;
  }
  obstacles_.SetColliders(colliders, executor);
  Refit(executor);
  sources_.Push(-HUGE_VAL, 0, 0, velocity_, executor);
  obstacles_.Hold(velocity_, false);
  boundary_.Apply(velocity_, executor);
  Project({}, executor);
  obstacles_.ClearCounts();
  cycles_ = 0;
}

// Viscosity is left out: a wall that starts with a jolt would give it no bound.
void Flow::FindFirstPressure(Executor& executor) {
  Forces forces = PrepareForces(executor);
  forces.viscosity = 0;
  const Fields& acceleration = scratch_.a;
  Run({acceleration, velocity_, velocity_, 1, 0}, forces, space_, executor);
  for (int axis = 0; axis < 3; ++axis) {
    if (!space_.Moves(axis)) continue;
    Extent faces = space_.Cells();
    ++faces.end[axis];
    space_.ForRows(faces, executor, [&](const Row& row) {
      for (int i = 0; i < row.count; ++i) {
        if (obstacles_.footprints().IsShut(axis, {i, row.j, row.k})) acceleration[axis][row.at + i] = 0;
      }
    });
    if (space_.IsPeriodic(axis))
      FillGhostsAlong(axis, space_, Beyond::kSame, 1, acceleration[axis], executor);
  }
  projection_.FindPressure(acceleration, pressure_, scratch_.b, executor);
}

void Flow::Refit(Executor& executor) {
  projection_.Fit(executor);
  viscosity_.Forget();
}

bool Flow::SetColliders(std::span<Collider> colliders, Executor& executor) {
  if (!obstacles_.SetColliders(colliders, executor)) return false;
  Refit(executor);
  obstacles_.Hold(velocity_, false);
  boundary_.Apply(velocity_, executor);
  Project({}, executor);
  return true;
}

double Flow::Pace(double time, double h, double shortest, Executor& executor) {
  double pace = std::max(
      {survey_.pace, boundary_.Pace(), 2 * obstacles_.Pace(h), field_forces_.SetTime(time, executor)});
  if (!boundary_.DependsOnTime()) return pace;
  const double first = boundary_.Pace(), span = std::min(h, 1 / pace);
  const int looks = static_cast<int>(std::ceil(span / shortest));
  for (int look = 1; look <= looks; ++look) {
    boundary_.SetTime(time + span * look / looks, executor);
    pace = std::max(pace, boundary_.Pace());
    if (std::abs(boundary_.Pace() - first) <= 0.1 * pace) continue;
    if (looks > 1) pace = std::max(pace, looks / (span * std::max(look - 1, 1)));
    break;
  }
  boundary_.SetTime(time, executor);
  return pace;
}

void Flow::Enclose(const Fields& velocity, double time, Executor& executor) {
  boundary_.SetTime(time, executor);
  boundary_.Apply(velocity, executor);
}

void Flow::Project(const Projection::Update& update, Executor& executor) {
  survey_ = projection_.Run(velocity_, update, scratch_, cycles_, executor);
}

Forces Flow::PrepareForces(Executor& executor) {
  Forces forces{pressure_, def_.viscosity, space_.ToOwn(def_.acceleration)};
  forces.of_smoke = def_.smoke_weight * space_.ToOwn(def_.gravity);
  forces.of_temperature = -def_.thermal_expansion * space_.ToOwn(def_.gravity);
  if (smoke_ != nullptr && Square(forces.of_smoke) > 0) {
    FillGhosts(space_, Beyond::kSame, 1, smoke_, executor);
    forces.smoke = smoke_;
  }
  if (temperature_ != nullptr && Square(forces.of_temperature) > 0) {
    FillGhosts(space_, Beyond::kSame, 1, temperature_, executor);
    forces.temperature = temperature_;
  }
  boundary_.ApplyToPressure(velocity_, pressure_, executor);
  return forces;
}

void Flow::AddOuterForces(double h, const Fields& out, Executor& executor) const {
  anchors_.Push(h, out);
  field_forces_.Push(h, out, executor);
}

// The three stages of Wicker and Skamarock 2002.
void Flow::Explicit(double time, double h, const Forces& forces, Executor& executor) {
  obstacles_.FindDrag(velocity_, def_.viscosity);
  const std::array<Fields, 4> states = {velocity_, scratch_.a, scratch_.b, velocity_};
  for (int stage = 0; stage < 3; ++stage) {
    const double span = h / (3 - stage);
    const Fields& out = states[stage + 1];
    Forces own = forces;
    if (stage == 2 && !anchors_.empty()) own.uniform += DroppedAcceleration(states[stage], space_, executor);
    Run({out, velocity_, states[stage], span}, own, space_, executor);
    AddOuterForces(span, out, executor);
    // The drag is of first order, so the first stage can do without it.
    if (stage > 0) anchors_.Pull(span, out, scratch_.a[0], stage == 2, executor);
    obstacles_.Drag(out, span, stage == 2);
    obstacles_.Hold(out, stage == 2);
    if (stage < 2) Enclose(out, time + span, executor);
  }
}

void Flow::Mix(const Fields& out, float of_a, const Fields& a, float of_b, const Fields& b,
               Executor& executor) const {
  for (int axis = 0; axis < 3; ++axis) {
    if (space_.Moves(axis))
      Combine(out[axis], of_a, a[axis], of_b, b[axis], space_, space_.Faces(axis), executor);
  }
}

// The Rosenbrock method ROS2 (Verwer et al. 1999, SIAM J. Sci. Comput. 20:1456), with viscosity alone for its
// Jacobian. It is second-order and L-stable, and its steady flows do not depend on h.
void Flow::Implicit(double time, double h, const Forces& forces, Executor& executor) {
  constexpr double kGamma = 1 - std::numbers::sqrt2 / 2, kError = 1e-4;
  const double spread = kGamma * h * def_.viscosity,
               error = kError * std::max(survey_.speed, boundary_.Pace() * space_.finest);
  const auto& [a, b] = scratch_;

  Enclose(velocity_, time + kGamma * h, executor);
  Run({b, velocity_, velocity_, h, 0}, forces, space_, executor);
  AddOuterForces(h, b, executor);
  obstacles_.AddDrag(velocity_, def_.viscosity, h, b);
  sources_.AddPush(time, time + h, survey_.pace, velocity_, b, executor);
  Mix(a, 1, velocity_, viscosity_.Solve(spread, b, a, error, executor), a, executor);

  Enclose(a, time + (1 - kGamma) * h, executor);
  Run({b, velocity_, a, h, 2, -2}, forces, space_, executor);
  AddOuterForces(h, b, executor);
  obstacles_.AddDrag(a, def_.viscosity, h, b);
  sources_.AddPush(time, time + h, survey_.pace, a, b, executor);
  Mix(velocity_, -0.5f, velocity_, 1.5f, a, executor);
  Mix(velocity_, 1, velocity_, 0.5f * viscosity_.Solve(spread, b, a, error, executor), a, executor);

  anchors_.Pull(h, velocity_, a[0], true, executor);
  if (obstacles_.colliders().empty()) return;
  obstacles_.Hold(velocity_, false);
  Enclose(velocity_, time + h, executor);
  Run({a, velocity_, velocity_, h}, forces, space_, executor);
  field_forces_.Push(h, a, executor);
  obstacles_.CountSteady(velocity_, a, def_.viscosity, h);
}

void Flow::Substep(double time, double h, bool is_implicit, Executor& executor) {
  const auto refit = [&] {
    Refit(executor);
    obstacles_.Hold(velocity_, true);
    boundary_.Apply(velocity_, executor);
    Project({.leaves = kTuning.refit_tolerance}, executor);
  };
  const bool has_moved = obstacles_.Move(h, pressure_, refit, executor);
  if (has_moved) {
    viscosity_.Forget();
    obstacles_.Hold(velocity_, true);
    for (float* const field : {smoke_, temperature_}) {
      if (field != nullptr) obstacles_.Empty(field);
    }
  }
  if (def_.confinement > 0) {
    Confine(velocity_, def_.confinement, h, space_, scratch_, executor);
    obstacles_.Hold(velocity_, false);
  }
  if (has_moved || def_.confinement > 0) boundary_.Apply(velocity_, executor);

  field_forces_.SetTime(time + h / 2, executor);
  const Forces forces = PrepareForces(executor);
  is_implicit ? Implicit(time, h, forces, executor) : Explicit(time, h, forces, executor);
  if (!is_implicit) sources_.Push(time, time + h, survey_.pace, velocity_, executor);
  Enclose(velocity_, time + h, executor);
  Project({pressure_, h, is_implicit ? RotationalShare(space_) * def_.viscosity : 0}, executor);
  obstacles_.Settle(h, def_.gravity);
}

std::optional<std::string> Flow::Failure() const {
  if (error_ || boundary_.error()) return error_ ? error_ : boundary_.error();
  if (!(survey_.speed < 1e3 * kMaxValue)) return "its speed has grown without bound. Check the scene's units";
  if (!obstacles_.colliders().empty() && projection_.IsBlocked(velocity_))
    return "the inflow has no way out, because bodies block it";
  return std::nullopt;
}

size_t Flow::ExtraBytes() const {
  return obstacles_.colliders().empty()
             ? 0
             : obstacles_.footprints().Bytes() + projection_.Bytes() + viscosity_.Bytes();
}

void Flow::HashState(StateHasher& hasher) const {
  for (int axis = 0; axis < 3; ++axis) hasher.Add(vectors_[axis].Values(space_));
  hasher.Add(pressure_.Values(space_));
  hasher.AddValue(survey_);
  hasher.AddValue(cycles_);
  hasher.AddValue(boundary_.time());
  obstacles_.HashState(hasher);
}

void Flow::VisitState(Archive& archive, bool has_caches, double time) {
  for (int axis = 0; axis < 3; ++axis) {
    const std::string name = std::string("face_velocity_") + "xyz"[space_.world_axis[axis]];
    VisitField(archive, has_caches, name, "m/s", space_, axis, vectors_[axis]);
  }
  VisitField(archive, has_caches, "pressure", {"Pa", def_.density}, space_, kCenters, pressure_);
  archive.Value("cycles", "", cycles_);
  archive.Value("max_speed", "m/s", survey_.speed);
  archive.Value("max_cell_rate", "1/s", survey_.pace);
  archive.Value("max_divergence", Units("1/s", 1 / space_.finest), survey_.divergence);
  archive.Require(IsSane(cycles_), "cycles");
  archive.Require(survey_.speed >= 0 && survey_.pace >= 0, "max_speed");

  double boundary_time = has_caches ? boundary_.time() : time;
  if (has_caches) archive.Value("boundary_time", kCache, boundary_time);
  archive.Require(IsSane(boundary_time), "~boundary_time");
  obstacles_.VisitState(archive, has_caches);
  if (!archive.is_loading()) return;

  boundary_.SetTime(boundary_time, archive.executor());
  if (!obstacles_.colliders().empty()) Refit(archive.executor());
  if (!has_caches) boundary_.Apply(velocity_, archive.executor());
}

}  // namespace orrery::grid
