// The bodies' side of an exchange with other matter, and the paths that some of them follow.
#include "absl/strings/str_format.h"
#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/rigid_solver.h"
#include "server/physics/rigid/tuning.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery::rigid {
namespace {

Pose PoseOnPath(const Pose& start, const Path& path, double time) {
  const Pose change = path(time);
  return {start.position + change.position, change.rotation * start.rotation};
}

}  // namespace

std::optional<Collider> ColliderOf(const BodyDef& def, uint32_t id) {
  if (def.mask == 0) return std::nullopt;
  const Pose pose = def.track  ? def.track->PoseAt(0)
                    : def.path ? PoseOnPath(def.pose, def.path, 0)
                               : def.pose;
  return Collider{.id = id,
                  .motion = {pose * def.shape->frame},
                  .reach = def.shape->reach,
                  .inverse_mass = def.motion == Motion::kDynamic ? 1 / def.mass : 0};
}

Pose RigidSolver::Traveller::At(double time) const {
  return (track ? track->PoseAt(time) : PoseOnPath(start, path, time)) * frame;
}

void RigidSolver::Launch(const BodyDef& def, Body& body) {
  constexpr double kMoment = 1e-6;  // s
  const Traveller& traveller =
      travellers_.emplace_back(Traveller{body.id, def.pose, def.shape->frame, def.path, def.track});
  const ColliderMotion motion =
      ColliderMotion::Between(traveller.At(progress_.time), traveller.At(progress_.time + kMoment), kMoment);
  // Steer reports a path that leads nowhere.
  if (!(Square(motion.velocity) + Square(motion.spin) + Square(motion.pose.position) < 1e24)) return;
  std::tie(body.pose, body.velocity, body.spin) = std::tie(motion.pose, motion.velocity, motion.spin);
}

Collider RigidSolver::ColliderAt(size_t index) const {
  const Body& body = model_.bodies[index];
  return {
      .id = body.id,
      .motion = {body.pose, body.velocity, body.spin},
      .reach = body.reach,
      .friction = body.friction,
      .restitution = body.restitution,
      .volume = shapes_[index]->volume,
      .is_steered = body.is_dynamic() || std::ranges::binary_search(travellers_, body.id, {}, &Traveller::id),
      .inverse_mass = body.inverse_mass,
      .inverse_inertia = body.inverse_inertia,
      .acceleration = body.is_dynamic() ? model_.gravity + body.inverse_mass * body.force : Vec3(),
      .spin_acceleration = body.SpinFrom(body.torque)};
}

std::vector<Collider> RigidSolver::Colliders() {
  std::vector<Collider> colliders;
  colliders.reserve(model_.bodies.size() - progress_.first_shown);
  std::vector<uint8_t> is_held(model_.bodies.size()), has_neighbors(model_.bodies.size());
  YieldPoint(5 * (model_.joints.size() + model_.pairs.size()));
  for (const Joint& joint : model_.joints) is_held[joint.a] = is_held[joint.b] = 1;
  for (const Pair& pair : model_.pairs) {
    has_neighbors[pair.body_a] = has_neighbors[pair.body_b] = 1;
    if (pair.points > 0) is_held[pair.body_a] = is_held[pair.body_b] = 1;
  }
  std::map<const Shape*, std::shared_ptr<const Solid>> solids;
  for (size_t index = progress_.first_shown; index < model_.bodies.size(); ++index) {
    YieldPoint(200);
    const Body& body = model_.bodies[index];
    if (body.mask == 0) continue;
    std::shared_ptr<const Solid>& solid = solids[shapes_[index].get()];
    if (!solid) solid = solids_[shapes_[index].get()];
    if (!solid) solid = SolidOf(shapes_[index]);
    colliders.emplace_back(ColliderAt(index)).solid = solid;
    colliders.back().is_held = is_held[index] != 0;
    colliders.back().has_neighbors = has_neighbors[index] != 0;
  }
  ORRERY_DCHECK(std::ranges::is_sorted(colliders, {}, &Collider::id));
  solids_ = std::move(solids);
  return colliders;
}

std::vector<Collider> RigidSolver::DynamicBodies() const {
  std::vector<Collider> bodies;
  for (size_t index = progress_.first_shown; index < model_.bodies.size(); ++index) {
    YieldPoint(100);
    if (model_.bodies[index].is_dynamic()) bodies.push_back(ColliderAt(index));
  }
  return bodies;
}

void RigidSolver::StartStep() {
  loads_.clear();
  model_.contact_forces.StartStep();
  restored_contacts_.reset();
  substeps_before_ = progress_.substeps;
}

