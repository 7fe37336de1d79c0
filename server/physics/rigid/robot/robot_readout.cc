// The arrays of a RobotSolver.
#include <cstring>

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/robot/lanes/stepper.h"
#include "server/physics/rigid/robot/robot_solver.h"

namespace orrery::rigid {
namespace {

// Writes every `stride`th row of an array that has `rows`.
void WriteRows(std::span<const double> all, size_t rows, size_t stride, std::span<std::byte> out) {
  const size_t columns = all.size() / rows;
  for (size_t row = 0; row < rows; row += stride)
    std::memcpy(&out[row / stride * columns * sizeof(double)], &all[row * columns], columns * sizeof(double));
}

void WritePicked(std::span<const double> all, std::span<const uint32_t> places, size_t stride,
                 std::span<std::byte> out) {
  std::byte* to = out.data();
  for (size_t i = 0; i < places.size(); i += stride, to += sizeof(double))
    std::memcpy(to, &all[places[i]], sizeof(double));
}

std::span<const Body> ShownBodies(const RigidSolver& bodies) {
  return std::span(bodies.model().bodies).last(bodies.Rows(0, body_array::kId));
}

}  // namespace

size_t RobotSolver::Rows(size_t group, size_t array) const {
  const ArrayInfo& info = Groups()[group].arrays[array];
  if (!info.rows_vary) return info.shape[0];
  return View().Rows(group, array);
}

std::vector<double> RobotSolver::Diagnostics(size_t group, Executor& executor) const {
  return group == 0 ? View().Diagnostics(group, executor) : std::vector<double>();
}

// Returns false for an array that only a view has.
bool RobotSolver::ReadFromLanes(size_t array, size_t stride, std::span<std::byte> out) const {
  std::byte* to = out.data();
  const auto write = [&](const auto& value) {
    std::memcpy(to, &value, sizeof(value));
    to += sizeof(value);
  };
  const std::vector<BodyDef>& bodies = model_->def->bodies;
  if (array < body_array::kContactForce) {
    const Observer observer = Observe();
    for (size_t id = 0; id < bodies.size(); id += stride)
      to = WriteBodyRow(array, observer.LaneBody(static_cast<uint32_t>(id)), *bodies[id].shape, to);
  } else if (array == body_array::kContactForce) {
    const std::vector<Vec3> forces = Observe().LaneContactForces();
    for (size_t id = 0; id < bodies.size(); id += stride) write(forces[id]);
  } else if ((array == body_array::kJointPosition || array == body_array::kJointSpeed) &&
             model_->has_only_axes) {
    for (size_t id = 0, rows = Rows(0, array); id < rows; id += stride) {
      const Skeleton::Link& link = robots().skeleton.LinkOf({false, static_cast<uint32_t>(id)});
      write(array == body_array::kJointPosition ? lanes_.coordinates.positions[link.first_position]
                                                : lanes_.coordinates.velocities[link.first_dof]);
    }
  }
  return to != out.data();
}

void RobotSolver::ReadArray(size_t group, size_t array, size_t stride, std::span<std::byte> out,
                            Executor& executor) const {
  if (out.empty()) return;
  if (group == 1) {
    const SensorDef& sensor = robots().sensors[array];
    return WriteRows(ReadSensor(sensor, Observe(), sensor.casts_rays() ? &View() : nullptr, executor),
                     Rows(group, array), stride, out);
  }
  if (array < body_array::kCount) {
    if (!is_in_lanes() || status_.is_as_made != 0 || !ReadFromLanes(array, stride, out))
      (status_.is_as_made != 0 ? Structure() : View()).ReadArray(group, array, stride, out, executor);
    return;
  }
  // All bits set are a NaN.
  if (!is_in_lanes() && array != robot_array::kControl && array != robot_array::kContactWrench &&
      !HasAllLinks())
    return static_cast<void>(std::memset(out.data(), 0xff, out.size()));
  if (array == robot_array::kJacobian) return ReadJacobians(stride, out);
  if (array > robot_array::kQvel)
    return WriteRows(ReadRobotArray(array, executor), Rows(group, array), stride, out);
  const Coordinates read = is_in_lanes() ? Coordinates() : ReadState();
  const Coordinates& state = is_in_lanes() ? lanes_.coordinates : read;
  if (array == robot_array::kQpos) return WritePicked(state.positions, robots().all.positions, stride, out);
  WritePicked(state.velocities, robots().all.dofs, stride, out);
}

Coordinates RobotSolver::ReadState() const {
  return is_in_lanes() ? lanes_.coordinates : ReadCoordinates(robots().skeleton, *general_);
}

bool RobotSolver::HasAllLinks() const {
  return robots().IsIntact(robots().all, [&](uint32_t id) { return Structure().FindBody(id) != nullptr; });
}

std::vector<double> RobotSolver::ReadRobotArray(size_t array, Executor& executor) const {
  if (array == robot_array::kControl) return controls_;
  if (array == robot_array::kActuatorEffort) return ReadEfforts();
  if (array == robot_array::kContactWrench) return ReadContactWrenches();
  if (array < robot_array::kJacobian) return ReadEquation(array);
  return FindDerivative(array == robot_array::kControlDerivative, executor);
}

std::vector<double> RobotSolver::ReadEfforts() const {
  const Skeleton& skeleton = robots().skeleton;
  const Observer observer = Observe();
  std::vector<double> efforts(skeleton.dofs.size()), picked;
  for (const uint32_t dof : robots().all.joint_dofs) {
    YieldPoint(100);
    efforts[dof] = observer.ReadJoint(robots().JointOf(dof)).value_or(AxisReading()).effort;
  }
  const std::vector<Tendon>& tendons = model_->def->tendons;
  for (uint32_t i = 0; i < tendons.size(); ++i) {
    YieldPoint(100 * tendons[i].terms.size());
    const double effort = observer.ReadTendon(i).value_or(AxisReading()).effort;
    for (const auto& [joint, coefficient] : tendons[i].terms) {
      if (skeleton.MemberAt(joint) != kNone)
        efforts[skeleton.LinkOf({false, joint}).first_dof] += coefficient * effort;
    }
  }
  picked.reserve(robots().all.dofs.size());
  for (const uint32_t dof : robots().all.dofs) picked.push_back(efforts[dof]);
  return picked;
}

std::vector<double> RobotSolver::ReadContactWrenches() const {
  const Observer observer = Observe();
  const std::span<const Body> bodies = ShownBodies(Structure());
  std::vector<double> wrenches(6 * bodies.size());
  observer.ForContacts([&](const ContactLoad& contact) {
    for (const auto& [id, sign] : {std::pair(contact.a, -1.0), {contact.b, 1.0}}) {
      if (id == kNone) continue;
      const size_t at = 6 * static_cast<size_t>(Structure().FindBody(id) - bodies.data());
      const Vec3 arm = contact.position - observer.PrincipalFrame(id).value_or(MovingFrame()).pose.position;
      Put(VectorAt(wrenches, at) + sign * contact.force, wrenches, at);
      Put(VectorAt(wrenches, at + 3) + sign * (contact.torque + Cross(arm, contact.force)), wrenches, at + 3);
    }
  });
  return wrenches;
}

std::vector<double> RobotSolver::ReadEquation(size_t array) const {
  const Skeleton& skeleton = robots().skeleton;
  const EquationOfMotion equation =
      is_in_lanes() ? FindEquationOfMotion(skeleton, model_->lanes->rests, **parameters_, lanes_.coordinates)
                    : FindEquationOfMotion(skeleton, RestsOf(skeleton, general_.get()),
                                           ParametersOf(skeleton, general_->GetProperties()), ReadState());
  std::vector<double> picked;
  for (const uint32_t row : robots().all.dofs) {
    if (array == robot_array::kBiasForce) picked.push_back(equation.bias_forces[row]);
    for (size_t i = 0; i < robots().all.dofs.size() && array == robot_array::kMassMatrix; ++i)
      picked.push_back(equation.mass_matrix[row * skeleton.dofs.size() + robots().all.dofs[i]]);
  }
  return picked;
}

void RobotSolver::ReadJacobians(size_t stride, std::span<std::byte> out) const {
  const Skeleton& skeleton = robots().skeleton;
  LinkFrames frames;
  FindLinkFrames(skeleton, ReadState(), {}, is_in_lanes() ? nullptr : general_.get(), frames);
  const std::vector<uint32_t>& dofs = robots().all.dofs;
  const std::span<const Body> bodies = ShownBodies(Structure());
  std::vector<double> jacobian(6 * dofs.size());
  std::vector<Twist> twists;
  for (size_t row = 0; row < bodies.size(); row += stride) {
    YieldPoint(50 * dofs.size());
    twists.assign(skeleton.dofs.size(), {});
    const uint32_t index = skeleton.MemberOf(bodies[row].id);
    if (index != kNone && skeleton.links[skeleton.members[index].link].last_dof != kNone) {
      const Skeleton::Member& member = skeleton.members[index];
      const Vec3 origin = frames[member.link].pose * member.given_pose.position;
      for (const uint32_t dof : skeleton.ChainOf(skeleton.links[member.link].last_dof))
        twists[dof] = TwistOfDof(skeleton, frames, dof, origin);
    }
    for (size_t i = 0; i < dofs.size(); ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        jacobian[axis * dofs.size() + i] = twists[dofs[i]].velocity[axis];
        jacobian[(3 + axis) * dofs.size() + i] = twists[dofs[i]].spin[axis];
      }
    }
    std::memcpy(&out[row / stride * jacobian.size() * sizeof(double)], jacobian.data(),
                jacobian.size() * sizeof(double));
  }
}

}  // namespace orrery::rigid
