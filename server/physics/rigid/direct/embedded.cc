#include "server/physics/rigid/direct/embedded.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/solver/workspace.h"

namespace orrery::rigid {
namespace {

Twist TwistOf(const SpatialVector& vector) { return {vector.linear.xyz(), vector.angular.xyz()}; }

}  // namespace

void EmbeddedMechanism::Load(Model& model, const Members& members, std::vector<uint32_t>& places, double h) {
  h_ = h;
  island_.pushes.clear();
  island_.Load(model, members, places, h);
  island_.forest().Store();
}

void EmbeddedMechanism::Start(Workspace& work, std::span<const uint32_t> slots) {
  work_ = &work;
  const Forest& forest = island_.forest();
  const size_t count = forest.links.size();
  slots_.resize(count);
  steady_.resize(count);
  written_.resize(count);
  rotations_.resize(count);
  island_.pushes.assign(count, {});
  sudden_.assign(count, {});
  turns_.assign(count, {});
  for (size_t i = 0; i < count; ++i) {
    YieldPoint(30);
    slots_[i] = slots[forest.bodies[i]];
    steady_[i] = ImpulseOf(i, TwistOf(work.warm[slots_[i]]));
  }
  WriteVelocities();
}

// The contacts keep the inertia that the slot has at the step's start.
Impulse EmbeddedMechanism::ImpulseOf(size_t link, const Twist& change) const {
  const Quat& rotation = island_.forest().BodyAt(link).pose.rotation;
  const Vec3 own = rotation.Inverse() * change.spin, inverse = work_->attitude[slots_[link]].angular.xyz();
  return {change.velocity / work_->velocity[slots_[link]].linear.w,
          rotation * Vec3{own.x / inverse.x, own.y / inverse.y, own.z / inverse.z}};
}

void EmbeddedMechanism::WriteVelocities() {
  for (size_t i = 0; i < slots_.size(); ++i) {
    YieldPoint(10);
    const Twist& twist = island_.forest().states[i].twist;
    SpatialVector& velocity = work_->velocity[slots_[i]];
    velocity = {ToFloat4(twist.velocity, velocity.linear.w), ToFloat4(twist.spin)};
    written_[i] = TwistOf(velocity);
  }
}

// As for the other bodies, what a pass adds is given at once, and again in each later substep.
void EmbeddedMechanism::TakeChanges(bool repeats) {
  for (size_t i = 0; i < slots_.size(); ++i) {
    YieldPoint(30);
    const Impulse change = ImpulseOf(i, TwistOf(work_->velocity[slots_[i]]) - written_[i]);
    (repeats ? steady_[i] : sudden_[i]) += change;
    if (repeats) island_.pushes[i] += change;
  }
}

void EmbeddedMechanism::TakeImpacts() { TakeChanges(/*repeats=*/false); }

void EmbeddedMechanism::GuessFirstKick() {
  for (size_t i = 0; i < slots_.size(); ++i) {
    island_.pushes[i] = std::exchange(sudden_[i], {});
    island_.pushes[i] += 0.5 * steady_[i];
    rotations_[i] = island_.forest().states[i].pose.rotation;
  }
  island_.LookAhead(/*has_events=*/false);
  island_.HasRows(h_, /*is_wary=*/true);
  island_.PlanFirstKick();
  island_.Kick();
  WriteVelocities();
}

// The second kick has the other half of what the first began with.
void EmbeddedMechanism::Move() {
  for (size_t i = 0; i < slots_.size(); ++i) sudden_[i] = 0.5 * steady_[i];
  TakeChanges(/*repeats=*/true);
  island_.Move();
  island_.Collide();
}

void EmbeddedMechanism::GuessSecondKick() {
  const Forest& forest = island_.forest();
  for (size_t i = 0; i < slots_.size(); ++i) {
    YieldPoint(60);
    const Pose& pose = forest.states[i].pose;
    turns_[i] += TurnBetween(rotations_[i], pose.rotation);
    work_->shift[slots_[i]] = {ToFloat4(pose.position - forest.BodyAt(i).pose.position), ToFloat4(turns_[i])};
    island_.pushes[i] = std::exchange(sudden_[i], {});
  }
  island_.LookAhead(/*has_events=*/false);
  island_.PlanSecondKick();
  island_.Kick();
  WriteVelocities();
}

void EmbeddedMechanism::FinishSubstep(bool is_last) {
  TakeChanges(/*repeats=*/true);
  island_.Kick();
  island_.FinishSubstep();
  if (is_last) island_.FindJointForces();
  if (island_.NeedsProjection()) island_.Project(h_);
  WriteVelocities();
}

}  // namespace orrery::rigid
