#include "server/physics/rigid/box_tree.h"

#include "server/physics/core/yield.h"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/rigid/box_tree.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "server/physics/core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

void FindInTree(const std::vector<std::vector<rigid::BoxTree::Node>>& levels, const uint32_t* items,
                const rigid::Bounds& box, std::vector<uint32_t>& found) {
  struct Place {
    uint32_t level, node;
  };
  std::array<Place, 96> stack;
  stack[0] = {static_cast<uint32_t>(levels.size() - 1), 0};
  for (size_t depth = 1; depth > 0;) {
    const auto [level, index] = stack[--depth];
    const rigid::BoxTree::Node& node = levels[level][index];
    uint32_t hits = 0;
    for (size_t lane = 0; lane < 8; lane += kLanes) {
      V apart = Splat(-1);
      for (int axis = 0; axis < 3; ++axis) {
        apart = hn::Max(apart, hn::Max(Load(&node.min[axis][lane]) - Splat(box.max[axis]),
                                       Splat(box.min[axis]) - Load(&node.max[axis][lane])));
      }
      std::array<uint8_t, 8> bits{};
      hn::StoreMaskBits(kFloats, apart <= Splat(0), bits.data());
      hits |= static_cast<uint32_t>(bits[0]) << lane;
    }
    for (; hits != 0; hits &= hits - 1) {
      const uint32_t child = 8 * index + std::countr_zero(hits);
      level == 0 ? found.push_back(items[child]) : void(stack[depth++] = {level - 1, child});
    }
  }
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery {
HWY_EXPORT(FindInTree);
}

namespace orrery::rigid {
namespace {

struct Center {
  std::array<float, 3> at;
  uint32_t item;
};

constexpr size_t kGrain = 256;

// Halves along the longest side, at a power of two, so that every node is a compact cluster.
size_t Halve(std::span<Center> centers) {
  Bounds box;
  for (size_t i = 0; i < centers.size(); i += 1 + centers.size() / 64) {
    for (int axis = 0; axis < 3; ++axis) {
      box.min[axis] = std::min(box.min[axis], centers[i].at[axis]);
      box.max[axis] = std::max(box.max[axis], centers[i].at[axis]);
    }
  }
  int axis = 0;
  for (const int i : {1, 2}) axis = box.max[i] - box.min[i] > box.max[axis] - box.min[axis] ? i : axis;
  const size_t half = std::bit_floor(centers.size() - 1);
  const auto middle = centers.begin() + static_cast<ptrdiff_t>(half);
  const auto key = [axis](const Center& c) { return c.at[axis]; };
  // Most lists are short, and are halved in every few steps, so they are spared the yield points.
  if (centers.size() > 64 * kGrain) {
    std::ranges::nth_element(centers, middle, Yielding(), key);
  } else {
    std::ranges::nth_element(centers, middle, {}, key);
  }
  return half;
}

void Arrange(std::span<Center> centers) {
  if (centers.size() <= 8) return;
  const size_t half = Halve(centers);
  Arrange(centers.first(half));
  Arrange(centers.subspan(half));
}

}  // namespace

void BoxTree::Build(std::vector<uint32_t> items, const std::vector<Bounds>& bounds, Executor& executor) {
  std::vector<Center> centers;
  Resize(centers, items.size());
  executor.ForRanges(items.size(), kGrain, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const Bounds& box = bounds[items[i]];
      centers[i] = {{box.min[0] + box.max[0], box.min[1] + box.max[1], box.min[2] + box.max[2]}, items[i]};
    }
  });
  for (size_t width = std::bit_ceil(centers.size()); width > kGrain; width /= 2) {
    executor.ForRanges(centers.size(), width, [&](size_t begin, size_t end) {
      if (end - begin > width / 2) Halve(std::span(centers).subspan(begin, end - begin));
    });
  }
  items_ = std::move(items);
  places_.resize(bounds.size());
  updates_ = 0;
  levels_.clear();
  Node empty{};
  for (int axis = 0; axis < 3; ++axis) {
    empty.min[axis].fill(kUnlimited);
    empty.max[axis].fill(-kUnlimited);
  }
  for (size_t entries = items_.size(); entries > (levels_.empty() ? 0 : 1); entries = levels_.back().size()) {
    std::vector<Node>& level = levels_.emplace_back();
    level.reserve((entries + 7) / 8);
    for (size_t entry = 0; entry < entries; entry += 8) {
      YieldPoint(sizeof(Node));
      level.push_back(empty);
    }
  }
  executor.ForRanges(centers.size(), kGrain, [&](size_t begin, size_t end) {
    Arrange(std::span(centers).subspan(begin, end - begin));
    for (size_t i = begin; i < end; ++i) {
      places_[items_[i] = centers[i].item] = static_cast<uint32_t>(i);
      Set(0, i, bounds[items_[i]]);
    }
  });
  RefitAll(executor);
}

