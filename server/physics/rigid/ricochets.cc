#include "server/physics/rigid/ricochets.h"

#include "absl/container/flat_hash_map.h"
#include "server/physics/geometry/distance.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/islands.h"
#include "server/physics/rigid/mechanisms.h"
#include "server/physics/rigid/narrow_phase.h"
#include "server/physics/rigid/readout.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

class Ricochets {
 public:
  Ricochets(Model& model, const BroadPhase& broad_phase, double dt)
      : model_(model), broad_phase_(broad_phase), dt_(dt) {}

  // A hit that would have gone `depth` into the other body moves this one by its share of 1 + e times that.
  void Hit(uint32_t index, const Body& other, double depth) {
    Body& body = model_.bodies[index];
    if (!body.is_dynamic() || body.pile_size > static_cast<int64_t>(kTuning.max_direct_mechanisms)) return;
    const double share = body.inverse_mass / (body.inverse_mass + other.inverse_mass);
    const double stray = (1 + std::max(body.restitution, other.restitution)) * share * depth;
    if (stray < std::max(model_.Margin(body.size, dt_), 1.2 * body.stray)) return;
    body.stray = stray;
    strays_.push_back(index);
  }

  // What a command or a spring may do to a body's path.
  void Drive(uint32_t index, double stray) {
    Body& body = model_.bodies[index];
    if (!(stray > body.stray + model_.Margin(body.size, dt_) / 2)) return;
    body.stray = std::min(stray, 1e3 * body.reach);
    strays_.push_back(index);
  }

  // The work is bounded, since an island that grows beyond that goes to the iterative solver.
  const std::vector<uint32_t>& Spread() {
    const size_t most = 2 * kTuning.max_direct_mechanisms + 8 * strays_.size();
    for (size_t i = 0; i < std::min(strays_.size(), most); ++i) {
      const uint32_t index = strays_[i];
      const Body& body = model_.bodies[index];
      for (uint32_t piece = body.first_piece; piece < body.first_piece + body.pieces; ++piece)
        SpreadFrom(index, model_.pieces[piece]);
    }
    return strays_;
  }

 private:
  // What hits a body cannot send it farther than itself, but for a light one that bounces off a heavy one.
  void SpreadFrom(uint32_t index, const Piece& piece) {
    const Body& body = model_.bodies[index];
    const Vec3 room = body.stray * Vec3{1, 1, 1};
    const Aabbf& box = piece.swept;
    broad_phase_.FindMovable(RoundedOutward({Vec3{box.min[0], box.min[1], box.min[2]} - room,
                                             Vec3{box.max[0], box.max[1], box.max[2]} + room}),
                             near_);
    for (const uint32_t found : near_) {
      YieldPoint(300);
      const Piece& other = model_.pieces[found];
      const Body& hit = model_.bodies[other.body];
      if (!hit.is_dynamic() || hit.stray >= body.stray || !broad_phase_.CanCollide(piece, other)) continue;
      const bool leads = piece.placed.convex->kind >= other.placed.convex->kind;
      const Separation gap =
          leads ? SeparationOf(piece.placed, other.placed) : SeparationOf(other.placed, piece.placed);
      const double closing =
          (leads ? 1 : -1) * Dot(body.velocity - hit.velocity, gap.normal) + piece.whirl + other.whirl;
      Hit(other.body, body, std::min(body.stray + dt_ * closing - std::max(gap.distance, 0.0), body.stray));
    }
  }

  Model& model_;
  const BroadPhase& broad_phase_;
  const double dt_;
  std::vector<uint32_t> strays_, near_;
};

// How far a joint's drives may take it from where its speed would, in radians or metres. `inertia` is along
// the joint.
double DrivenMove(const Joint& joint, double inertia, double dt) {
  const Motor& motor = joint.motor;
  const Drive& drive = joint.drives[0];
  const double mobility = dt * dt / (2 * inertia), way = std::abs(motor.target - joint.coordinate),
               stretch = std::abs(drive.rest - joint.coordinate);
  double move =
      std::abs(motor.Effort()) * mobility + std::min(drive.stiffness * stretch * mobility, 2 * stretch);
  if (motor.is_actuator > 0) {
    move += std::min(
        std::min(motor.stiffness * way + motor.damping * std::abs(motor.speed - joint.speed), motor.force) *
            mobility,
        2 * way + dt * std::abs(motor.speed - joint.speed));
  } else if (motor.HoldsSpeed()) {
    const double speed = motor.seeks_target > 0
                             ? std::copysign(std::min(motor.speed, kTuning.approach_rate * way),
                                             motor.target - joint.coordinate)
                             : motor.speed;
    move += std::min(motor.force * mobility, dt * std::abs(speed - joint.speed));
  }
  return std::min(move, drive.upper - drive.lower);
}

