// Colours and finished pictures.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace orrery::render {

// A pixel as files store it.
struct Rgb {
  uint8_t r = 0, g = 0, b = 0;

  bool operator==(const Rgb&) const = default;
};

// A colour to calculate with. Channels run from 0 to 255, and may overshoot until they become a pixel.
struct Color {
  float r = 0, g = 0, b = 0;
};

inline constexpr Color kWhite{255, 255, 255};

inline Color operator+(Color a, Color b) { return {a.r + b.r, a.g + b.g, a.b + b.b}; }
inline Color operator*(Color a, float s) { return {a.r * s, a.g * s, a.b * s}; }
inline Color Mix(Color a, Color b, float share_of_b) { return a * (1 - share_of_b) + b * share_of_b; }

inline Color ToColor(Rgb p) {
  return {static_cast<float>(p.r), static_cast<float>(p.g), static_cast<float>(p.b)};
}
inline Rgb ToPixel(Color c) {
  const auto channel = [](float value) { return static_cast<uint8_t>(std::min(value + 0.5f, 255.0f)); };
  return {channel(c.r), channel(c.g), channel(c.b)};
}

// One value for each pixel, row by row from the top.
template <typename T>
struct Raster {
  Raster() = default;
  Raster(int width, int height, T value = {})
      : width(width), height(height), pixels(static_cast<size_t>(width) * height, value) {}

  T& at(int x, int y) { return pixels[static_cast<size_t>(y) * width + x]; }
  const T& at(int x, int y) const { return pixels[static_cast<size_t>(y) * width + x]; }
  bool Contains(int x, int y) const { return x >= 0 && y >= 0 && x < width && y < height; }

  int width = 0;
  int height = 0;
  std::vector<T> pixels;
};

using Image = Raster<Rgb>;

// Lays `color` over a pixel. Pixels outside the image are ignored.
inline void Blend(Image& image, int x, int y, Color color, float opacity) {
  if (image.Contains(x, y)) image.at(x, y) = ToPixel(Mix(ToColor(image.at(x, y)), color, opacity));
}

}  // namespace orrery::render
