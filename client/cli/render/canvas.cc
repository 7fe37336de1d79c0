#include "client/cli/render/canvas.h"

namespace orrery::render {

Canvas::Canvas(int width, int height)
    : depth_(width * kSamples, height * kSamples, kEmpty),
      color_(depth_.width, depth_.height),
      tiles_((depth_.width + kTile - 1) / kTile, (depth_.height + kTile - 1) / kTile) {}

void Canvas::Clear() {
  std::ranges::fill(depth_.pixels, kEmpty);
  std::ranges::fill(tiles_.pixels, Tile{});
}

Fragment Canvas::ResolvePixel(int x, int y) const {
  Fragment sum;
  for (int row = y * kSamples; row < (y + 1) * kSamples; ++row) {
    for (int column = x * kSamples; column < (x + 1) * kSamples; ++column) {
      if (depth_.at(column, row) == kEmpty) continue;
      sum.color = sum.color + ToColor(color_.at(column, row));
      sum.depth += depth_.at(column, row);
      sum.coverage += 1;
    }
  }
  if (sum.coverage == 0) return {};
  const float share = 1 / sum.coverage;
  return {sum.color * share, sum.depth * share, sum.coverage / (kSamples * kSamples)};
}

void Canvas::Resolve(Raster<Fragment>& fragments) const {
  for (int y = 0; y < fragments.height; ++y) {
    for (int x = 0; x < fragments.width; ++x) {
      const bool blank = tiles_.at(x * kSamples / kTile, y * kSamples / kTile).painted == 0;
      fragments.at(x, y) = blank ? Fragment{} : ResolvePixel(x, y);
    }
  }
}

}  // namespace orrery::render
