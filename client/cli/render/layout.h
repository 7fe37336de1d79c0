// What pictures and exports both read from a layout.
#pragma once

#include <optional>

#include "client/cli/render/geometry.h"
#include "orrery/v1/layout.pb.h"

namespace orrery::render {

inline std::optional<Box> DomainOf(const v1::Layout& layout) {
  const v1::Bounds& bounds = layout.domain();
  if (bounds.min_size() != 3 || bounds.max_size() != 3) return std::nullopt;
  return Box{{bounds.min(0), bounds.min(1), bounds.min(2)}, {bounds.max(0), bounds.max(1), bounds.max(2)}};
}

// Whether it has something to draw at each of its positions.
inline bool IsDrawn(const v1::GroupLayout& group) {
  return group.has_points() || group.has_shapes() || group.has_mesh();
}

}  // namespace orrery::render
