#include "server/physics/rigid/robot/robot_solver.h"

#include "absl/cleanup/cleanup.h"
#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/robot/handover.h"
#include "server/physics/rigid/robot/lanes/stepper.h"
#include "server/physics/rigid/robot/tuning.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {

RobotSolver::RobotSolver(std::shared_ptr<const RobotModel> model, std::unique_ptr<RigidSolver> bodies)
    : model_(std::move(model)),
      status_{.is_in_lanes = model_->lanes ? 1U : 0},
      general_(model_->lanes ? nullptr : std::move(bodies)),
      lanes_(model_->first_state),
      parameters_(model_->first_parameters),
      efforts_(robots().all.joint_dofs.size()),
      accelerations_(robots().imu_bodies.size()),
      groups_(model_->groups) {
  controls_.reserve(robots().all.controls.size());
  for (const Control& control : robots().all.controls) controls_.push_back(control.initial);
}

RobotSolver::RobotSolver(const RobotSolver& other)
    : BoundarySolver(other),
      model_(other.model_),
      status_(other.status_),
      is_coupled_(other.is_coupled_),
      general_(other.is_in_lanes() ? nullptr : std::make_unique<RigidSolver>(*other.general_)),
      lanes_(other.lanes_),
      parameters_(other.parameters_),
      controls_(other.controls_),
      efforts_(other.efforts_),
      accelerations_(other.accelerations_),
      groups_(other.groups_) {}

void RobotSolver::NameBodies(BodyNamer name_of) {
  name_of_ = std::move(name_of);
  if (general_) general_->NameBodies(name_of_);
}

Observer RobotSolver::Observe() const {
  return is_in_lanes() ? Observer(*model_, lanes_, **parameters_, frames_)
                       : Observer(*model_, *general_, accelerations_);
}

RigidSolver& RobotSolver::View() const {
  if (general_) return *general_;
  // Its memory is part of the plan, and must not depend on whether it was first made for a reader.
  const std::shared_ptr<MemoryMeter> none;
  const MeterScope unmetered(none);
  FixedCores core(1);
  Executor alone(core);
  general_ = status_.is_as_made != 0 ? std::make_unique<RigidSolver>(*model_->prototype)
                                     : GeneralSolverOf(*model_, lanes_, **parameters_, time(), alone);
  if (name_of_) general_->NameBodies(name_of_);
  return *general_;
}

RigidSolver& RobotSolver::Edit() {
  RigidSolver& bodies = View();
  for (size_t i = 0; i < accelerations_.size() && is_in_lanes(); ++i)
    accelerations_[i] = Observe().PrincipalFrame(robots().imu_bodies[i]).value_or(MovingFrame()).acceleration;
  status_.is_in_lanes = 0;
  NoteChange();
  has_edits_ = true;
  bodies.LimitSubsteps(max_substeps());
  return bodies;
}

void RobotSolver::NoteChange() {
  status_.is_as_made = 0;
  status_.still_steps = 0;
  frames_.clear();
  if (is_in_lanes()) general_.reset();
}

void RobotSolver::FinishEdits(Executor& executor) {
  if (!std::exchange(has_edits_, false)) return;
  general_->FinishEdits(executor);
  const auto is_resized = [&](size_t array) {
    return general_->Groups()[0].arrays[array].shape != Groups()[0].arrays[array].shape;
  };
  if (is_resized(body_array::kId) || is_resized(body_array::kJointId))
    groups_ = std::make_shared<std::vector<GroupInfo>>(model_->Describe(*general_));
}

void RobotSolver::Drive(const Articulation& robot, std::span<const double> controls,
                        std::span<const double> efforts) {
  const auto own_controls = std::span(controls_).subspan(robot.first_control, robot.controls.size()),
             own_efforts = std::span(efforts_).subspan(robot.first_effort, robot.joint_dofs.size());
  std::ranges::copy(controls, own_controls.begin());
  std::ranges::copy(efforts, own_efforts.begin());
  if (is_in_lanes()) {
    NoteChange();
    return DriveAxes(robot, own_controls, own_efforts, !controls.empty(),
                     [&](uint32_t axis) -> AxisInput<double>& { return lanes_.inputs[axis]; });
  }
  RigidSolver& bodies = Edit();
  const auto dofs = static_cast<uint32_t>(robots().skeleton.dofs.size());
  Motor removed;
  DriveAxes(robot, own_controls, own_efforts, !controls.empty(), [&](uint32_t axis) -> Motor& {
    YieldPoint(100);
    if (axis >= dofs) return bodies.WakeTendon(axis - dofs);
    return bodies.FindJoint(robots().JointOf(axis)) != nullptr ? bodies.WakeJoint(robots().JointOf(axis))
                                                               : removed;
  });
}

