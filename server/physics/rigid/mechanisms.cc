#include "server/physics/rigid/mechanisms.h"

#include <map>

#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {

using articulation::JointType;

articulation::Link FreeLink(const Body& body) {
  const Vec3& inverse = body.inverse_inertia;
  return {.mass = body.mass, .moments = {1 / inverse.x, 1 / inverse.y, 1 / inverse.z}};
}

Mechanisms::Mechanisms(const Model& model) {
  if (model.joints.empty()) return;
  tree_of_.assign(model.bodies.size(), kNone);
  children.assign(model.joints.size(), kNone);
  std::vector<uint32_t> members;
  for (const Joint& joint : model.joints) {
    YieldPoint(100);
    for (const uint32_t body : {joint.a, joint.b}) {
      if (model.bodies[body].is_dynamic()) members.push_back(body);
    }
    const auto leader = std::ranges::lower_bound(model.joints, joint.leader, {}, &Joint::id);
    const bool mimics = leader != model.joints.end() && leader->id == joint.leader;
    leaders.push_back(mimics ? static_cast<uint32_t>(leader - model.joints.begin()) : kNone);
    if (mimics) ties.emplace_back(DynamicBodyOf(model, joint), DynamicBodyOf(model, *leader));
  }

  FindTendons(model);

  // A free tree has its heaviest body as its root.
  std::ranges::sort(members, Yielding(),
                    [&](uint32_t body) { return std::pair(-model.bodies[body].mass, body); });
  members.erase(std::unique(members.begin(), members.end()), members.end());
  links.reserve(members.size());
  GrowTrees(model, SpanningJoints(model), members);
  GiveFramesInertia();
  FindMechanisms(model);
  FindNets(model);
}

void Mechanisms::FindTendons(const Model& model) {
  const auto find = [&](const Tendon::Term& term) {
    const auto joint = std::ranges::lower_bound(model.joints, term.joint, {}, &Joint::id);
    return joint != model.joints.end() && joint->id == term.joint ? &*joint : nullptr;
  };
  for (uint32_t i = 0; i < model.tendons.size(); ++i) {
    const std::vector<Tendon::Term>& terms = model.tendons[i].terms;
    YieldPoint(200 * terms.size());
    if (!std::ranges::all_of(terms, find)) continue;
    tendons.emplace_back(find(terms[0]) - model.joints.data(), i);
    for (const Tendon::Term& term : terms)
      ties.emplace_back(DynamicBodyOf(model, *find(terms[0])), DynamicBodyOf(model, *find(term)));
  }
  std::ranges::sort(tendons, Yielding());
}

// Kruskal's algorithm, in which all that is not dynamic counts as one body. Welds come first, as they cost
// nothing in a tree, and then the joints with a rotor.
std::vector<uint32_t> Mechanisms::SpanningJoints(const Model& model) {
  UnionFind sets(model.bodies.size());
  const auto set_of = [&](uint32_t body) { return sets.Root(model.bodies[body].is_dynamic() ? body : 0); };
  std::vector<uint32_t> spanning;
  for (int rank = 0; rank < 3; ++rank) {
    for (uint32_t i = 0; i < model.joints.size(); ++i) {
      YieldPoint(30);
      const Joint& joint = model.joints[i];
      const int own = joint.kind == JointKind::kWeld ? 0 : joint.armature > 0 ? 1 : 2;
      if (own != rank || IsDistance(joint.kind) || set_of(joint.a) == set_of(joint.b)) continue;
      sets.Unite(set_of(joint.a), set_of(joint.b));
      spanning.push_back(i);
    }
    for (uint32_t body = 0; body < model.bodies.size() && rank == 0 && !spanning.empty(); ++body) {
      YieldPoint(10);
      clusters_.push_back(set_of(body));
    }
  }
  return spanning;
}

void Mechanisms::AddLink(const Model& model, uint32_t body, uint32_t joint_index, uint32_t parent_offset) {
  YieldPoint(200);
  articulation::Link& link = links.emplace_back(FreeLink(model.bodies[body]));
  link_bodies.push_back(body);
  link_joints.push_back(joint_index);
  tree_of_[body] = static_cast<uint32_t>(trees_.size() - 1);
  ++trees_.back().count;
  trees_.back().reach = std::max(trees_.back().reach, model.bodies[body].reach);
  if (joint_index == kNone) return;

  const Joint& joint = model.joints[joint_index];
  const bool is_forward = joint.b == body;
  const Pose &own = is_forward ? joint.frame_b : joint.frame_a,
             &other = is_forward ? joint.frame_a : joint.frame_b;
  children[joint_index] = body;
  link.parent_offset = parent_offset;
  link.type = joint.kind == JointKind::kWeld     ? JointType::kWeld
              : joint.kind == JointKind::kHinge  ? JointType::kHinge
              : joint.kind == JointKind::kSlider ? JointType::kSlider
                                                 : JointType::kBall;
  link.parent_anchor = other.position;
  link.anchor = own.position;
  link.rest_rotation = (other.rotation * own.rotation.Inverse()).Normalized();
  link.axis = Unit(own.rotation * Vec3{0, 0, is_forward ? 1.0 : -1.0});
  link.armature = joint.armature;
}

