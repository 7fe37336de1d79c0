#include "server/physics/rigid/rigid_solver.h"

#include "server/physics/base/check.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/drag.h"
#include "server/physics/rigid/free_motion.h"
#include "server/physics/rigid/narrow_phase.h"
#include "server/physics/rigid/readout.h"
#include "server/physics/rigid/ricochets.h"
#include "server/physics/rigid/solver/group_solver.h"
#include "server/physics/rigid/sweeps.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {

RigidSolver::RigidSolver(const RigidDef& def, Executor& executor) : dt_(def.dt), rules_(def.rules) {
  model_.gravity = def.gravity;
  model_.medium = def.medium;
  model_.rules = def.contact_rules;
  model_.has_ground = def.has_ground;
  model_.tendons = def.tendons;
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
  for (uint32_t id = 0; id < def.joints.size(); ++id) {
    YieldPoint(100);
    if (def.joints[id].wants_motor) GiveMotor(id);
  }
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
      has_own_properties_(other.has_own_properties_),
      groups_(other.groups_),
      has_new_parts_(other.has_new_parts_) {
  ORRERY_DCHECK(other.displaced_.empty() && other.removed_.empty());
}

// Neighbours in the list make a chunk, so the chunks do not depend on the threads.
int64_t RigidSolver::SolveDirectly(double h, Executor& executor) {
  constexpr size_t kChunkBodies = 48;
  const std::span<const Members> islands = islands_.direct();
  std::vector<size_t> starts;
  for (size_t i = 0, bodies = kChunkBodies; i < islands.size(); ++i) {
    const bool fills_lanes = i > 0 && !islands[i].joints.empty() &&
                             islands[i].joints.size() == islands[i - 1].joints.size() &&
                             (i - starts.back()) % articulation::kMaxTreesAtOnce != 0;
    if (bodies >= kChunkBodies && !fills_lanes) {
      starts.push_back(i);
      bodies = 0;
    }
    bodies += islands[i].bodies.size();
  }
  std::vector<int64_t> substeps(starts.size() + 1);
  starts.push_back(islands.size());
  executor.ForEach(starts.size() - 1, [&](size_t chunk) {
    const auto team = teams_.Borrow();
    substeps[chunk] = team->Run(model_, islands.subspan(starts[chunk], starts[chunk + 1] - starts[chunk]),
                                model_.places, h, rules_.substeps);
  });
  return std::ranges::max(substeps);
}

void RigidSolver::Solve(std::vector<Group> groups, double h, Executor& executor) {
  if (!groups.empty()) slots_.assign(model_.bodies.size(), kNone);
  const auto solve = [&](Group& group, Executor* shared) {
    const auto work = workspaces_.Borrow();
    DropInnerEdges(model_, group.pairs, h);
    std::erase_if(group.pairs, [&](uint32_t pair) { return model_.pairs[pair].points == 0; });
    std::vector<SpinKeeper> keepers;
    for (const std::vector<uint32_t>& island : group.floating) keepers.emplace_back(model_, island, h);
    SolveGroup(model_, group, slots_, h, *work, shared);
    for (const SpinKeeper& keeper : keepers) keeper.Restore(model_);
  };
  std::vector<Group*> small;
  int64_t most = std::max<int64_t>(SolveDirectly(h, executor), islands_.free_bodies().empty() ? 0 : 1);
  for (Group& group : groups) {
    most = std::max<int64_t>(most, group.substeps);
    const bool is_large = group.bodies.size() > kGroupBodies || group.mechanisms.size() > 4 ||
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
  if (body.is_dynamic() && islands_.IsMet(index) && !model_.mechanisms->IsArticulated(index) &&
      WasThrown(model_, body, h))
    landings.thrown.push_back(index);
  body.stray = std::exchange(body.next_stray, 0);
}

absl::Status RigidSolver::Stride(double h, Executor& executor) {
  const DragScope drag(model_);
  UpdateContacts(model_, h, executor);
  AllowForRicochets(model_, broad_phase_, h, may_be_pushed_, executor);
  if (broad_phase_.is_crowded()) return absl::OkStatus();
  Solve(islands_.Find(model_, rules_, h, executor), h, executor);
  landings_.Collect(model_.moving.size(), 256, executor, [&](size_t begin, size_t end, Landings& part) {
    for (size_t i = begin; i < end; ++i) Land(model_.moving[i], h, part);
  });
  std::vector<uint32_t> thrown;
  for (const Landings& part : landings_) {
    thrown.insert(thrown.end(), part.thrown.begin(), part.thrown.end());
    if (part.lost.empty()) continue;
    return absl::AbortedError(DescribeLoss(model_, part.lost[0], name_of_));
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
    const double longest = model_.moving.empty() ? stride_
                                                 : std::clamp(LongestStepOfBounces(model_),
                                                              stride_ / kTuning.max_bounce_steps, stride_);
    const double dragged = model_.moving.empty() ? HUGE_VAL : LongestDraggedStep(model_);
    return dragged < longest ? SubstepLimit{dragged, "bodies: the drag of their medium"}
                             : SubstepLimit{longest, "bodies: finding their contacts"};
  };
  const auto take = [&](Substep& substep) {
    if (model_.moving.empty() || broad_phase_.is_crowded()) {
      substep.length = substep.remaining;
      model_.contact_forces.Advance(model_, substep.length);
      return absl::OkStatus();
    }
    model_.contact_forces.Advance(model_, substep.length);
    absl::Status status;
    executor.WithWorkerPool(pool_size_, [&] { status = Stride(substep.length, executor); });
    if (!status.ok() || progress_.substeps - substeps_before_ <= max_substeps()) return status;
    return TooManySubsteps("bodies: they need " + MoreSubstepsThan(max_substeps()) + "; lower dt");
  };
  if (absl::Status status = CatchNoRoom(kLackOfMemory, [&] { return driver.Run(duration, limit, take); });
      !status.ok())
    return status;
  if (!broad_phase_.refusal().ok()) return Prefixed(kLackOfMemory, broad_phase_.refusal());
  if (broad_phase_.is_crowded()) return absl::AbortedError(DescribeCrowding(model_, name_of_));
  return absl::OkStatus();
}

void RigidSolver::FinishStep() {
  if (!std::exchange(may_be_pushed_, false)) return;
  for (Body& body : model_.bodies) {
    YieldPoint(10);
    body.force = body.torque = {};
  }
  for (Joint& joint : model_.joints) joint.motor.effort = 0;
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
                                           uint32_t mask, uint32_t skipped) const {
  return FirstHit(model_, broad_phase_, from, direction, reach, mask, skipped);
}

}  // namespace orrery::rigid
