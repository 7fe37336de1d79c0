#include "server/physics/core/tree.h"

#include <numeric>

#include "server/physics/core/yield.h"

namespace orrery {

Tree::Tree(std::span<const Bounds> items) : order_(items.size()) {
  std::iota(order_.begin(), order_.end(), 0);
  nodes_.reserve(items.size());
  if (!items.empty()) Build(items, 0, static_cast<uint32_t>(items.size()));
}

void Tree::Build(std::span<const Bounds> items, uint32_t begin, uint32_t end) {
  Bounds bounds = items[order_[begin]];
  for (uint32_t i = begin; i < end; ++i) {
    YieldPoint(10);
    bounds.Include(items[order_[i]]);
  }
  const size_t index = nodes_.size();
  nodes_.push_back({bounds, begin, end});
  if (end - begin > kLeafItems) {
    const Vec3 size = bounds.max.xyz() - bounds.min.xyz();
    const int axis = size.x > size.y && size.x > size.z ? 0 : size.y > size.z ? 1 : 2;
    const uint32_t middle = (begin + end) / 2;
    const auto key = [&](uint32_t item) {
      return std::pair(items[item].min[axis] + items[item].max[axis], item);
    };
    std::nth_element(order_.begin() + begin, order_.begin() + middle, order_.begin() + end,
                     Yielding([&](uint32_t a, uint32_t b) { return key(a) < key(b); }));
    Build(items, begin, middle);
    Build(items, middle, end);
  }
  nodes_[index].next = static_cast<uint32_t>(nodes_.size());
}

void Tree::Refit(std::span<const Bounds> items) {
  for (size_t index = nodes_.size(); index-- > 0;) {
    YieldPoint(20);
    Node& node = nodes_[index];
    if (node.next == index + 1) {
      node.bounds = items[order_[node.begin]];
      for (const uint32_t item : ItemsOf(node)) node.bounds.Include(items[item]);
    } else {
      node.bounds = nodes_[index + 1].bounds;
      node.bounds.Include(nodes_[nodes_[index + 1].next].bounds);
    }
  }
}

}  // namespace orrery
