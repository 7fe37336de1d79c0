// One small set of colours for a whole animation, so that nothing flickers from frame to frame.
#pragma once

#include <cstdint>
#include <vector>

#include "client/cli/render/image.h"

namespace orrery::render {

class Palette {
 public:
  // At most `size` colours that suit the first picture, and the `swatches` in any light.
  Palette(const Image& first, const std::vector<Color>& swatches, size_t size);

  const std::vector<Rgb>& colors() const { return colors_; }

  // The index of the nearest colour.
  uint8_t Nearest(Rgb pixel);

 private:
  std::vector<Rgb> colors_;
  std::vector<int16_t> nearest_;  // for each cell of colour space; -1 until it is needed
};

}  // namespace orrery::render
