// The changes that a scene or a client makes between steps.
#include <utility>

#include "server/physics/base/check.h"
#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/readout.h"
#include "server/physics/rigid/rigid_solver.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {
namespace {

// Small things fall through their own size sooner, so their contacts are looked for more often. A link needs
// only its pairs from that.
double LongestStride(const Model& model) {
  double size = HUGE_VAL;
  for (uint32_t i = 0; i < model.bodies.size(); ++i) {
    YieldPoint(10);
    if (model.bodies[i].is_dynamic())
      size = std::min(size, model.bodies[i].size * (model.mechanisms->IsArticulated(i) ? 4 : 1));
  }
  return std::clamp(0.2 * std::sqrt(size / (Norm(model.gravity) + 1e-30)), 1.0 / 960,
                    model.medium.Drags() ? kTuning.max_dragged_step : 1.0 / 60);
}

// The body itself, or for a massless frame, the heaviest body that other frames lead to.
uint32_t NearestWithMass(const Model& model, uint32_t body) {
  constexpr size_t kMostFrames = 8;
  const auto is_frame = [&](uint32_t index) {
    return model.bodies[index].is_dynamic() && model.bodies[index].mass <= kLeastMass;
  };
  std::vector<uint32_t> found = {body};
  for (size_t i = 0; i < std::min(found.size(), kMostFrames); ++i) {
    for (size_t j = 0; j < model.joints.size() && is_frame(found[i]); ++j) {
      YieldPoint(10);
      const Joint& joint = model.joints[j];
      const uint32_t other = joint.a + joint.b - found[i];
      if ((joint.a == found[i] || joint.b == found[i]) && std::ranges::count(found, other) == 0)
        found.push_back(other);
    }
  }
  return std::ranges::max(found, {}, [&](uint32_t index) { return model.bodies[index].mass; });
}

}  // namespace

uint32_t RigidSolver::BodyIndex(uint32_t id) const {
  const auto first = model_.bodies.begin();
  return static_cast<uint32_t>(
      std::ranges::lower_bound(first + progress_.first_shown, model_.bodies.end(), id, {}, &Body::id) -
      first);
}

uint32_t RigidSolver::JointIndex(uint32_t id) const {
  return static_cast<uint32_t>(std::ranges::lower_bound(model_.joints, id, {}, &Joint::id) -
                               model_.joints.begin());
}

const Body* RigidSolver::FindBody(uint32_t id) const {
  const uint32_t index = BodyIndex(id);
  return index < model_.bodies.size() && model_.bodies[index].id == id ? &model_.bodies[index] : nullptr;
}

const Joint* RigidSolver::FindJoint(uint32_t id) const {
  const uint32_t index = JointIndex(id);
  return index < model_.joints.size() && model_.joints[index].id == id ? &model_.joints[index] : nullptr;
}

void RigidSolver::SetMass(double mass, const Shape& shape, Body& body) {
  body.mass = mass;
  body.inverse_mass = 1 / mass;
  body.inverse_inertia = Vec3{1 / shape.moments.x, 1 / shape.moments.y, 1 / shape.moments.z} / mass;
}

void RigidSolver::Add(const BodyDef& def) {
  YieldPoint(300);
  MakeRoom(model_.bodies);
  MakeRoom(model_.pieces, def.shape->pieces.size());
  const Shape& shape = *shapes_.emplace_back(def.shape);
  const auto index = static_cast<uint32_t>(model_.bodies.size());
  Body& body = model_.bodies.emplace_back(Body{.pose = def.pose * shape.frame,
                                               .velocity = def.velocity,
                                               .spin = def.spin,
                                               .reach = shape.reach,
                                               .size = shape.size,
                                               .friction = def.friction,
                                               .restitution = def.restitution,
                                               .first_friction = def.friction,
                                               .rolling = def.rolling_resistance * shape.size / 2,
                                               .motion = def.motion,
                                               .id = progress_.next_id++,
                                               .shape = def.shape_number,
                                               .first_piece = static_cast<uint32_t>(model_.pieces.size()),
                                               .pieces = static_cast<uint32_t>(shape.pieces.size()),
                                               .group = def.group,
                                               .mask = def.mask});
  if (body.is_dynamic()) SetMass(def.mass, shape, body);
  if (def.path || def.track) Launch(def, body);
  for (const Convex& convex : shape.pieces) {
    YieldPoint(100);
    model_.pieces.push_back({.body = index, .placed = {convex, {}}});
  }
  MakeRoom(model_.loose, shape.pieces.size());
  model_.loose.resize(model_.pieces.size(), Aabbf::Empty());
  model_.is_moving.push_back(1);
  has_new_parts_ = true;
}