void BoxTree::Update(std::span<const uint32_t> items, const std::vector<Bounds>& bounds, Executor& executor) {
  updates_ += items.size();
  if (updates_ > 6 * items_.size()) return Build(items_, bounds, executor);
  executor.ForRanges(items.size(), kGrain, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) Set(0, places_[items[i]], bounds[items[i]]);
  });
  if (32 * items.size() > items_.size()) return RefitAll(executor);
  for (size_t level = 0; level + 1 < levels_.size(); ++level) {
    for (const uint32_t item : items) Refit(level, places_[item] >> (3 * level + 3));
  }
}

void BoxTree::RefitAll(Executor& executor) {
  for (size_t level = 0; level + 1 < levels_.size(); ++level) {
    executor.ForRanges(levels_[level].size(), kGrain / 4, [&](size_t begin, size_t end) {
      for (size_t node = begin; node < end; ++node) Refit(level, node);
    });
  }
}

void BoxTree::Set(size_t level, size_t entry, const Bounds& box) {
  Node& node = levels_[level][entry / 8];
  for (int axis = 0; axis < 3; ++axis) {
    node.min[axis][entry % 8] = box.min[axis];
    node.max[axis][entry % 8] = box.max[axis];
  }
}

void BoxTree::Refit(size_t level, size_t node) {
  Bounds box;
  for (int axis = 0; axis < 3; ++axis) {
    box.min[axis] = std::ranges::min(levels_[level][node].min[axis]);
    box.max[axis] = std::ranges::max(levels_[level][node].max[axis]);
  }
  Set(level + 1, node, box);
}

void BoxTree::Find(const Bounds& box, std::vector<uint32_t>& found) const {
  if (!levels_.empty()) HWY_DYNAMIC_DISPATCH(FindInTree)(levels_, items_.data(), box, found);
}

void BoxTree::FindAlong(const Vec3& from, const Vec3& travel, std::vector<uint32_t>& found) const {
  std::vector<std::pair<size_t, size_t>> stack;
  if (!levels_.empty()) stack.emplace_back(levels_.size() - 1, 0);
  while (!stack.empty()) {
    YieldPoint(100);
    const auto [level, index] = stack.back();
    stack.pop_back();
    const Node& node = levels_[level][index];
    for (size_t i = 0; i < 8 && node.min[0][i] <= node.max[0][i]; ++i) {
      double enter = 0, leave = 1;
      for (int axis = 0; axis < 3; ++axis) {
        const double scale = travel[axis] == 0 ? 1e200 : 1 / travel[axis];
        const double low = (node.min[axis][i] - 1e-12 - from[axis]) * scale,
                     high = (node.max[axis][i] + 1e-12 - from[axis]) * scale;
        enter = std::max(enter, std::min(low, high));
        leave = std::min(leave, std::max(low, high));
      }
      if (enter <= leave)
        level == 0 ? found.push_back(items_[8 * index + i])
                   : void(stack.emplace_back(level - 1, 8 * index + i));
    }
  }
}

}  // namespace orrery::rigid
#endif
