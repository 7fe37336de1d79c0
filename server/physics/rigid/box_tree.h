// A tree of bounding boxes, eight to a node, so that one SIMD comparison tests them all. Its shape is
// implicit: entry i of a level bounds node i of the level below.
#pragma once

#include "server/physics/core/executor.h"
#include "server/physics/rigid/model.h"

namespace orrery::rigid {

class BoxTree {
 public:
  struct alignas(32) Node {
    std::array<std::array<float, 8>, 3> min, max;
  };

  // `items` are places in `bounds`.
  void Build(std::vector<uint32_t> items, const std::vector<Bounds>& bounds, Executor& executor);

  // Some of its items have new bounds. When that has happened often, it is built again.
  void Update(std::span<const uint32_t> items, const std::vector<Bounds>& bounds, Executor& executor);

  // Appends the items that overlap `box`, in no useful order.
  void Find(const Bounds& box, std::vector<uint32_t>& found) const;

  // Likewise those that a segment passes through.
  void FindAlong(const Vec3& from, const Vec3& travel, std::vector<uint32_t>& found) const;

 private:
  void Set(size_t level, size_t entry, const Bounds& box);
  void Refit(size_t level, size_t node);
  void RefitAll(Executor& executor);

  std::vector<std::vector<Node>> levels_;  // from the leaves up
  std::vector<uint32_t> items_, places_;
  size_t updates_ = 0;
};

}  // namespace orrery::rigid