AxisInput<double>& RobotSolver::LaneInput(uint32_t joint_id) {
  NoteChange();
  return lanes_.inputs[robots().skeleton.LinkOf({false, joint_id}).first_dof];
}

void RobotSolver::PushInLanes(uint32_t body_id, const Impulse& load, const std::optional<Vec3>& at) {
  const Vec3 arm = at ? *at - Observe().LaneBody(body_id).pose.position : Vec3();
  NoteChange();
  lanes_.pushes.resize(model_->def->bodies.size());
  lanes_.pushes[body_id] += {load.linear, load.angular + Cross(arm, load.linear)};
}

// The lanes forget all that they knew of the last state, so what follows depends only on the new one.
void RobotSolver::SetState(const Articulation& robot, std::span<const double> positions,
                           std::span<const double> velocities) {
  const auto fill = [&](Coordinates& state) {
    for (size_t i = 0; i < positions.size(); ++i) state.positions[robot.positions[i]] = positions[i];
    for (size_t i = 0; i < velocities.size(); ++i) state.velocities[robot.dofs[i]] = velocities[i];
    for (size_t i = 0; i < robot.quaternions.size() && !positions.empty(); ++i)
      Put(QuatAt(positions, robot.quaternions[i]).Normalized(), state.positions,
          robot.positions[robot.quaternions[i]]);
  };
  status_.general_until = 0;
  if (!is_in_lanes()) {
    FixedCores core(1);
    Executor alone(core);
    FinishEdits(alone);
    NoteChange();
    TryLanes();
  }
  if (!is_in_lanes()) {
    Coordinates state = ReadCoordinates(robots().skeleton, *general_);
    fill(state);
    return PutState(robot, state);
  }
  NoteChange();
  fill(lanes_.coordinates);
  std::ranges::fill(lanes_.accelerations, 0);
  std::ranges::fill(lanes_.forces, AxisForces());
  lanes_.touches.clear();
  lanes_.mean_touches.clear();
  lanes_.last_pushes.clear();
  lanes_.progress = {.substeps = lanes_.progress.substeps};
}

// What hangs on the robot's links goes along.
void RobotSolver::PutState(const Articulation& robot, const Coordinates& state) {
  RigidSolver& bodies = Edit();
  const Skeleton& skeleton = robots().skeleton;
  LinkFrames frames;
  FindLinkFrames(skeleton, state, {}, &bodies, frames);
  std::vector<uint8_t> moves(skeleton.links.size());
  for (const uint32_t link : robot.links) moves[link] = 1;
  for (const Skeleton::Member& member : skeleton.members) {
    YieldPoint(300);
    const Skeleton::Link& link = skeleton.links[member.link];
    if (link.parent != kNone) moves[member.link] |= moves[link.parent];
    if (moves[member.link] == 0 || bodies.FindBody(member.body) == nullptr) continue;
    const MovingFrame frame = frames[member.link].At(member.pose);
    bodies.PutBody(member.body, frame.pose, frame.twist);
    if (&member == &skeleton.members[link.member] && DegreesOfFreedom(link.type) == 1 &&
        bodies.FindJoint(member.joint) != nullptr)
      bodies.PutJoint(member.joint, state.positions[link.first_position], state.velocities[link.first_dof]);
  }
  std::ranges::fill(accelerations_, Twist());
}

void RobotSolver::SetProperties(Properties properties) {
  if (auto parameters = is_in_lanes() ? model_->lanes->Prepare(properties) : nullptr) {
    NoteChange();
    parameters_ = std::move(parameters);
    return;
  }
  Edit().SetProperties(properties);
  parameters_.reset();
}

bool RobotSolver::is_at_rest() const {
  return model_->def->rules.sleep &&
         static_cast<double>(status_.still_steps) * model_->def->dt >= kTuning.sleep_time;
}

