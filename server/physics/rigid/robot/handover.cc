#include "server/physics/rigid/robot/handover.h"

#include "server/physics/rigid/robot/lanes/stepper.h"
#include "server/physics/rigid/robot/observer.h"

namespace orrery::rigid {
namespace {

// The motor of one of the lanes' axes. It is null for a direction of a ball or of a free body.
template <typename AnyModel>
auto* MotorOf(const RobotModel& model, uint32_t axis, AnyModel& general) {
  const size_t dofs = model.robots->skeleton.dofs.size();
  return axis >= dofs                            ? &general.tendons[axis - dofs].axis.motor
         : model.lanes->axes[axis].terms.empty() ? nullptr
                                                 : &general.joints[model.robots->JointOf(axis)].motor;
}

std::vector<ContactReport> ReportsOf(const LaneModel& lanes, std::span<const Touch> touches) {
  std::vector<ContactReport> reports;
  for (const Touch& touch : touches) {
    const LaneModel::Pair& pair = lanes.pairs[touch.pair];
    reports.push_back({{lanes.pieces[pair.b].body, lanes.pieces[pair.a].body},
                       touch.position,
                       ToFloat3(touch.normal),
                       touch.force});
  }
  return reports;
}

void MoveBodies(const RobotModel& model, const LaneState& state, const Observer& observer, Model& general) {
  const size_t first = general.bodies.size() - model.def->bodies.size();
  for (const Skeleton::Member& member : model.robots->skeleton.members) {
    Body& body = general.bodies[first + member.body];
    const Body own = observer.LaneBody(member.body);
    std::tie(body.pose, body.velocity, body.spin) = std::tie(own.pose, own.velocity, own.spin);
    if (state.pushes.empty()) continue;
    std::tie(body.force, body.torque) =
        std::tie(state.pushes[member.body].linear, state.pushes[member.body].angular);
  }
  std::vector<Vec3> forces(general.bodies.size());
  std::ranges::copy(observer.LaneContactForces(), forces.begin() + static_cast<ptrdiff_t>(first));
  general.contact_forces.Set(std::move(forces));
}

void MoveJoints(const RobotModel& model, const LaneState& state, const Observer& observer, Model& general) {
  const Skeleton& skeleton = model.robots->skeleton;
  const std::vector<Impulse> loads =
      state.progress.substeps > 0 ? observer.LaneJointLoads() : std::vector<Impulse>(skeleton.members.size());
  for (size_t i = 0; i < loads.size(); ++i) {
    if (skeleton.members[i].joint == kNone) continue;
    Joint& joint = general.joints[skeleton.members[i].joint];
    std::tie(joint.force, joint.torque) = std::tie(loads[i].linear, loads[i].angular);
    if (IsAxis(joint.kind))
      joint.coordinate = state.coordinates.positions[skeleton.links[skeleton.members[i].link].first_position];
  }
  for (uint32_t axis = 0; axis < state.inputs.size(); ++axis) {
    Motor* const motor = MotorOf(model, axis, general);
    if (motor == nullptr) continue;
    const AxisInput<double>& input = state.inputs[axis];
    std::tie(motor->effort, motor->held_effort, motor->target, motor->speed) =
        std::tie(input.effort, input.held_effort, input.target, input.speed);
  }
}

// A scene may give its bodies velocities that their joints do not allow. The joints' impulses then mend
// those, as in the general solver.
void TakeMomenta(const RobotModel& model, const Parameters& parameters, const RigidSolver& bodies,
                 Coordinates& state) {
  const Skeleton& skeleton = model.robots->skeleton;
  LinkFrames frames;
  FindLinkFrames(skeleton, state, {}, nullptr, frames);
  std::vector<double> impulses;
  for (const Skeleton::Member& member : skeleton.members) {
    const Body& body = *bodies.FindBody(member.body);
    const Twist given = {body.velocity, body.spin}, lack = given - frames[member.link].At(member.pose).twist;
    const auto square = [&](const Twist& twist) {
      return Square(twist.velocity) + Square(body.reach * twist.spin);
    };
    const uint32_t last_dof = skeleton.links[member.link].last_dof;
    if (last_dof == kNone || square(lack) <= 1e-20 * square(given) + 1e-30) continue;
    const Quat& rotation = body.pose.rotation;
    const Impulse momentum =
        body.mass * Impulse{lack.velocity, rotation * Times(member.moments, rotation.Inverse() * lack.spin)};
    impulses.resize(skeleton.dofs.size());
    for (const uint32_t dof : skeleton.ChainOf(last_dof))
      impulses[dof] += Dot(momentum, TwistOfDof(skeleton, frames, dof, body.pose.position));
  }
  if (impulses.empty()) return;
  const std::vector<double> inverse =
      FindInverseMassMatrix(skeleton, model.lanes->rests, parameters, state.positions);
  for (size_t i = 0; i < inverse.size(); ++i)
    state.velocities[i / impulses.size()] += inverse[i] * impulses[i % impulses.size()];
}

}  // namespace

bool LanesStillFit(const RobotModel& model, const RigidSolver& bodies) {
  const auto is_same_body = [](const Body& a, const Body& b) {
    const Pose &first = a.pose, &second = b.pose;
    return a.id == b.id &&
           (a.is_dynamic() ||
            Square(first.position - second.position) + Square(first.rotation.v - second.rotation.v) == 0);
  };
  const auto is_same_joint = [](const Joint& a, const Joint& b) {
    return a.motor.has_force == b.motor.has_force && a.motor.force == b.motor.force;
  };
  const Model &now = bodies.model(), &first = model.prototype->model();
  return bodies.next_id() == model.prototype->next_id() &&
         std::ranges::equal(now.bodies, first.bodies, is_same_body) &&
         std::ranges::equal(now.joints, first.joints, is_same_joint);
}

LaneState LaneStateOf(const RobotModel& model, const Parameters& parameters, const RigidSolver& bodies) {
  const Skeleton& skeleton = model.robots->skeleton;
  LaneState state{.coordinates = ReadCoordinates(skeleton, bodies),
                  .accelerations = std::vector<double>(skeleton.dofs.size()),
                  .forces = std::vector<AxisForces>(model.lanes->axes.size() + model.lanes->mimics.size()),
                  .progress = {.substeps = bodies.substeps()}};
  TakeMomenta(model, parameters, bodies, state.coordinates);
  for (uint32_t axis = 0; axis < model.lanes->axes.size(); ++axis) {
    const Motor* const motor = MotorOf(model, axis, bodies.model());
    state.inputs.push_back(
        motor == nullptr ? AxisInput<double>()
                         : AxisInput<double>{motor->effort, motor->held_effort, motor->target, motor->speed});
  }
  for (const Skeleton::Member& member : skeleton.members) {
    const Body& body = *bodies.FindBody(member.body);
    if (IsZero({body.force, body.torque})) continue;
    state.pushes.resize(model.def->bodies.size());
    state.pushes[member.body] = {body.force, body.torque};
  }
  return state;
}

std::unique_ptr<RigidSolver> GeneralSolverOf(const RobotModel& model, const LaneState& state,
                                             const Parameters& parameters, double time, Executor& executor) {
  LinkFrames frames;
  const Observer observer(model, state, parameters, frames);
  RigidSolver::Handover handover{time, state.progress.substeps};
  if (&parameters != model.first_parameters.get()) handover.properties = &parameters.properties;
  handover.contacts = ReportsOf(*model.lanes, state.touches);
  handover.mean_contacts = ReportsOf(*model.lanes, state.mean_touches);
  auto bodies = std::make_unique<RigidSolver>(*model.prototype);
  const auto move = [&](Model& general) {
    MoveBodies(model, state, observer, general);
    MoveJoints(model, state, observer, general);
  };
  bodies->TakeOver(handover, move, executor);
  return bodies;
}

}  // namespace orrery::rigid
