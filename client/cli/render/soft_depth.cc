#include "client/cli/render/soft_depth.h"

#include <array>
#include <cmath>

namespace orrery::render {
namespace {

using Cells = Raster<SoftDepth::Sample>;

// The binomial filter along one axis, given as the distance between neighbours in memory. Rows end in empty
// cells, so that they can be treated as one long row.
Cells Blurred(const Cells& cells, size_t step) {
  constexpr std::array<float, 5> kWeights = {1 / 16.0f, 4 / 16.0f, 6 / 16.0f, 4 / 16.0f, 1 / 16.0f};
  Cells result(cells.width, cells.height);
  for (size_t i = 0; i + 4 * step < cells.pixels.size(); ++i) {
    SoftDepth::Sample sum;
    for (size_t tap = 0; tap < kWeights.size(); ++tap) {
      sum.coverage += kWeights[tap] * cells.pixels[i + tap * step].coverage;
      sum.weighted_depth += kWeights[tap] * cells.pixels[i + tap * step].weighted_depth;
    }
    result.pixels[i + 2 * step] = sum;
  }
  return result;
}

}  // namespace

// Shrinking first makes a wide blur as cheap as a narrow one.
void SoftDepth::Update(const Raster<Fragment>& fragments, double radius) {
  const int cell = static_cast<int>(std::clamp(std::round(radius / 2), 2.0, 256.0));
  Cells cells(fragments.width / cell + 1 + 2 * kBorder, fragments.height / cell + 1 + 2 * kBorder);
  inverse_cell_ = 1 / static_cast<float>(cell);
  last_column_ = static_cast<float>(cells.width - 1);
  last_row_ = static_cast<float>(cells.height - 1);
  for (int y = 0; y < fragments.height; ++y) {
    for (int x = 0; x < fragments.width; ++x) {
      const Fragment& fragment = fragments.at(x, y);
      if (fragment.coverage == 0) continue;
      const float weight = fragment.coverage * inverse_cell_ * inverse_cell_;
      Sample& sum = cells.at(x / cell + kBorder, y / cell + kBorder);
      sum.coverage += weight;
      sum.weighted_depth += weight * fragment.depth;
    }
  }
  cells_ = Blurred(Blurred(cells, 1), cells.width);
}

}  // namespace orrery::render