void RobotSolver::TryLanes() {
  if (!model_->lanes || is_coupled_ || status_.steps < status_.general_until || is_at_rest() ||
      !LanesStillFit(*model_, *general_))
    return;
  if (!parameters_)
    parameters_ = general_->has_own_properties() ? model_->lanes->Prepare(general_->GetProperties())
                                                 : model_->first_parameters;
  if (!*parameters_) return;
  lanes_ = LaneStateOf(*model_, **parameters_, *general_);
  status_.is_in_lanes = 1;
  frames_.clear();
  general_.reset();
}

void RobotSolver::AdvanceTogether(std::span<RobotSolver* const> solvers, double precision) {
  absl::InlinedVector<LaneJob, kMostTogether> jobs;
  absl::InlinedVector<RobotSolver*, kMostTogether> owners;
  const auto step = [&] {
    bool has_ended = false;
    const absl::Cleanup note = [&] {
      for (size_t i = 0; i < jobs.size(); ++i)
        owners[i]->lead_ = jobs[i].is_done ? Lead::kDone : has_ended ? Lead::kGivenUp : Lead::kUntried;
      jobs.clear();
      owners.clear();
    };
    StepInLanes(*owners[0]->model_->lanes, std::span(jobs.data(), jobs.size()), precision);
    has_ended = true;
  };
  for (RobotSolver* const solver : solvers) {
    if (!solver->is_in_lanes()) solver->TryLanes();
    if (!solver->is_in_lanes() || solver->is_at_rest()) continue;
    if (!jobs.empty() && solver->model_ != owners[0]->model_) step();
    jobs.push_back({solver->parameters_->get(), &solver->lanes_});
    owners.push_back(solver);
  }
  if (!jobs.empty()) step();
}

void RobotSolver::FinishLaneStep() {
  const int64_t still_steps = status_.still_steps;
  NoteChange();
  const auto is_slow = [](double speed) { return std::abs(speed) < kLaneTuning.least_speed; };
  if (lanes_.last_pushes.empty() && std::ranges::all_of(lanes_.coordinates.velocities, is_slow))
    status_.still_steps = still_steps + 1;
  ++status_.steps;
}

absl::Status RobotSolver::Advance(double duration, Executor& executor) {
  ORRERY_DCHECK(duration == model_->def->dt);
  if (lead_ == Lead::kUntried) AdvanceTogether(std::array{this});
  const Lead lead = std::exchange(lead_, Lead::kUntried);
  if (lead == Lead::kDone) {
    FinishLaneStep();
    return absl::OkStatus();
  }
  if (lead == Lead::kGivenUp)
    status_.general_until =
        status_.steps + static_cast<int64_t>(std::min(std::ceil(kLaneTuning.general_time / duration), 1e15));
  StartGeneralStep();
  absl::Status status = general_->Advance(duration, executor);
  if (status.ok()) FinishGeneralStep();
  return status;
}

std::vector<Collider> RobotSolver::Colliders() {
  is_coupled_ = true;
  if (is_in_lanes()) Edit();
  has_edits_ = false;
  return general_->Colliders();
}

void RobotSolver::StartStep() {
  StartGeneralStep();
  general_->StartStep();
}

void RobotSolver::FinishStep() {
  general_->FinishStep();
  FinishGeneralStep();
}

void RobotSolver::StartGeneralStep() {
  const int64_t still_steps = status_.still_steps;
  const RigidSolver& bodies = Edit();
  status_.still_steps = still_steps;
  has_edits_ = false;
  step_starts_.clear();
  for (const uint32_t id : robots().imu_bodies) {
    const Body* const body = bodies.FindBody(id);
    step_starts_.emplace_back();
    if (body != nullptr) step_starts_.back() = {{body->force, body->torque}, {body->velocity, body->spin}};
  }
}

// A body that no force moves has its mean acceleration.
void RobotSolver::FinishGeneralStep() {
  ++status_.steps;
  for (size_t i = 0; i < accelerations_.size(); ++i) {
    const Body* const body = general_->FindBody(robots().imu_bodies[i]);
    if (body == nullptr) continue;
    const auto& [push, twist] = step_starts_[i];
    accelerations_[i] = body->is_dynamic()
                            ? AccelerationOf(*general_, Observe(), *body, push)
                            : 1 / model_->def->dt * (Twist{body->velocity, body->spin} - twist);
  }
}

}  // namespace orrery::rigid
