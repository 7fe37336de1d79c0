#include "client/cli/render/lettering.h"

#include <cmath>

#include "common/text/unicode.h"

#define STB_TRUETYPE_IMPLEMENTATION
#include <stb/stb_truetype.h>

// The font is part of the program, so that pictures look the same on a machine with no fonts.
asm(".pushsection .rodata\n"
    "orrery_font:\n"
    ".incbin \"" ORRERY_FONT_FILE
    "\"\n"
    ".popsection");
extern "C" const unsigned char orrery_font[];  // NOLINT(readability-identifier-naming)

namespace orrery::render {
namespace {

const stbtt_fontinfo* Font() {
  static const stbtt_fontinfo kFont = [] {
    stbtt_fontinfo font{};
    stbtt_InitFont(&font, orrery_font, 0);
    return font;
  }();
  return &kFont;
}

// Malformed text gives wrong letters, but nothing worse.
std::vector<int> CodePoints(std::string_view text) {
  std::vector<int> codes;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    codes.push_back(static_cast<int>(character.code));
    text.remove_prefix(character.bytes);
  }
  return codes;
}

float Advance(int code, float scale) {
  int advance = 0;
  stbtt_GetCodepointHMetrics(Font(), code, &advance, nullptr);
  return static_cast<float>(advance) * scale;
}

}  // namespace

float TextWidth(std::string_view text, float size) {
  const float scale = stbtt_ScaleForPixelHeight(Font(), size);
  float width = 0;
  for (const int code : CodePoints(text)) width += Advance(code, scale);
  return width;
}

void DrawText(std::string_view text, float size, float left, int baseline, Color color, Image& image) {
  const float scale = stbtt_ScaleForPixelHeight(Font(), size);
  for (const int code : CodePoints(text)) {
    const float shift = left - std::floor(left);
    int x0 = 0, y0 = 0, x1 = 0, y1 = 0;
    stbtt_GetCodepointBitmapBoxSubpixel(Font(), code, scale, scale, shift, 0, &x0, &y0, &x1, &y1);
    Raster<uint8_t> glyph(x1 - x0, y1 - y0);
    stbtt_MakeCodepointBitmapSubpixel(Font(), glyph.pixels.data(), glyph.width, glyph.height, glyph.width,
                                      scale, scale, shift, 0, code);
    x0 += static_cast<int>(std::floor(left));
    for (int y = 0; y < glyph.height; ++y) {
      for (int x = 0; x < glyph.width; ++x) {
        Blend(image, x0 + x, baseline + y0 + y, color, static_cast<float>(glyph.at(x, y)) / 255);
      }
    }
    left += Advance(code, scale);
  }
}

}  // namespace orrery::render
