#include "server/physics/geometry/bvh.h"

#include <algorithm>

#include "server/physics/base/check.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/parallel/yield.h"

namespace orrery {

struct Bvh::Entry {
  Aabbf box;
  uint32_t item;
};

namespace {

constexpr uint32_t kSubtreeItems = 256;

// The tree is built again when each item has moved this many times on average.
constexpr size_t kMovesBeforeRebuild = 6;

// The ranges at one depth differ in size by at most one item, so the leaves lie at two depths at most.
uint32_t CountNodes(uint32_t items) {
  if (items == 0) return 0;
  uint32_t ranges = 1;
  while (items / ranges > Bvh::kLeafItems) ranges *= 2;
  const uint32_t split_once_more = items / ranges == Bvh::kLeafItems ? items % ranges : 0;
  return 2 * (ranges + split_once_more) - 1;
}

}  // namespace

Bvh::Bvh(std::span<const Aabbf> boxes) {
  const auto count = static_cast<uint32_t>(boxes.size());
  std::vector<Entry> entries;
  entries.reserve(count);
  for (uint32_t item = 0; item < count; ++item) {
    YieldPoint(10);
    entries.push_back({boxes[item], item});
  }
  Resize(nodes_, CountNodes(count));
  Resize(order_, count);
  if (count > 0) BuildSubtree(entries, 0, 0, count);
}

Bvh::Bvh(std::span<const Aabbf> boxes, std::span<const uint32_t> items, Executor& executor) {
  const auto count = static_cast<uint32_t>(items.size());
  if (count == 0) return;
  std::vector<Entry> entries;
  Resize(entries, count);
  Resize(nodes_, CountNodes(count));
  Resize(order_, count);
  Resize(places_, boxes.size());
  executor.ForRanges(count, 4 * kSubtreeItems, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) entries[i] = {boxes[items[i]], items[i]};
  });

  // The top is split level by level, so that the nodes of a level can be split in parallel.
  nodes_[0] = {.begin = 0, .end = count};
  for (std::vector<uint32_t> level = {0}; !level.empty();) {
    const size_t first = top_nodes_.size();
    for (const uint32_t index : level) {
      std::vector<uint32_t>& list = ItemsOf(nodes_[index]).size() > kSubtreeItems ? top_nodes_ : subtrees_;
      list.push_back(index);
    }
    const std::span<const uint32_t> parents = std::span(top_nodes_).subspan(first);
    level.resize(2 * parents.size());
    executor.ForEach(parents.size(), [&](size_t i) {
      const uint32_t index = parents[i], begin = nodes_[index].begin, end = nodes_[index].end;
      const uint32_t middle = (begin + end) / 2, right = index + 1 + CountNodes(middle - begin);
      Split(entries, index, begin, end);
      nodes_[index + 1] = {.begin = begin, .end = middle};
      nodes_[right] = {.begin = middle, .end = end};
      level[2 * i] = index + 1;
      level[2 * i + 1] = right;
    });
  }
  executor.ForEach(subtrees_.size(), [&](size_t i) {
    const Node root = nodes_[subtrees_[i]];
    BuildSubtree(entries, subtrees_[i], root.begin, root.end);
    for (uint32_t place = root.begin; place < root.end; ++place) places_[order_[place]] = place;
  });
}

