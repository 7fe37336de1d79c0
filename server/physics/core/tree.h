// A tree of bounding boxes whose shape is set once, and whose boxes follow their items.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/physics/core/float4.h"

namespace orrery {

struct Bounds {
  static Bounds Around(const Vec3& low, const Vec3& high) { return {ToFloat4(low), ToFloat4(high)}; }

  bool Overlaps(const Bounds& other) const {
    return min.x <= other.max.x && other.min.x <= max.x && min.y <= other.max.y && other.min.y <= max.y &&
           min.z <= other.max.z && other.min.z <= max.z;
  }

  void Include(const Bounds& other) {
    for (int axis = 0; axis < 3; ++axis) {
      min[axis] = std::min(min[axis], other.min[axis]);
      max[axis] = std::max(max[axis], other.max[axis]);
    }
  }

  Float4 min, max;
};

class Tree {
 public:
  static constexpr uint32_t kLeafItems = 4;

  struct Node {
    Bounds bounds;
    uint32_t begin, end;  // places in order_
    uint32_t next;        // the first node that is not below it
  };

  Tree() = default;
  explicit Tree(std::span<const Bounds> items);

  void Refit(std::span<const Bounds> items);

  // Calls visit(leaf) for those that overlap a box, from the node `from` on.
  template <typename Visit>
  void ForLeaves(const Bounds& box, uint32_t from, const Visit& visit) const {
    for (uint32_t index = 0; index < nodes_.size();) {
      const Node& node = nodes_[index];
      if (node.next <= from || !node.bounds.Overlaps(box)) {
        index = node.next;
      } else if (++index == node.next) {
        visit(node);
      }
    }
  }

  const std::vector<Node>& nodes() const { return nodes_; }
  std::span<const uint32_t> ItemsOf(const Node& node) const {
    return {&order_[node.begin], node.end - node.begin};
  }

 private:
  void Build(std::span<const Bounds> items, uint32_t begin, uint32_t end);

  std::vector<Node> nodes_;  // each before those below it
  std::vector<uint32_t> order_;
};

}  // namespace orrery