// Breadth first, from each joint to a base, and then from each body that is left.
void Mechanisms::GrowTrees(const Model& model, std::span<const uint32_t> spanning,
                           std::span<const uint32_t> members) {
  std::vector<std::pair<uint32_t, uint32_t>> joints_of;
  joints_of.reserve(2 * spanning.size());
  for (const uint32_t joint : spanning) {
    YieldPoint(20);
    for (const uint32_t body : {model.joints[joint].a, model.joints[joint].b})
      joints_of.emplace_back(body, joint);
  }
  std::ranges::sort(joints_of, Yielding());
  const auto other_end = [&](uint32_t joint, uint32_t body) {
    return model.joints[joint].a + model.joints[joint].b - body;
  };
  const auto grow = [&](uint32_t root, uint32_t joint, uint32_t base) {
    trees_.push_back({.first = static_cast<uint32_t>(links.size()), .base = base});
    AddLink(model, root, joint, 0);
    for (size_t at = trees_.back().first; at < links.size(); ++at) {
      for (const auto& [body, next] :
           std::ranges::equal_range(joints_of, link_bodies[at], {}, &std::pair<uint32_t, uint32_t>::first)) {
        if (children[next] == kNone)
          AddLink(model, other_end(next, body), next, static_cast<uint32_t>(links.size() - at));
      }
    }
  };
  for (const auto& [body, joint] : joints_of) {
    YieldPoint(20);
    if (!model.bodies[body].is_dynamic()) grow(other_end(joint, body), joint, body);
  }
  for (const uint32_t body : members) {
    YieldPoint(20);
    if (tree_of_[body] == kNone) grow(body, kNone, kNone);
  }
}

// Where the axes of a gimbal line up, only its frames' own inertia says how they turn. That must be above the
// rounding of the rest of the tree's.
void Mechanisms::GiveFramesInertia() {
  constexpr double kLeastShare = 1e-10;
  for (const Tree& tree : trees_) {
    const std::span<articulation::Link> own = std::span(links).subspan(tree.first, tree.count);
    YieldPoint(20 * own.size());
    double largest = 0;
    for (const articulation::Link& link : own)
      largest = std::max(largest, link.moments.z + link.mass * Square(link.anchor));
    for (articulation::Link& link : own) {
      if (link.mass <= kLeastMass) link.moments = Max(link.moments, kLeastShare * largest * Vec3{1, 1, 1});
    }
  }
}

void Mechanisms::FindMechanisms(const Model& model) {
  UnionFind sets(model.bodies.size());
  for (const auto& [a, b] : ties) sets.Unite(a, b);
  std::vector<uint32_t> anchored;
  for (const Joint& joint : model.joints) {
    YieldPoint(30);
    if (model.bodies[joint.a].is_dynamic() && model.bodies[joint.b].is_dynamic()) {
      sets.Unite(joint.a, joint.b);
    } else {
      anchored.push_back(DynamicBodyOf(model, joint));
    }
  }
  for (uint32_t& body : anchored) body = sets.Root(body);
  std::ranges::sort(anchored, Yielding());
  for (Tree& tree : trees_) {
    YieldPoint(100);
    tree.mechanism = sets.Root(link_bodies[tree.first]);
    tree.is_anchored = std::ranges::binary_search(anchored, tree.mechanism);
  }
}

// The iterative solver has no rotors, actuators, mimics or tendons, so a mechanism with those is never a net.
void Mechanisms::FindNets(const Model& model) {
  struct Loops {
    std::vector<articulation::LinkPair> couplings;
    std::vector<uint32_t> members;
    bool must_be_exact = false, is_net = false;
  };
  std::vector<uint32_t> link_of(model.bodies.size(), kNone);
  for (uint32_t link = 0; link < links.size(); ++link) link_of[link_bodies[link]] = link;
  std::map<uint32_t, Loops> loops;
  for (const auto& [body, other] : ties) {
    YieldPoint(100);
    loops[TreeOf(body)->mechanism].must_be_exact = true;
  }
  for (uint32_t i = 0; i < model.joints.size(); ++i) {
    YieldPoint(100);
    const Joint& joint = model.joints[i];
    const uint32_t mechanism = TreeOf(DynamicBodyOf(model, joint))->mechanism;
    if (joint.armature > 0 || joint.motor.is_actuator > 0) loops[mechanism].must_be_exact = true;
    if (children[i] == kNone && link_of[joint.a] != kNone && link_of[joint.b] != kNone)
      loops[mechanism].couplings.emplace_back(link_of[joint.a], link_of[joint.b]);
  }
  for (const Tree& tree : trees_) {
    YieldPoint(100 + 5 * tree.count);
    const auto found = loops.find(tree.mechanism);
    for (uint32_t i = 0; i < tree.count && found != loops.end(); ++i)
      found->second.members.push_back(tree.first + i);
  }
  articulation::EliminationOrder order;
  for (auto& [mechanism, own] : loops) {
    const double most_work = kTuning.max_loop_work * static_cast<double>(own.members.size() + 250);
    own.is_net = !own.must_be_exact && !order.Plan(links, own.members, own.couplings, most_work);
  }
  for (Tree& tree : trees_) tree.is_net = loops.contains(tree.mechanism) && loops.at(tree.mechanism).is_net;
}

}  // namespace orrery::rigid