// A body goes straight from one exchange to the next, so the time is halved until that stays near each path.
absl::StatusOr<double> RigidSolver::Steer(double time, Executor& executor) {
  if (travellers_.empty()) return time;
  const auto aim = [&](const Traveller& traveller, double h) {
    return ColliderMotion::Between(model_.bodies[BodyIndex(traveller.id)].pose,
                                   traveller.At(progress_.time + h), h);
  };

  double h = EqualPart(time, stride_);
  for (const Traveller& traveller : travellers_) {
    executor.Yield();
    if (traveller.track)
      h = std::min(
          h, traveller.track->NextAfter(progress_.time + kTuning.min_path_step) - progress_.time + 1e-9 * h);
    const double reach = model_.bodies[BodyIndex(traveller.id)].reach;
    for (; h > kTuning.min_path_step; h /= 2) {
      const ColliderMotion motion = aim(traveller, h);
      const ColliderMotion stray =
          ColliderMotion::Between(motion.After(0.382 * h).pose, traveller.At(progress_.time + 0.382 * h), 1);
      if (h * Norm(motion.spin) < kTuning.max_path_angle &&
          Norm(stray.velocity) / reach + Norm(stray.spin) < kTuning.path_tolerance)
        break;
    }
  }

  for (const Traveller& traveller : travellers_) {
    YieldPoint(300);
    const ColliderMotion motion = aim(traveller, h);
    if (!(Square(motion.velocity) + Square(motion.spin) < 1e18)) {
      return absl::AbortedError(
          absl::StrFormat("bodies: the path of %s is not finite, or far too fast, at t = %.9g s",
                          name_of_(traveller.id), progress_.time + h));
    }
    const Body& resting = model_.bodies[BodyIndex(traveller.id)];
    // What rounding leaves of a path that stands still would keep all that lies on it awake.
    const bool stands = h * (Norm(motion.velocity) / resting.reach + Norm(motion.spin)) < 1e-12;
    if (stands && Square(resting.velocity) + Square(resting.spin) == 0) continue;
    Body& body = Wake(traveller.id);
    body.velocity = stands ? Vec3() : motion.velocity;
    body.spin = stands ? Vec3() : motion.spin;
  }
  FinishEdits(executor);
  return h;
}

// A load is compared with the one that last woke its body, so one that grows slowly wakes it too.
void RigidSolver::WakeByLoads(double duration, std::span<const BodyLoad> loads) {
  const double gravity = Norm(model_.gravity);
  auto load = loads.begin();
  for (Body& body : std::span(model_.bodies).subspan(progress_.first_shown)) {
    YieldPoint(30);
    Impulse mean;
    const bool is_loaded = load != loads.end() && load->id == body.id;
    if (is_loaded) {
      mean += 1 / duration * load->steady;
      mean += 1 / duration * load->sudden;
      mean += 1 / duration * load->field;
      ++load;
    }
    if (!body.is_dynamic() || (!is_loaded && !body.bears_matter())) continue;
    const double change =
        Norm(mean.linear - body.borne_force) + Norm(mean.angular - body.borne_torque) / body.reach;
    if (change < kTuning.slight_acceleration * (body.mass * gravity + Norm(body.borne_force)) &&
        IsZero({body.force, body.torque}))
      continue;
    Wake(body.id);
    std::tie(body.borne_force, body.borne_torque) = std::tie(mean.linear, mean.angular);
  }
  ORRERY_DCHECK(load == loads.end());
}

absl::Status RigidSolver::Proceed(double duration, std::span<const BodyLoad> loads, Executor& executor) {
  WakeByLoads(duration, loads);
  if (!islands_to_wake_.empty()) {
    model_.contact_forces.Advance(model_, 0);
    WakeIslands(model_, std::exchange(islands_to_wake_, {}));
    ListMoving(model_);
  }

  std::vector<std::pair<Body*, Impulse>> commanded;
  for (const auto& [id, field, impulse, sudden, jump] : loads) {
    YieldPoint(300);
    loads_[id] += 1 / dt_ * impulse;
    loads_[id] += 1 / dt_ * sudden;
    Body& body = model_.bodies[BodyIndex(id)];
    if (!body.is_dynamic()) continue;
    may_be_pushed_ = true;
    commanded.emplace_back(&body, Impulse{body.force, body.torque});

    // One that sleeps gets all of its load as a force, in case something wakes it within the step.
    Impulse spread = impulse;
    if (body.sleeping_island == kNone) {
      body.velocity += jump.velocity;
      body.spin += jump.spin;
    } else {
      spread += sudden;
    }
    spread += field;
    body.force += spread.linear / duration;
    body.torque += spread.angular / duration;
  }

  absl::Status status = Run(duration, executor);
  for (const auto& [body, load] : commanded)
    std::tie(body->force, body->torque) = std::tie(load.linear, load.angular);
  return status;
}

absl::Status RigidSolver::Advance(double duration, Executor& executor) {
  StartStep();
  const auto limit = [&](const Substep& /*next*/) {
    return SubstepLimit{has_paths() ? stride_ : HUGE_VAL, "bodies: following their paths"};
  };
  absl::Status status = SubstepDriver{duration, max_substeps()}.Run(duration, limit, [&](Substep& part) {
    const absl::StatusOr<double> h = Steer(part.length, executor);
    if (!h.ok()) return h.status();
    part.length = *h;
    return Run(*h, executor);
  });
  if (status.ok()) FinishStep();
  return status;
}

}  // namespace orrery::rigid
