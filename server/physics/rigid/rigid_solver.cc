#include "server/physics/rigid/rigid_solver.h"

#include "absl/strings/str_format.h"
#include "server/physics/base/check.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/free_motion.h"
#include "server/physics/rigid/narrow_phase.h"
#include "server/physics/rigid/readout.h"
#include "server/physics/rigid/solver/group_solver.h"
#include "server/physics/rigid/sweeps.h"

namespace orrery::rigid {

RigidSolver::RigidSolver(const RigidDef& def, Executor& executor) : dt_(def.dt), rules_(def.rules) {
  model_.gravity = def.gravity;
  Add({.shape = std::make_shared<Shape>(), .motion = Motion::kFixed});
  const auto plane = std::make_shared<Shape>(Shape{{Convex{.kind = ConvexKind::kWall}}});
  for (const Wall& wall : def.walls) {
    Vec3 normal, position;
    normal[wall.axis] = wall.side;
    position[wall.axis] = wall.position;
    Add({.shape = plane,
         .pose = {position, Quat::FromZ(normal)},
         .friction = wall.friction,
         .restitution = wall.restitution,
         .motion = Motion::kFixed,
         .group = kNone});
  }
  for (Body& body : model_.bodies) body.id = kNone;
  progress_ = {.first_shown = static_cast<uint32_t>(model_.bodies.size())};
  Reserve(model_.bodies, model_.bodies.size() + def.bodies.size());
  for (const BodyDef& body : def.bodies) Add(body);
  for (const JointDef& joint : def.joints) AddJoint(joint);
  FinishEdits(executor);
}

RigidSolver::RigidSolver(const RigidSolver& other)
    : BoundarySolver(other),
      dt_(other.dt_),
      rules_(other.rules_),
      stride_(other.stride_),
      progress_(other.progress_),
      model_(other.model_),
      shapes_(other.shapes_),
      solids_(other.solids_),
      travellers_(other.travellers_),
      loads_(other.loads_),
      restored_contacts_(other.restored_contacts_),
      broad_phase_(other.broad_phase_, model_),
      groups_(other.groups_),
      has_new_parts_(other.has_new_parts_) {
  ORRERY_DCHECK(other.displaced_.empty() && other.removed_.empty());
}

void RigidSolver::Solve(const std::vector<Group>& groups, double h, Executor& executor) {
  slots_.assign(model_.bodies.size(), kNone);
  const auto solve = [&](const Group& group, Executor* shared) {
    std::unique_lock lock(mutex_);
    std::unique_ptr<Workspace> work = idle_.empty() ? std::make_unique<Workspace>() : std::move(idle_.back());
    if (!idle_.empty()) idle_.pop_back();
    lock.unlock();
    std::vector<SpinKeeper> keepers;
    for (const std::vector<uint32_t>& island : group.floating) keepers.emplace_back(model_, island, h);
    SolveGroup(model_, group, slots_, h, *work, shared);
    for (const SpinKeeper& keeper : keepers) keeper.Restore(model_);
    lock.lock();
    idle_.push_back(std::move(work));
  };
  std::vector<const Group*> small;
  int most = islands_.free_bodies().empty() ? 0 : 1;
  for (const Group& group : groups) {
    most = std::max(most, group.substeps);
    const bool is_large = group.bodies.size() > kGroupBodies ||
                          (group.pairs.size() + group.joints.size()) * group.substeps > 50'000;
    is_large ? solve(group, &executor) : small.push_back(&group);
  }
  executor.ForEach(small.size(), [&](size_t i) { solve(*small[i], nullptr); });
  executor.ForRanges(islands_.free_bodies().size(), 128, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) Fly(model_.bodies[islands_.free_bodies()[i]], model_.gravity, h);
  });
  progress_.substeps += most;
}

