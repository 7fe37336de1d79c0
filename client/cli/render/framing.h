// The box that pictures show of a scene with no domain. It grows when things leave it, and never shrinks.
#pragma once

#include <optional>

#include "client/cli/render/geometry.h"

namespace orrery::render {

class Framing {
 public:
  explicit Framing(std::optional<double> ground_height) : ground_height_(ground_height) {}

  // Each returns the new box, if there is one.

  // A box about the origin, around which orbits and swings mostly go.
  std::optional<Box> AboutOrigin(const Box& bounds);

  // The bodies where they are. What flies more than twice as far as the first picture showed is let go.
  std::optional<Box> AboutSolids(Box bounds);

 private:
  Box Show(const Box& box);

  std::optional<double> ground_height_;
  bool has_shown_ = false;
  Box shown_, limit_;
};

}  // namespace orrery::render
