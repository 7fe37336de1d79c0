// Writes text on a picture.
#pragma once

#include <string_view>

#include "client/cli/render/image.h"

namespace orrery::render {

// The width of UTF-8 `text` whose lines are `size` high, pixels.
float TextWidth(std::string_view text, float size);

// Writes UTF-8 `text` from `left`, standing on the row `baseline`.
void DrawText(std::string_view text, float size, float left, int baseline, Color color, Image& image);

}  // namespace orrery::render