void RigidSolver::Land(uint32_t index, double h, Landings& landings) {
  Body& body = model_.bodies[index];
  if (!body.is_dynamic()) {
    body.shift = h * body.velocity;
    body.turn = h * Norm(body.spin);
    body.pose = body.PoseAfter(h);
    if (body.turn > 0) body.pose.rotation = body.pose.rotation.Normalized();
  }
  const double motion = Square(body.velocity) + Square(body.spin);
  if (!(motion < 1e24 && Square(body.pose.position) < 1e40 && std::isfinite(body.pose.rotation.w)))
    landings.lost.push_back(index);
  if (body.is_dynamic() ? body.sleeping_island != kNone : motion == 0) landings.resting.push_back(index);
  if (body.is_dynamic() && islands_.IsMet(index) && WasThrown(model_, body, h))
    landings.thrown.push_back(index);
}

absl::Status RigidSolver::Stride(double h, Executor& executor) {
  UpdateContacts(model_, h, executor);
  Solve(islands_.Find(model_, rules_, h, executor), h, executor);
  landings_.Collect(model_.moving.size(), 256, executor, [&](size_t begin, size_t end, Landings& part) {
    for (size_t i = begin; i < end; ++i) Land(model_.moving[i], h, part);
  });
  std::vector<uint32_t> thrown;
  for (const Landings& part : landings_) {
    thrown.insert(thrown.end(), part.thrown.begin(), part.thrown.end());
    if (part.lost.empty()) continue;
    return absl::AbortedError(
        absl::StrFormat("bodies: the one with id %d flew off without bound. Look for a force or a motor that "
                        "is far too strong, or for joints that contradict each other",
                        model_.bodies[part.lost[0]].id));
  }
  StopTunnelling(model_, broad_phase_, thrown, executor);
  broad_phase_.Update(stride_, executor);
  bool any_rests = false;
  for (const Landings& part : landings_) {
    for (const uint32_t index : part.resting) model_.is_moving[index] = 0;
    any_rests = any_rests || !part.resting.empty();
  }
  if (any_rests) std::erase_if(model_.moving, [&](uint32_t index) { return model_.is_moving[index] == 0; });
  return absl::OkStatus();
}

absl::Status RigidSolver::Run(double duration, Executor& executor) {
  progress_.time += duration;
  const SubstepDriver driver{duration, max_substeps(), "Lower dt", SubstepDriver::Plan::kUniform, 1e-7};
  const auto limit = [&](const Substep& /*next*/) {
    return SubstepLimit{stride_, "bodies: finding their contacts"};
  };
  const auto take = [&](Substep& substep) {
    if (model_.moving.empty() || broad_phase_.is_crowded()) {
      substep.length = substep.remaining;
      return absl::OkStatus();
    }
    absl::Status status;
    executor.WithWorkerPool(pool_size_, [&] { status = Stride(substep.length, executor); });
    if (!status.ok() || progress_.substeps - substeps_before_ <= max_substeps()) return status;
    return TooManySubsteps("bodies: they need " + MoreSubstepsThan(max_substeps()) + "; lower dt");
  };
  if (absl::Status status = CatchNoRoom(kLackOfMemory, [&] { return driver.Run(duration, limit, take); });
      !status.ok())
    return status;
  if (!broad_phase_.refusal().ok()) return Prefixed(kLackOfMemory, broad_phase_.refusal());
  if (broad_phase_.is_crowded())
    return absl::AbortedError(
        "bodies: too many overlap each other. Do they start in one place, or move very fast through a "
        "crowd?");
  return absl::OkStatus();
}

void RigidSolver::FinishStep() {
  if (!std::exchange(may_be_pushed_, false)) return;
  for (Body& body : model_.bodies) {
    YieldPoint(10);
    body.force = body.torque = {};
  }
  for (Joint& joint : model_.joints) joint.drives[0].effort = 0;
}

size_t RigidSolver::Rows(size_t /*group*/, size_t array) const { return readout().Rows(array); }

void RigidSolver::ReadArray(size_t /*group*/, size_t array, size_t stride, std::span<std::byte> out,
                            Executor& executor) const {
  readout().ReadArray(array, stride, out, executor);
}

std::vector<double> RigidSolver::Diagnostics(size_t /*group*/, Executor& executor) const {
  return readout().Diagnostics(progress_.substeps, executor);
}

std::optional<RayHit> RigidSolver::CastRay(const Vec3& from, const Vec3& direction, double reach,
                                           uint32_t mask) const {
  return FirstHit(model_, broad_phase_, from, direction, reach, mask);
}

}  // namespace orrery::rigid