// A joint's move carries all the links beyond it. Any other drive, and any push, may move a whole mechanism.
void DriveMechanisms(const Model& model, double dt, Ricochets& ricochets) {
  const Mechanisms& mechanisms = *model.mechanisms;
  absl::flat_hash_map<uint32_t, double> shared;
  for (uint32_t i = 0; i < model.joints.size(); ++i) {
    YieldPoint(5);
    const bool is_in_tree = mechanisms.children[i] != kNone;
    if (is_in_tree && mechanisms.leaders[i] == kNone) continue;
    const Joint& joint = model.joints[is_in_tree ? mechanisms.leaders[i] : i];
    const Body& body = model.bodies[DynamicBodyOf(model, joint)];
    const double lever = joint.kind == JointKind::kHinge ? 2 * body.reach : 1;
    if (kDrivenRows[static_cast<size_t>(joint.kind)] != 1 ||
        model.is_moving[DynamicBodyOf(model, joint)] == 0)
      continue;
    shared[mechanisms.TreeOf(DynamicBodyOf(model, joint))->mechanism] +=
        lever * DrivenMove(joint, body.mass * lever * lever / 10, dt) *
        std::max(std::abs(model.joints[i].multiplier), 1.0);
  }
  for (const auto& [index, number] : mechanisms.tendons) {
    YieldPoint(200);
    const uint32_t body = DynamicBodyOf(model, model.joints[index]);
    if (model.is_moving[body] == 0) continue;
    Joint axis = model.tendons[number].axis;
    const JointState state = StateOf(model, model.tendons[number]).value_or(JointState());
    std::tie(axis.coordinate, axis.speed) = std::tie(state.coordinate, state.speed);
    const double lever = (model.joints[index].kind == JointKind::kHinge ? 2 * model.bodies[body].reach : 1) /
                         std::max(std::abs(model.tendons[number].terms[0].coefficient), 1e-6);
    shared[mechanisms.TreeOf(body)->mechanism] +=
        lever * DrivenMove(axis, model.bodies[body].mass * lever * lever / 10, dt);
  }
  std::vector<std::pair<double, double>> moves;  // Of each link's centre, and its turn.
  for (const Mechanisms::Tree& tree : mechanisms.trees()) {
    YieldPoint(10);
    if (tree.is_net || model.is_moving[mechanisms.link_bodies[tree.first]] == 0) continue;
    moves.assign(tree.count, {shared.contains(tree.mechanism) ? shared.at(tree.mechanism) : 0, 0});
    for (uint32_t i = 0; i < tree.count; ++i) {
      YieldPoint(10);
      const articulation::Link& link = mechanisms.links[tree.first + i];
      auto& [shift, turn] = moves[i];
      if (!link.is_root()) std::tie(shift, turn) = moves[i - link.parent_offset];
      if (turn > 0) shift += turn * Norm(link.parent_anchor);
      if (DegreesOfFreedom(link.type) == 1) {
        const Joint& joint = model.joints[mechanisms.link_joints[tree.first + i]];
        const bool turns = link.type == articulation::JointType::kHinge;
        const double own = link.armature + (turns ? link.moments.x : link.mass);
        (turns ? turn : shift) += DrivenMove(joint, joint.inertia > 0 ? joint.inertia : own, dt);
      }
      turn = std::min(turn, 2.0);
      if (shift + turn == 0) continue;
      shift += turn * Norm(link.anchor);
      const uint32_t body = mechanisms.link_bodies[tree.first + i];
      ricochets.Drive(body, shift + turn * model.bodies[body].reach);
    }
  }
}

}  // namespace

double LongestStepOfBounces(const Model& model) {
  if (!model.has_bounces || model.dynamic_bodies <= kTuning.max_direct_mechanisms) return HUGE_VAL;
  double rates = 0;
  size_t count = 0;
  for (const Pair& pair : model.pairs) {
    YieldPoint(10);
    if ((model.is_moving[pair.body_a] & model.is_moving[pair.body_b]) == 0) continue;
    const Body &a = model.bodies[pair.body_a], &b = model.bodies[pair.body_b];
    rates += math::Squared(std::max(a.restitution, b.restitution)) * Norm(b.velocity - a.velocity) /
             std::min(model.pieces[pair.a].size, model.pieces[pair.b].size);
    ++count;
  }
  return count > 2 * kTuning.max_direct_mechanisms
             ? kTuning.max_bounce_travel * static_cast<double>(count) / rates
             : HUGE_VAL;
}

void AllowForRicochets(Model& model, BroadPhase& broad_phase, double dt, bool may_be_pushed,
                       Executor& executor) {
  Ricochets ricochets(model, broad_phase, dt);
  DriveMechanisms(model, dt, ricochets);
  for (size_t i = 0; i < model.moving.size() && may_be_pushed; ++i) {
    YieldPoint(10);
    const Body& body = model.bodies[model.moving[i]];
    if (Square(body.force) + Square(body.torque) == 0) continue;
    ricochets.Drive(model.moving[i],
                    dt * dt / 2 * body.inverse_mass * Norm(body.force) +
                        body.reach * std::min(dt * dt / 2 * Norm(body.SpinFrom(body.torque)), 2.0));
  }
  const uint8_t least_hit = model.dynamic_bodies > kTuning.max_direct_scene ? 2 : 1;
  YieldPoint(2 * model.pairs.size());
  for (size_t i = 0; i < model.pairs.size(); ++i) {
    const Pair& pair = model.pairs[i];
    if (pair.is_hit < least_hit) continue;
    YieldPoint(100);
    const double depth = DepthOfHit(model, pair, model.contacts[i], dt);
    ricochets.Hit(pair.body_a, model.bodies[pair.body_b], depth);
    ricochets.Hit(pair.body_b, model.bodies[pair.body_a], depth);
  }
  std::vector<uint32_t> strays = ricochets.Spread(), sleeping_islands;
  if (strays.empty()) return;
  std::vector<uint8_t> has_strayed(model.bodies.size());
  std::erase_if(strays, [&](uint32_t body) { return std::exchange(has_strayed[body], 1) != 0; });
  for (const uint32_t body : strays) sleeping_islands.push_back(model.bodies[body].sleeping_island);
  WakeIslands(model, std::move(sleeping_islands));
  broad_phase.Update(strays, dt, executor);
  UpdateContactsOf(model, has_strayed, dt, executor);
}

}  // namespace orrery::rigid
