// Disjoint sets of numbers (union-find), with path halving (Tarjan and van Leeuwen 1984).
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "server/physics/base/check.h"

namespace orrery {

// A set's root is always its lowest member, so the result does not depend on the order of the unions, and a
// parent is never higher than its child.
class UnionFind {
 public:
  // Each number below `count` starts in a set of its own.
  explicit UnionFind(size_t count) : storage_(count), parents_(storage_) {
    std::iota(storage_.begin(), storage_.end(), 0);
  }

  // Works in the caller's array, in which each member that is used must start as its own parent.
  explicit UnionFind(std::span<uint32_t> parents) : parents_(parents) {}

  UnionFind(UnionFind&&) = default;

  // Threads may call this at the same time as each other, and as UniteConcurrently.
  uint32_t Root(uint32_t member) const {
    for (uint32_t parent = Parent(member); parent != member; parent = Parent(member)) {
      const uint32_t grandparent = Parent(parent);
      if (grandparent != parent)
        std::atomic_ref(parents_[member]).store(grandparent, std::memory_order_relaxed);
      member = grandparent;
    }
    return member;
  }

  void Unite(uint32_t a, uint32_t b) {
    if (parents_[a] == parents_[b]) return;
    const uint32_t root_a = Root(a), root_b = Root(b), root = std::min(root_a, root_b);
    for (const uint32_t member : {std::max(root_a, root_b), a, b}) parents_[member] = root;
  }

  void UniteConcurrently(uint32_t a, uint32_t b) const {
    while (Parent(a) != Parent(b)) {
      a = Root(a);
      b = Root(b);
      if (a < b) std::swap(a, b);
      uint32_t expected = a;
      if (std::atomic_ref(parents_[a]).compare_exchange_strong(expected, b)) return;
    }
  }

 private:
  uint32_t Parent(uint32_t member) const {
    ORRERY_DCHECK(member < parents_.size());
    return std::atomic_ref(parents_[member]).load(std::memory_order_relaxed);
  }

  std::vector<uint32_t> storage_;
  std::span<uint32_t> parents_;
};

}  // namespace orrery