void RigidSolver::AddJoint(const JointDef& def) {
  Joint joint{.a = def.base == kNone ? 0 : BodyIndex(def.base),
              .b = BodyIndex(def.body),
              .kind = def.kind,
              .id = static_cast<uint32_t>(model_.joints.size()),
              .leader = def.leader,
              .is_hidden = def.is_hidden ? 1U : 0,
              .length = def.length,
              .coordinate = def.start,
              .armature = def.armature,
              .multiplier = def.multiplier,
              .offset = def.offset,
              .motor = def.motor,
              .drives = def.drives};
  joint.frame_a = model_.bodies[joint.a].pose.Inverse() * Pose{def.base_anchor, Quat::FromZ(def.axis)};
  joint.frame_b = model_.bodies[joint.b].pose.Inverse() * Pose{def.anchor, Quat::FromZ(def.axis)};
  const Vec3 back = {0, 0, -def.start};
  if (def.start != 0)
    joint.frame_a = joint.frame_a * (def.kind == JointKind::kHinge ? Pose{{}, Quat::Turn(back)} : Pose{back});
  joint.speed = StateOf(model_, joint).speed;
  YieldPoint(1000);
  MakeRoom(model_.joints);
  model_.joints.push_back(joint);
}

// A force without limit would tear the joint apart when it met something that cannot move.
void RigidSolver::GiveMotor(uint32_t joint_id) {
  Joint& joint = model_.joints[JointIndex(joint_id)];
  if (std::exchange(joint.motor.has_force, 1) != 0) return;
  double load = 0;
  for (const auto& [index, frame] : {std::pair{joint.a, joint.frame_a}, {joint.b, joint.frame_b}}) {
    const Body& body = model_.bodies[NearestWithMass(model_, index)];
    const double arm = Norm(model_.bodies[index].pose * frame.position - body.pose.position);
    load += body.mass * (joint.kind == JointKind::kHinge ? std::max(body.reach / 2, arm) : 1);
  }
  joint.motor.force = 1000 * load;
}

Body& RigidSolver::Wake(uint32_t id) {
  may_be_pushed_ = true;
  const uint32_t index = BodyIndex(id);
  Body& body = model_.bodies[index];
  islands_to_wake_.push_back(body.sleeping_island);
  body.still_time = 0;
  model_.is_moving[index] = 1;
  return body;
}

Motor& RigidSolver::WakeJoint(uint32_t id) {
  may_be_pushed_ = true;
  Joint& joint = model_.joints[JointIndex(id)];
  Wake(model_.bodies[model_.bodies[joint.b].is_dynamic() ? joint.b : joint.a].id);
  return joint.motor;
}

Motor& RigidSolver::WakeTendon(uint32_t index) {
  Tendon& tendon = model_.tendons[index];
  if (FindJoint(tendon.terms[0].joint) != nullptr) WakeJoint(tendon.terms[0].joint);
  return tendon.axis.motor;
}

void RigidSolver::PutBody(uint32_t id, const Pose& pose, const Twist& twist) {
  SettleJoints();
  const uint32_t index = BodyIndex(id);
  Displace(index, pose);
  std::tie(model_.bodies[index].velocity, model_.bodies[index].spin) = std::tie(twist.velocity, twist.spin);
}

void RigidSolver::PutJoint(uint32_t id, double coordinate, double speed) {
  Joint& joint = model_.joints[JointIndex(id)];
  std::tie(joint.coordinate, joint.speed) = std::tie(coordinate, speed);
}

void RigidSolver::Displace(uint32_t index, const Pose& pose) {
  Wake(model_.bodies[index].id).pose = {pose.position, pose.rotation.Normalized()};
  displaced_.push_back(index);
}

void RigidSolver::Merge(uint32_t id, const Placement& placement, Placements& placements) const {
  YieldPoint(200);
  const uint32_t index = BodyIndex(id);
  Placement& all = placements
                       .try_emplace(index, Placement{.origin = shapes_[index]->frame.Inverse(),
                                                     .order = placements.size()})
                       .first->second;
  if (placement.position) all.position = placement.position;
  if (placement.rotation) all.rotation = placement.rotation;
  if (placement.velocity) all.velocity = placement.velocity;
  if (placement.spin) all.spin = placement.spin;
}

