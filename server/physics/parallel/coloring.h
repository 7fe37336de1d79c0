// Greedy graph colouring. Constraints of one colour share no node, such as a body or a point, so they can be
// solved at the same time.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "server/physics/base/check.h"

namespace orrery {

// `nodes` below is any range of node numbers. The colour `colors` itself is the overflow, for constraints
// that found all others taken. They must be solved one at a time.
class GreedyColoring {
 public:
  // There are at most 64 colours.
  explicit GreedyColoring(uint32_t colors) : colors_(colors) { ORRERY_DCHECK(colors <= 64); }

  // Frees all colours. Nodes from `exclusive` on are only read, as static bodies are, so any number of
  // constraints of a colour may share them.
  void Reset(size_t count, size_t exclusive) {
    taken_.assign(count, 0);
    exclusive_ = exclusive;
  }

  template <typename Nodes>
  bool IsFree(const Nodes& nodes, uint32_t color) const {
    return color < colors_ && (TakenAt(nodes) >> color & 1U) == 0;
  }

  template <typename Nodes>
  void Assign(const Nodes& nodes, uint32_t color) {
    const uint64_t bit = color < colors_ ? uint64_t{1} << color : 0;
    for (const uint32_t node : nodes) taken_[node] |= node < exclusive_ ? bit : 0;
  }

  // Assigns the lowest colour that is free at all the nodes, and returns it.
  template <typename Nodes>
  uint32_t AssignLowest(const Nodes& nodes) {
    const uint32_t color = std::min<uint32_t>(std::countr_one(TakenAt(nodes)), colors_);
    Assign(nodes, color);
    return color;
  }

  // Frees all colours at the nodes.
  template <typename Nodes>
  void Release(const Nodes& nodes) {
    for (const uint32_t node : nodes) taken_[node] = 0;
  }

 private:
  template <typename Nodes>
  uint64_t TakenAt(const Nodes& nodes) const {
    uint64_t taken = 0;
    for (const uint32_t node : nodes) {
      ORRERY_DCHECK(node < taken_.size());
      taken |= taken_[node];
    }
    return taken;
  }

  uint32_t colors_;
  uint32_t exclusive_ = 0;
  std::vector<uint64_t> taken_;  // One bit for each colour at each node.
};

}  // namespace orrery
