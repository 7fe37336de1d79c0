// How the joints connect the bodies. A mechanism is a set of dynamic bodies that joints hold together. It is
// split into trees, whose joints are exact. The joints that are left over, and all distance joints, are
// constraints.
#pragma once

#include <memory>

#include "server/physics/articulation/elimination_order.h"
#include "server/physics/rigid/model.h"

namespace orrery::rigid {

struct Mechanisms {
  struct Tree {
    uint32_t first = 0, count = 0;  // Its links.
    uint32_t base = kNone;          // The body that carries it, unless it is free.
    double reach = 0;               // That of its largest link, m.
    uint32_t mechanism = 0;         // The lowest of its mechanism's bodies.
    bool is_anchored = false;       // Whether a joint holds its mechanism to something that is not dynamic.
    bool is_net = false;  // Whether its mechanism has so many loops that only iteration can afford it.
  };

  explicit Mechanisms(const Model& model);

  // It is null for a body that has no joint, or is not dynamic.
  const Tree* TreeOf(uint32_t body) const {
    return body < tree_of_.size() && tree_of_[body] != kNone ? &trees_[tree_of_[body]] : nullptr;
  }
  std::span<const Tree> trees() const { return trees_; }

  // Whether the articulated dynamics moves it.
  bool IsArticulated(uint32_t body) const { return TreeOf(body) != nullptr && !TreeOf(body)->is_net; }

  // Whether welds hold two bodies together, so that no contact could move them. All that is not dynamic
  // counts as one.
  bool AreWelded(uint32_t a, uint32_t b) const { return !clusters_.empty() && clusters_[a] == clusters_[b]; }

  // For each link: its body, and its joint, which is kNone for a free root.
  std::vector<articulation::Link> links;
  std::vector<uint32_t> link_bodies, link_joints;

  // For each joint: the body that it holds to its parent, which is kNone unless it is in a tree; and the
  // joint that it mimics, or kNone.
  std::vector<uint32_t> children, leaders;

  // For each two joints that a mimic or a tendon couples, a dynamic body of each.
  std::vector<std::pair<uint32_t, uint32_t>> ties;

  // For each tendon that has all of its joints: the first of those, and the tendon. They are in order.
  std::vector<std::pair<uint32_t, uint32_t>> tendons;

 private:
  std::vector<uint32_t> SpanningJoints(const Model& model);
  void GrowTrees(const Model& model, std::span<const uint32_t> spanning, std::span<const uint32_t> members);
  void AddLink(const Model& model, uint32_t body, uint32_t joint, uint32_t parent_offset);
  void FindTendons(const Model& model);
  void GiveFramesInertia();
  void FindMechanisms(const Model& model);
  void FindNets(const Model& model);

  std::vector<Tree> trees_;
  std::vector<uint32_t> tree_of_, clusters_;
};

// A dynamic body as a free link.
articulation::Link FreeLink(const Body& body);

// One of a joint's bodies that is dynamic.
inline uint32_t DynamicBodyOf(const Model& model, const Joint& joint) {
  return model.bodies[joint.b].is_dynamic() ? joint.b : joint.a;
}

}  // namespace orrery::rigid
