// The strip under a picture: the time, and what the colours mean.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/render/color_scale.h"
#include "client/cli/render/image.h"

namespace orrery::render {

inline constexpr Color kInk{214, 222, 236};

struct Caption {
  struct Ramp {
    std::string quantity, unit;
    Range range;
  };
  struct Key {
    std::string name;
    Color color;
  };

  std::string time;
  std::optional<Ramp> ramp;
  std::vector<Key> keys;
};

// The rows that the caption needs at the foot of a picture. 0 for a picture that is too small for one.
int CaptionHeight(int width, int height);

void DrawCaption(const Caption& caption, Image& image);

}  // namespace orrery::render
