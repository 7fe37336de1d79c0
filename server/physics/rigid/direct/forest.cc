#include "server/physics/rigid/direct/forest.h"

#include <numeric>

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/free_motion.h"

namespace orrery::rigid {

using articulation::JointType;

void Forest::AddTree(uint32_t root, const Mechanisms::Tree* source) {
  const Mechanisms& mechanisms = *model_->mechanisms;
  Tree& tree = trees.emplace_back(
      Tree{.first = static_cast<uint32_t>(links.size()), .count = source != nullptr ? source->count : 1});
  if (source != nullptr) std::tie(tree.base, tree.source) = std::tie(source->base, source->first);
  for (uint32_t i = 0; i < tree.count; ++i) {
    YieldPoint(100);
    const uint32_t index = source != nullptr ? mechanisms.link_bodies[source->first + i] : root;
    const Body& body = model_->bodies[index];
    (*places_)[index] = static_cast<uint32_t>(links.size());
    links.push_back(source != nullptr ? mechanisms.links[source->first + i] : FreeLink(body));
    loads.push_back({body.force, body.torque});
    responses.emplace_back();
    states.push_back({body.pose, {body.velocity, body.spin}});
    bodies.push_back(index);
    tree_of.push_back(static_cast<uint32_t>(trees.size() - 1));
    tree.mass += body.mass;
  }
}

void Forest::ReadJoints(const Tree& tree) {
  const articulation::Base base = BaseOf(tree);
  for (uint32_t i = tree.first; i < tree.first + tree.count; ++i) {
    YieldPoint(50);
    if (links[i].type == JointType::kFree) continue;
    const Joint& joint = model_->joints[JointAt(tree, i)];
    const Drive& drive = joint.drives[0];
    responses[i].inertia = joint.inertia;
    if (links[i].type == JointType::kBall) {
      states[i].speed = states[i].twist.spin -
                        (links[i].is_root() ? base.twist : states[i - links[i].parent_offset].twist).spin;
      if (joint.kind == JointKind::kDrivenBall) loads[i].spring.damping = drive.damping;
    } else if (links[i].type != JointType::kWeld) {
      states[i].coordinate = joint.coordinate;
      states[i].speed.x = joint.speed;
      loads[i].effort = joint.motor.Effort();
      loads[i].spring = {drive.stiffness, drive.rest, drive.damping};
      loads[i].actuator = joint.motor.AsSpring();
    }
  }
}

void Forest::Load(Model& model, std::span<const uint32_t> all, std::vector<uint32_t>& places) {
  model_ = &model;
  places_ = &places;
  trees.clear();
  links.clear();
  loads.clear();
  responses.clear();
  tree_of.clear();
  bodies.clear();
  states.clear();
  other_places_.clear();
  for (const uint32_t body : all) {
    const Mechanisms::Tree* const source = model.mechanisms->TreeOf(body);
    if (source == nullptr || model.mechanisms->link_bodies[source->first] == body) AddTree(body, source);
  }
  given_.assign(states.begin(), states.end());
  for (Tree& tree : trees) {
    if (tree.base != kNone) tree.base = PlaceOf(tree.base);
    if (tree.is_lone()) continue;
    ReadJoints(tree);
    articulation::FindPoses(std::span(links).subspan(tree.first, tree.count), BaseOf(tree),
                            std::span(states).subspan(tree.first, tree.count));
    TakeMomenta(tree, given_);
  }
}

void Forest::FindTwists(const Tree& tree) {
  articulation::FindTwists(std::span(links).subspan(tree.first, tree.count), BaseOf(tree),
                           std::span(states).subspan(tree.first, tree.count));
}

void Forest::TakeMomenta(const Tree& tree, std::span<const LinkState> given) {
  FindTwists(tree);
  bool differs = false;
  for (uint32_t i = tree.first; i < tree.first + tree.count && !differs; ++i) {
    const Twist &own = given[i].twist, change = own - states[i].twist;
    const double square = math::Squared(BodyAt(i).reach);
    differs = Square(change.velocity) + square * Square(change.spin) >
              1e-20 * (Square(own.velocity) + square * Square(own.spin)) + 1e-30;
  }
  if (!differs) return;
  PrepareMobilities(tree);
  if (impulses_.size() < links.size()) Resize(impulses_, links.size());
  for (const uint32_t i : members_) {
    YieldPoint(30);
    const Impulse lack =
        articulation::MomentumOf(links[i], states[i].pose.rotation, given[i].twist - states[i].twist);
    impulses_[i] = {articulation::ToVec6(lack.linear, lack.angular)};
  }
  solver_.Solve(impulses_);
}

void Forest::PrepareMobilities(const Tree& tree) {
  members_.resize(tree.count);
  std::iota(members_.begin(), members_.end(), tree.first);
  solver_.Prepare(links, states, members_, no_constraints_);
}

uint32_t Forest::PlaceOf(uint32_t index) {
  const Body& body = model_->bodies[index];
  if (body.is_dynamic()) return (*places_)[index];
  const auto [entry, is_new] = other_places_.emplace(index, states.size());
  if (is_new) {
    states.push_back({body.pose, {body.velocity, body.spin}});
    bodies.push_back(index);
  }
  return entry->second;
}

articulation::Base Forest::BaseOf(const Tree& tree) const {
  return tree.base == kNone ? articulation::Base()
                            : articulation::Base{states[tree.base].pose, states[tree.base].twist};
}

inline void Forest::AddTerm(uint32_t place, const Impulse& jacobian,
                            articulation::Constraints& constraints) const {
  articulation::Row& row = constraints.rows.back();
  if (!IsLink(place)) {
    row.offset += Dot(jacobian, states[place].twist);
    return;
  }
  const articulation::Vec6 entries = articulation::ToVec6(jacobian.linear, jacobian.angular);
  for (articulation::Term& term : std::span(constraints.terms).last(row.terms)) {
    if (term.link == place) return articulation::AddScaled(1, entries, term.jacobian);
  }
  constraints.terms.push_back({entries, place});
  ++row.terms;
}

void Forest::AddLinearTerms(uint32_t a, uint32_t b, const Vec3& direction, const Vec3& point,
                            articulation::Constraints& constraints) const {
  AddTerm(a, Impulse::At(point - states[a].pose.position, -direction), constraints);
  AddTerm(b, Impulse::At(point - states[b].pose.position, direction), constraints);
}

void Forest::AddAngularTerms(uint32_t a, uint32_t b, const Vec3& direction,
                             articulation::Constraints& constraints) const {
  AddTerm(a, {{}, -direction}, constraints);
  AddTerm(b, {{}, direction}, constraints);
}

articulation::FlowTask Forest::TaskFor(const Tree& tree, double h, bool coasts) {
  articulation::FlowTask task{std::span(links).subspan(tree.first, tree.count),
                              std::span(states).subspan(tree.first, tree.count), BaseOf(tree), h};
  if (const double step = BodyAt(tree.first).flow_step; step > 0) task.step = step;
  if (coasts) return task;
  task.loads = std::span(loads).subspan(tree.first, tree.count);
  task.gravity = model_->gravity;
  task.responses = std::span(responses).subspan(tree.first, tree.count);
  return task;
}

int64_t Forest::Move(const Tree& tree, double h, bool coasts) {
  if (tree.is_lone()) {
    const Body& body = BodyAt(tree.first);
    LinkState& state = states[tree.first];
    Fly(body.inverse_inertia, coasts ? Vec3() : model_->gravity + body.inverse_mass * body.force,
        coasts ? Vec3() : body.torque, h, state.pose, state.twist);
    return 1;
  }
  articulation::FlowTask task = TaskFor(tree, h, coasts);
  flow.Advance(task);
  if (task.steps > 0) model_->bodies[bodies[tree.first]].flow_step = task.step;
  return std::max<int64_t>(task.steps, 1);
}

void Forest::Evaluate(const Tree& tree, std::span<const articulation::LinkLoad> all_loads) {
  articulation::FlowTask task = TaskFor(tree, 0, /*coasts=*/false);
  task.loads = all_loads.subspan(tree.first, tree.count);
  flow.Advance(task);
}

void Forest::MoveOthers(double time) {
  for (size_t place = links.size(); place < states.size(); ++place) {
    YieldPoint(30);
    const Body& body = model_->bodies[bodies[place]];
    if (body.motion == Motion::kKinematic) states[place].pose = body.PoseAfter(time);
  }
}

void Forest::Displace(const Tree& tree) {
  for (uint32_t i = tree.first; i < tree.first + tree.count; ++i) {
    YieldPoint(60);
    LinkState& state = states[i];
    state.pose = {state.pose.position + state.twist.velocity,
                  (QuickTurn(state.twist.spin) * state.pose.rotation).Normalized()};
    if (DegreesOfFreedom(links[i].type) == 1) state.coordinate += state.speed.x;
  }
  articulation::FindPoses(std::span(links).subspan(tree.first, tree.count), BaseOf(tree),
                          std::span(states).subspan(tree.first, tree.count));
}

void Forest::Store() const {
  for (const Tree& tree : trees) {
    for (uint32_t i = tree.first; i < tree.first + tree.count; ++i) {
      YieldPoint(30);
      Body& body = model_->bodies[bodies[i]];
      std::tie(body.pose, body.velocity, body.spin) =
          std::tie(states[i].pose, states[i].twist.velocity, states[i].twist.spin);
      if (DegreesOfFreedom(links[i].type) != 1) continue;
      Joint& joint = model_->joints[JointAt(tree, i)];
      joint.coordinate = states[i].coordinate;
      joint.speed = states[i].speed.x;
    }
  }
}

void Forest::StoreJointForces() const {
  for (const Tree& tree : trees) {
    for (uint32_t i = tree.first; i < tree.first + tree.count; ++i) {
      YieldPoint(30);
      if (links[i].type == JointType::kFree) continue;
      Joint& joint = model_->joints[JointAt(tree, i)];
      const articulation::LinkResponse& response = responses[i];
      const double sign = joint.b == bodies[i] ? 1 : -1;
      joint.force = sign * response.force;
      joint.torque = sign * response.torque;
      joint.inertia = response.inertia;
      // The torque is about b's anchor, which a slider has moved from a's.
      if (sign < 0 && links[i].type == JointType::kSlider)
        joint.torque += Cross(states[i].coordinate * (states[i].pose.rotation * links[i].axis), joint.force);
    }
  }
}

}  // namespace orrery::rigid
