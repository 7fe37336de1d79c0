#include "client/cli/render/framing.h"

namespace orrery::render {

Box Framing::Show(const Box& box) {
  has_shown_ = true;
  return shown_ = box;
}

std::optional<Box> Framing::AboutOrigin(const Box& bounds) {
  const auto reach = [&](int axis) {
    return std::min(std::max(std::abs(bounds.min[axis]), std::abs(bounds.max[axis])), 1e100);
  };
  const double across = std::max(reach(0), reach(1));
  if (has_shown_ && across <= shown_.max.x && bounds.max.z <= shown_.max.z &&
      (ground_height_ || bounds.min.z >= shown_.min.z))
    return std::nullopt;
  const double side =
      std::max(across > 0 ? 1.25 * std::max(across, ground_height_ ? reach(2) / 2 : 0) : 1, shown_.max.x);
  return Show({{-side, -side,
                ground_height_.value_or(std::min(1.25 * std::max(bounds.min.z, -reach(2)), shown_.min.z))},
               {side, side,
                std::max({1.25 * std::min(bounds.max.z, reach(2)), shown_.max.z,
                          ground_height_ ? *ground_height_ + side / 10 : -HUGE_VAL})}});
}

std::optional<Box> Framing::AboutSolids(Box bounds) {
  if (ground_height_) bounds.min.z = *ground_height_;
  const double size = Length(bounds.Size());
  if (!has_shown_) {
    limit_ = {bounds.min - Vec{size, size, size}, bounds.max + Vec{size, size, size}};
    shown_ = {bounds.min, bounds.min};
  }
  Box wanted = shown_;
  for (const auto& [corner, room] : {std::pair{bounds.min, -0.1 * size}, {bounds.max, 0.1 * size}}) {
    const auto outside = [&, corner = corner, room = room](int axis) {
      const double value = std::clamp(corner[axis], limit_.min[axis], limit_.max[axis]);
      const bool is_shown = has_shown_ && value >= shown_.min[axis] && value <= shown_.max[axis];
      return is_shown ? value : std::clamp(value + room, limit_.min[axis], limit_.max[axis]);
    };
    wanted.Include({outside(0), outside(1), outside(2)});
  }
  if (ground_height_) wanted.min.z = *ground_height_;
  if (has_shown_ && Length(wanted.Size()) <= Length(shown_.Size())) return std::nullopt;
  return Show(wanted);
}

}  // namespace orrery::render
