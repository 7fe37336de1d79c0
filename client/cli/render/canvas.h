// A depth-buffered surface that every kind of drawing paints on.
#pragma once

#include <limits>

#include "client/cli/render/image.h"

namespace orrery::render {

// What the canvas holds at one pixel of the picture.
struct Fragment {
  Color color;
  float depth = 0;
  float coverage = 0;  // share of the pixel; the rest has no meaning when it is 0
};

// Has several samples for each pixel, which smooths edges. Coordinates are in samples, except in Resolve.
class Canvas {
 public:
  static constexpr int kSamples = 2;  // along each side of a pixel

  // The size is in pixels.
  Canvas(int width, int height);

  int width() const { return depth_.width; }
  int height() const { return depth_.height; }

  void Clear();

  bool IsNearer(int x, int y, float depth) const { return depth < depth_.at(x, y); }

  // Paints a sample for which IsNearer holds.
  void Plot(int x, int y, float depth, Rgb color) {
    float& stored = depth_.at(x, y);
    if (stored == kEmpty) {
      Tile& tile = tiles_.at(x / kTile, y / kTile);
      ++tile.painted;
      tile.farthest = std::max(tile.farthest, depth);
    }
    stored = depth;
    color_.at(x, y) = color;
  }

  // True only if nothing at `depth` or beyond can show in these columns and rows, both ends included. A
  // drawer that works from front to back skips most of a solid body this way.
  bool Hides(int left, int top, int right, int bottom, float depth) const {
    for (int y = top / kTile; y <= bottom / kTile; ++y) {
      for (int x = left / kTile; x <= right / kTile; ++x) {
        const Tile& tile = tiles_.at(x, y);
        if (tile.painted < kTile * kTile || tile.farthest > depth) return false;
      }
    }
    return true;
  }

  // Averages the samples of each pixel into `fragments`, which has the picture's size.
  void Resolve(Raster<Fragment>& fragments) const;

 private:
  static constexpr int kTile = 4;
  static constexpr float kEmpty = std::numeric_limits<float>::max();

  struct Tile {
    int painted = 0;
    float farthest = -kEmpty;  // no painted sample lies beyond
  };

  Fragment ResolvePixel(int x, int y) const;

  Raster<float> depth_;
  Image color_;
  Raster<Tile> tiles_;
};

}  // namespace orrery::render