void RigidSolver::Place(uint32_t id, const Placement& placement) { Merge(id, placement, placements_); }

std::optional<Poser::Miss> RigidSolver::TryPlacements(std::span<const uint32_t> removed,
                                                      std::span<const std::pair<uint32_t, Placement>> given) {
  Placements placements;
  for (const auto& [id, placement] : given) {
    if (id < progress_.next_id) Merge(id, placement, placements);
  }
  for (const Members& mechanism : MechanismsOf(model_, placements)) {
    const auto loses = [&](uint32_t joint) {
      YieldPoint(10 * removed.size());
      return std::ranges::any_of(removed, [&](uint32_t id) {
        return id == model_.bodies[model_.joints[joint].a].id ||
               id == model_.bodies[model_.joints[joint].b].id;
      });
    };
    if (std::ranges::any_of(mechanism.joints, loses)) continue;
    if (const auto miss = Poser(model_, mechanism, placements).FindPoses())
      return Poser::Miss{model_.bodies[miss->body].id, miss->distance, miss->angle};
  }
  return std::nullopt;
}

void RigidSolver::ApplyPlacements() {
  if (placements_.empty()) return;
  const Placements placements = std::exchange(placements_, {});
  for (const Members& mechanism : MechanismsOf(model_, placements)) {
    Poser poser(model_, mechanism, placements);
    poser.FindPoses();
    poser.FindVelocities();
    poser.Store();
    for (const uint32_t index : mechanism.bodies) {
      YieldPoint(100);
      Wake(model_.bodies[index].id);
      if (poser.has_moved()) displaced_.push_back(index);
    }
  }
  for (const auto& [index, placement] : placements) {
    YieldPoint(200);
    Body& body = Wake(model_.bodies[index].id);
    if (!model_.joints.empty() && model_.mechanisms->IsArticulated(index)) continue;
    const Pose now = body.pose * placement.origin;
    if (placement.position || placement.rotation)
      Displace(index,
               Pose{placement.position.value_or(now.position), placement.rotation.value_or(now.rotation)} *
                   shapes_[index]->frame);
    body.velocity = placement.velocity.value_or(body.velocity);
    body.spin = placement.spin.value_or(body.spin);
  }
}

void RigidSolver::SettleJoints() {
  for (const uint32_t id : std::exchange(pushed_, {})) Place(id, {});
  ApplyPlacements();
}

const Vec3& RigidSolver::CenterOf(uint32_t id) {
  ApplyPlacements();
  return model_.bodies[BodyIndex(id)].pose.position;
}

// The joints of a body take up its impulse when the edits end.
void RigidSolver::Push(uint32_t id, const Impulse& load, const Impulse& impulse) {
  ApplyPlacements();
  Body& body = Wake(id);
  body.force += load.linear;
  body.torque += load.angular;
  body.velocity += body.inverse_mass * impulse.linear;
  body.spin += body.SpinFrom(impulse.angular);
  if (!IsZero(impulse) && !model_.joints.empty()) pushed_.push_back(id);
}

void RigidSolver::Remove(uint32_t id) {
  SettleJoints();
  std::erase_if(travellers_, [&](const Traveller& traveller) { return traveller.id == id; });
  removed_.push_back(BodyIndex(id));
  ORRERY_DCHECK(removed_.back() < model_.bodies.size() && model_.bodies[removed_.back()].id == id);
  Displace(removed_.back(), model_.bodies[removed_.back()].pose);
  has_new_parts_ = true;
}

// The bodies that move with `body` if the joint is cut, in order. Nothing if they are tied to what cannot
// move, or to the joint's other side.
std::optional<std::vector<uint32_t>> RigidSolver::SideOf(uint32_t joint, uint32_t body) const {
  const auto bodies = static_cast<uint32_t>(model_.bodies.size());
  UnionFind sets(bodies);
  for (uint32_t i = 0; i < bodies; ++i) {
    YieldPoint(10);
    if (!model_.bodies[i].is_dynamic()) sets.Unite(0, i);
  }
  for (uint32_t j = 0; j < model_.joints.size(); ++j) {
    YieldPoint(30);
    const Joint& other = model_.joints[j];
    if (j != joint && other.kind != JointKind::kTether) sets.Unite(other.a, other.b);
  }
  const uint32_t root = sets.Root(body);
  if (root == 0 || sets.Root(model_.joints[joint].a) == sets.Root(model_.joints[joint].b))
    return std::nullopt;
  std::vector<uint32_t> side;
  for (uint32_t i = 0; i < bodies; ++i) {
    YieldPoint(10);
    if (sets.Root(i) == root) side.push_back(i);
  }
  return side;
}

