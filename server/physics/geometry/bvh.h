// A bounding volume hierarchy (BVH): a binary tree of AABBs.
//
// Each node is split at the median of its items along its longest side, so the tree is balanced and depends
// only on the boxes. Nodes are stored depth first with a link past each subtree, so a search needs no stack.
// Refitting keeps the tree's shape, and moves its boxes with the items.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "server/physics/geometry/aabb.h"

namespace orrery {

class Executor;

class Bvh {
 public:
  static constexpr uint32_t kLeafItems = 4;

  struct Node {
    Aabbf bounds;
    uint32_t begin, end;  // The range of its items in the tree's order.
    uint32_t next;        // The first node after its subtree. For a leaf, that is the very next node.
  };

  Bvh() = default;

  // Item i has the box boxes[i].
  explicit Bvh(std::span<const Aabbf> boxes);

  // Holds only the listed items, and is built in parallel. Only such a tree can be updated.
  Bvh(std::span<const Aabbf> boxes, std::span<const uint32_t> items, Executor& executor);

  // Refits every node to the items' new boxes.
  void Refit(std::span<const Aabbf> boxes);

  // Refits the tree after the items in `moved` have changed their boxes. After many moves the tree fits
  // badly, and is rebuilt.
  void Update(std::span<const Aabbf> boxes, std::span<const uint32_t> moved, Executor& executor);

  // Calls visit(leaf) for each leaf whose box, and whose ancestors' boxes, pass `test`, in the tree's order.
  // It stops when `visit` returns false. Leaves before the node `from` are skipped.
  template <typename Test, typename Visit>
  void Search(const Test& test, const Visit& visit, uint32_t from = 0) const {
    const Node* const nodes = nodes_.data();
    for (uint32_t index = 0, end = static_cast<uint32_t>(nodes_.size()); index < end;) {
      const Node& node = nodes[index];
      if (node.next <= from || !test(node.bounds)) {
        index = node.next;
        continue;
      }
      ++index;
      if (index == node.next && !visit(node)) return;
    }
  }

  // Calls visit(leaf) for each leaf that overlaps a box, from the node `from` on.
  template <typename Visit>
  void ForLeaves(const Aabbf& box, uint32_t from, const Visit& visit) const {
    Search(
        OverlapTest(box),
        [&](const Node& leaf) {
          visit(leaf);
          return true;
        },
        from);
  }

  // Calls visit(item) for each item whose own box overlaps `box`.
  template <typename Visit>
  void ForOverlaps(std::span<const Aabbf> boxes, const Aabbf& box, const Visit& visit) const {
    const OverlapTest overlaps(box);
    ForLeaves(box, 0, [&](const Node& leaf) {
      for (const uint32_t item : ItemsOf(leaf)) {
        if (overlaps(boxes[item])) visit(item);
      }
    });
  }

  const std::vector<Node>& nodes() const { return nodes_; }
  std::span<const uint32_t> ItemsOf(const Node& node) const {
    return {&order_[node.begin], node.end - node.begin};
  }

 private:
  // Aabbf::Overlaps as two vector comparisons and one branch. The vectors are a box's first and last four
  // numbers.
  class OverlapTest {
   public:
    explicit OverlapTest(const Aabbf& box)
        : high_{box.max.x, box.max.y, box.max.z, HUGE_VALF},
          low_{-HUGE_VALF, box.min.x, box.min.y, box.min.z} {}

    bool operator()(const Aabbf& box) const {
      Quad first, last;
      std::memcpy(&first, &box, sizeof(first));
      std::memcpy(&last, reinterpret_cast<const char*>(&box) + sizeof(box) - sizeof(last), sizeof(last));
      const auto holds = reinterpret_cast<Halves>((first <= high_) & (low_ <= last));
      return (holds[0] & holds[1]) == -1;
    }

   private:
    using Quad = float __attribute__((vector_size(16)));
    using Halves = int64_t __attribute__((vector_size(16)));

    Quad high_, low_;
  };

  struct Entry;

  void Split(std::span<Entry> entries, uint32_t index, uint32_t begin, uint32_t end);
  uint32_t BuildSubtree(std::span<Entry> entries, uint32_t index, uint32_t begin, uint32_t end);
  void RefitNode(std::span<const Aabbf> boxes, uint32_t index);
  void RefitPath(std::span<const Aabbf> boxes, uint32_t index, uint32_t place);

  std::vector<Node> nodes_;
  std::vector<uint32_t> order_;  // The items, leaf by leaf.

  // Only Update needs the members below.
  std::vector<uint32_t> places_;     // Each item's place in order_.
  std::vector<uint32_t> subtrees_;   // The roots of the subtrees that one thread builds or refits.
  std::vector<uint32_t> top_nodes_;  // The nodes above those, parents first.
  size_t moves_ = 0;                 // The number of item moves since the tree was built.
};

}  // namespace orrery
