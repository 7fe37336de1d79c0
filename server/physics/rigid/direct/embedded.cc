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

// A link that stood in with its own mass would take many passes to bear a heavy tree. So each gets a bound on
// its true mobility, by Gershgorin's theorem, unless its own is less. The links of a tree give way together,
// so they share that.
void EmbeddedMechanism::SetMasses(Workspace& work, std::span<const uint32_t> slots,
                                  std::span<const uint8_t> is_touched) {
  constexpr size_t kMostLinks = 8;  // With more in contact, each bears little.
  constexpr double kLeastShare =
      0.05;  // Of the tree's own mobility. Impulses are read from changes of 32-bit velocities.
  work_ = &work;
  Forest& forest = island_.forest();
  slots_.clear();
  for (size_t i = 0; i < forest.links.size(); ++i) slots_.push_back(slots[forest.bodies[i]]);
  std::vector<uint32_t> touched;
  for (const Forest::Tree& tree : forest.trees) {
    touched.clear();
    for (uint32_t i = tree.first; i < tree.first + tree.count; ++i) {
      if (is_touched[slots_[i]] != 0) touched.push_back(i);
    }
    if (tree.is_lone() || touched.empty() || touched.size() > kMostLinks) continue;
    forest.PrepareMobilities(tree);
    for (size_t k = 0; k < touched.size(); ++k) {
      const Body& body = forest.BodyAt(touched[k]);
      const Mat3 axes = body.pose.rotation.Matrix();
      const articulation::Mat6 mobility = forest.mobilities().MobilityOf(touched[k]);
      const Mat3 turning = {{articulation::SecondHalf(mobility[3]), articulation::SecondHalf(mobility[4]),
                             articulation::SecondHalf(mobility[5])}};
      const auto sum = [&](const Vec3& row) {
        return static_cast<double>(touched.size()) * Dot(Abs(row), {1, 1, 1});
      };
      double linear = 0;
      Vec3 angular;
      for (int axis = 0; axis < 3; ++axis) {
        linear = std::max(linear, sum(articulation::FirstHalf(mobility[axis])));
        angular[axis] = sum(axes.Into(turning * axes[axis]));
      }
      const double least = kLeastShare / tree.mass;
      work.velocity[slots_[touched[k]]].linear.w = work.mark[slots_[touched[k]]].linear.w =
          static_cast<float>(std::min(linear + least, body.inverse_mass));
      work.attitude[slots_[touched[k]]].angular =
          ToFloat4(Min(angular + least / (body.reach * body.reach) * Vec3{1, 1, 1}, body.inverse_inertia));
    }
  }
}

void EmbeddedMechanism::Start() {
  const size_t count = slots_.size();
  steady_.resize(count);
  written_.resize(count);
  rotations_.resize(count);
  island_.pushes.assign(count, {});
  sudden_.assign(count, {});
  turns_.assign(count, {});
  for (size_t i = 0; i < count; ++i) {
    YieldPoint(30);
    steady_[i] = ImpulseOf(i, TwistOf(work_->warm[slots_[i]]));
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