bool RigidSolver::IsInLoop(uint32_t joint_id) const {
  const uint32_t joint = JointIndex(joint_id);
  return !SideOf(joint, model_.joints[joint].a) && !SideOf(joint, model_.joints[joint].b);
}

// The joints that mimic it go along.
void RigidSolver::SetJoint(uint32_t id, double coordinate, const std::optional<double>& speed) {
  SettleJoints();
  struct Move {
    uint32_t id;
    double coordinate;
    std::optional<double> speed;
  };
  std::vector<Move> moves = {{id, coordinate, speed}};
  for (size_t i = 0; i < moves.size(); ++i) {
    const Move move = moves[i];
    MoveJoint(JointIndex(move.id), move.coordinate, move.speed);
    for (const Joint& joint : model_.joints) {
      YieldPoint(10);
      if (joint.leader == move.id && joint.id != id && !IsInLoop(joint.id))
        moves.push_back({joint.id, joint.multiplier * move.coordinate + joint.offset,
                         move.speed ? std::optional(joint.multiplier * *move.speed) : std::nullopt});
    }
  }
}

// Of a tree that is free, the side with the first body stays.
void RigidSolver::MoveJoint(uint32_t index, double coordinate, const std::optional<double>& speed) {
  Joint& joint = model_.joints[index];
  const auto side_a = SideOf(index, joint.a), side_b = SideOf(index, joint.b);
  const bool moves_b = side_b && (!side_a || side_a->front() < side_b->front());
  const Body& parent = model_.bodies[moves_b ? joint.a : joint.b];
  const Pose frame = parent.pose * (moves_b ? joint.frame_a : joint.frame_b);
  const Vec3 axis = frame.rotation * Vec3{0, 0, moves_b ? 1.0 : -1.0};
  const JointState state = StateOf(model_, joint);
  const Vec3 move = (coordinate - state.coordinate) * axis,
             boost = (speed.value_or(state.speed) - state.speed) * axis;
  const bool turns = joint.kind == JointKind::kHinge;
  const Quat turn = turns ? Quat::Turn(move) : Quat();
  const Pose change{turns ? frame.position - turn * frame.position : move, turn};
  for (const uint32_t member : (moves_b ? side_b : side_a).value_or(std::vector<uint32_t>())) {
    YieldPoint(200);
    Body& body = model_.bodies[member];
    const Vec3 own = body.velocity - parent.VelocityAt(body.pose.position - parent.pose.position);
    Displace(member, change * body.pose);
    body.velocity = parent.VelocityAt(body.pose.position - parent.pose.position) + turn * own +
                    (turns ? Cross(boost, body.pose.position - frame.position) : boost);
    body.spin = parent.spin + turn * (body.spin - parent.spin) + (turns ? boost : Vec3());
  }
  joint.coordinate = coordinate;
  joint.speed = speed.value_or(state.speed);
}