// Sets a node, and unless it is a leaf, puts the items of its first child before those of its second.
void Bvh::Split(std::span<Entry> entries, uint32_t index, uint32_t begin, uint32_t end) {
  ORRERY_DCHECK(begin < end && end <= entries.size());
  Aabbf bounds = entries[begin].box;
  for (uint32_t i = begin + 1; i < end; ++i) bounds.Include(entries[i].box);
  nodes_[index] = {bounds, begin, end, index + CountNodes(end - begin)};
  if (end - begin <= kLeafItems) return;

  const Vec3 size = bounds.max.xyz() - bounds.min.xyz();
  float Float3::*axis = size.y > size.z ? &Float3::y : &Float3::z;
  if (size.x > size.y && size.x > size.z) axis = &Float3::x;
  const auto precedes = [axis](const Entry& a, const Entry& b) {
    const float of_a = a.box.min.*axis + a.box.max.*axis, of_b = b.box.min.*axis + b.box.max.*axis;
    return of_a < of_b || (of_a == of_b && a.item < b.item);
  };
  Entry *const first = &entries[begin], *const middle = &entries[(begin + end) / 2],
               *const last = first + (end - begin);
  // Most ranges are short, and a yield point in each comparison would slow them.
  if (end - begin > 64 * kSubtreeItems) {
    std::nth_element(first, middle, last, Yielding(precedes));
  } else {
    YieldPoint(size_t{15} * (end - begin));
    std::nth_element(first, middle, last, precedes);
  }
}

// Returns the first node after the subtree.
uint32_t Bvh::BuildSubtree(std::span<Entry> entries, uint32_t index, uint32_t begin, uint32_t end) {
  Split(entries, index, begin, end);
  if (end - begin <= kLeafItems) {
    for (uint32_t place = begin; place < end; ++place) order_[place] = entries[place].item;
    return index + 1;
  }
  const uint32_t middle = (begin + end) / 2;
  const uint32_t next = BuildSubtree(entries, BuildSubtree(entries, index + 1, begin, middle), middle, end);
  ORRERY_DCHECK(next == nodes_[index].next);
  return next;
}

inline void Bvh::RefitNode(std::span<const Aabbf> boxes, uint32_t index) {
  Node& node = nodes_[index];
  Aabbf bounds;
  if (node.next == index + 1) {
    bounds = boxes[order_[node.begin]];
    for (uint32_t place = node.begin + 1; place < node.end; ++place) bounds.Include(boxes[order_[place]]);
  } else {
    bounds = nodes_[index + 1].bounds;
    bounds.Include(nodes_[nodes_[index + 1].next].bounds);
  }
  node.bounds = bounds;
}

// Refits the leaf that holds a place of the order, and then its ancestors up to `index`.
void Bvh::RefitPath(std::span<const Aabbf> boxes, uint32_t index, uint32_t place) {
  if (nodes_[index].next != index + 1) {
    const Node& left = nodes_[index + 1];
    RefitPath(boxes, place < left.end ? index + 1 : left.next, place);
  }
  RefitNode(boxes, index);
}

void Bvh::Refit(std::span<const Aabbf> boxes) {
  ORRERY_DCHECK(boxes.size() >= order_.size());
  for (auto index = static_cast<uint32_t>(nodes_.size()); index-- > 0;) {
    YieldPoint(20);
    RefitNode(boxes, index);
  }
}

void Bvh::Update(std::span<const Aabbf> boxes, std::span<const uint32_t> moved, Executor& executor) {
  ORRERY_DCHECK(moved.empty() || !subtrees_.empty());
  moves_ += moved.size();
  if (moves_ > kMovesBeforeRebuild * order_.size()) {
    *this = Bvh(boxes, order_, executor);
    return;
  }
  if (32 * moved.size() <= order_.size()) {
    for (const uint32_t item : moved) {
      YieldPoint(100);
      ORRERY_DCHECK(item < places_.size() && order_[places_[item]] == item);
      RefitPath(boxes, 0, places_[item]);
    }
    return;
  }
  executor.ForRanges(subtrees_.size(), 4, [&](size_t begin, size_t end) {
    for (const uint32_t root : std::span(subtrees_).subspan(begin, end - begin)) {
      for (uint32_t index = nodes_[root].next; index-- > root;) RefitNode(boxes, index);
    }
  });
  for (size_t i = top_nodes_.size(); i-- > 0;) RefitNode(boxes, top_nodes_[i]);
}

}  // namespace orrery
