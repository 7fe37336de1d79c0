// A blurred depth map: the overall form of what was drawn, without its grain.
#pragma once

#include "client/cli/render/canvas.h"

namespace orrery::render {

class SoftDepth {
 public:
  struct Sample {
    float coverage = 0;
    float weighted_depth = 0;  // coverage times depth, so that empty pixels do not count

    float depth() const { return weighted_depth / std::max(coverage, 1e-6f); }
  };

  // Blurs `fragments` over about `radius` pixels.
  void Update(const Raster<Fragment>& fragments, double radius);

  // Interpolates at a place in pixels. Empty outside the picture.
  Sample At(float x, float y) const {
    x = x * inverse_cell_ + kBorder - 0.5f;
    y = y * inverse_cell_ + kBorder - 0.5f;
    if (!(x >= 0 && y >= 0 && x < last_column_ && y < last_row_)) return {};
    const int column = static_cast<int>(x);
    const int row = static_cast<int>(y);
    const float across = x - static_cast<float>(column);
    return Between(Between(cells_.at(column, row), cells_.at(column + 1, row), across),
                   Between(cells_.at(column, row + 1), cells_.at(column + 1, row + 1), across),
                   y - static_cast<float>(row));
  }

 private:
  static constexpr int kBorder = 3;  // empty cells on each side, for the blur to spread into

  static Sample Between(Sample a, Sample b, float t) {
    return {a.coverage + (b.coverage - a.coverage) * t,
            a.weighted_depth + (b.weighted_depth - a.weighted_depth) * t};
  }

  Raster<Sample> cells_;
  float inverse_cell_ = 1, last_column_ = 0, last_row_ = 0;
};

}  // namespace orrery::render