void RigidSolver::Compact() {
  std::vector<uint32_t> new_body(model_.bodies.size()), new_piece(model_.pieces.size());
  for (const uint32_t index : removed_) new_body[index] = kNone;
  std::vector<Vec3> contact_forces = model_.contact_forces.Read(model_);
  uint32_t bodies = 0, pieces = 0;
  for (uint32_t i = 0; i < new_body.size(); ++i) {
    YieldPoint(50);
    if (new_body[i] == kNone) continue;
    Body& body = model_.bodies[bodies] = model_.bodies[i];
    const uint32_t first = std::exchange(body.first_piece, pieces);
    for (uint32_t piece = first; piece < first + body.pieces; ++piece) {
      YieldPoint(50);
      (model_.pieces[pieces] = model_.pieces[piece]).body = bodies;
      model_.loose[pieces] = model_.loose[piece];
      new_piece[piece] = pieces++;
    }
    shapes_[bodies] = shapes_[i];
    contact_forces[bodies] = contact_forces[i];
    model_.is_moving[bodies] = model_.is_moving[i];
    new_body[i] = bodies++;
  }
  model_.bodies.resize(bodies);
  shapes_.resize(bodies);
  contact_forces.resize(bodies);
  model_.contact_forces.Set(std::move(contact_forces));
  model_.is_moving.resize(bodies);
  model_.pieces.resize(pieces);
  model_.loose.resize(pieces);

  // Without a weld, bodies may collide that have no pair. So all pairs are found anew.
  const auto is_lost_weld = [&](const Joint& joint) {
    return joint.kind == JointKind::kWeld && (new_body[joint.a] == kNone || new_body[joint.b] == kNone);
  };
  if (std::ranges::any_of(model_.joints, is_lost_weld)) {
    model_.pairs.clear();
    std::ranges::fill(model_.loose, Aabbf::Empty());
    std::ranges::fill(model_.is_moving, 1);
    for (Body& body : model_.bodies) body.sleeping_island = kNone;
  }
  size_t pairs = 0;
  for (size_t i = 0; i < model_.pairs.size(); ++i) {
    YieldPoint(50);
    Pair pair = model_.pairs[i];
    pair.a = new_piece[pair.a];
    pair.b = new_piece[pair.b];
    pair.body_a = new_body[pair.body_a];
    pair.body_b = new_body[pair.body_b];
    if (pair.body_a == kNone || pair.body_b == kNone) continue;
    model_.contacts[pairs] = model_.contacts[i];
    model_.pairs[pairs++] = pair;
  }
  model_.pairs.resize(pairs);
  model_.contacts.resize(pairs);
  for (Joint& joint : model_.joints) {
    YieldPoint(20);
    joint.a = new_body[joint.a];
    joint.b = new_body[joint.b];
  }
  std::erase_if(model_.joints, [](const Joint& joint) { return joint.a == kNone || joint.b == kNone; });
}

void RigidSolver::TakeInParts() {
  if (!removed_.empty()) Compact();
  ListMoving(model_);
  if (std::exchange(has_new_parts_, false)) {
    broad_phase_.Rebuild();
    model_.mechanisms = std::make_shared<const Mechanisms>(model_);
    stride_ = dt_ / std::ceil(0.999 * dt_ / LongestStride(model_));
    model_.dynamic_bodies = std::ranges::count_if(model_.bodies, &Body::is_dynamic);
    model_.has_bounces =
        std::ranges::any_of(model_.bodies, [](const Body& body) { return body.restitution > 0; });
    model_.places.resize(model_.bodies.size());
    for (Joint& joint : model_.joints) joint.inertia = 0;
    groups_ = {readout().Describe()};
  }
  displaced_ = removed_ = islands_to_wake_ = {};
}

void RigidSolver::FinishEdits(Executor& executor) {
  SettleJoints();
  if (!displaced_.empty() ||
      std::ranges::any_of(islands_to_wake_, [](uint32_t island) { return island != kNone; }))
    model_.contact_forces.Advance(model_, 0);
  if (!displaced_.empty()) {
    restored_contacts_.reset();
    // What was known of their contacts and joints no longer holds, and what rested on them must notice.
    std::vector<char> is_displaced(model_.bodies.size());
    for (const uint32_t index : displaced_) is_displaced[index] = 1;
    const auto stirs = [&](uint32_t a, uint32_t b) {
      if (is_displaced[a] == 0 && is_displaced[b] == 0) return false;
      islands_to_wake_.insert(islands_to_wake_.end(),
                              {model_.bodies[a].sleeping_island, model_.bodies[b].sleeping_island});
      return true;
    };
    for (Pair& pair : model_.pairs) {
      YieldPoint(10);
      if (stirs(pair.body_a, pair.body_b)) pair = {pair.a, pair.b, pair.body_a, pair.body_b};
    }
    for (Joint& joint : model_.joints) {
      YieldPoint(20);
      if (!stirs(joint.a, joint.b)) continue;
      joint.forces = {};
      joint.inertia = joint.mimic_force = 0;
      for (Drive& drive : joint.drives) drive.forces = {};
    }
  }
  WakeIslands(model_, std::move(islands_to_wake_));
  TakeInParts();
  broad_phase_.Update(stride_, executor);
  // A state that lacks some of its contacts must never be shown or saved.
  if (!broad_phase_.refusal().ok()) throw NoRoom(broad_phase_.refusal());
}

}  // namespace orrery::rigid
