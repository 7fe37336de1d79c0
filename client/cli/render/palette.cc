#include "client/cli/render/palette.h"

#include <cmath>
#include <limits>

namespace orrery::render {
namespace {

// Colour space is cut into cells of 4 levels along each channel.
constexpr size_t kCells = size_t{64} * 64 * 64;

size_t CellOf(Rgb p) { return (size_t{p.r} / 4 * 64 + p.g / 4) * 64 + p.b / 4; }

Rgb MiddleOfCell(Rgb p) {
  const auto middle = [](uint8_t level) { return static_cast<uint8_t>(level / 4 * 4 + 2); };
  return {middle(p.r), middle(p.g), middle(p.b)};
}

// The eye is keenest for green.
float Distance(Color a, Color b) {
  const Color d = a + b * -1;
  return 3 * d.r * d.r + 4 * d.g * d.g + 2 * d.b * d.b;
}

struct Sample {
  Color color;
  float weight = 0;
  float distance = std::numeric_limits<float>::max() / 1e6f;  // to the nearest colour chosen so far
};

std::vector<Sample> Gather(const Image& first, const std::vector<Color>& swatches) {
  std::vector<Sample> cells(kCells);
  const auto add = [&](Rgb pixel, float weight) {
    Sample& cell = cells[CellOf(pixel)];
    cell.color = ToColor(MiddleOfCell(pixel));
    cell.weight += weight;
  };
  for (const Rgb pixel : first.pixels) add(pixel, 1);
  for (const Color swatch : swatches) {
    for (int light = 7; light <= 25; ++light) {
      add(ToPixel(swatch * (0.05f * static_cast<float>(light))), light > 11 && light < 23 ? 400 : 25);
      add(ToPixel(swatch * (0.05f * static_cast<float>(light)) + kWhite * 0.12f), 4);
    }
  }
  std::erase_if(cells, [](const Sample& cell) { return cell.weight == 0; });
  // The root keeps the background from taking most of the colours.
  for (Sample& cell : cells) cell.weight = std::sqrt(cell.weight);
  return cells;
}

}  // namespace

// Each new colour is the one that is served worst so far (Gonzalez 1985, Theor. Comput. Sci. 38:293).
Palette::Palette(const Image& first, const std::vector<Color>& swatches, size_t size) : nearest_(kCells, -1) {
  std::vector<Sample> samples = Gather(first, swatches);
  while (colors_.size() < std::min(size, samples.size())) {
    const Color chosen =
        std::ranges::max(samples, {}, [](const Sample& s) { return s.weight * s.distance; }).color;
    colors_.push_back(ToPixel(chosen));
    for (Sample& sample : samples)
      sample.distance = std::min(sample.distance, Distance(sample.color, chosen));
  }
}

uint8_t Palette::Nearest(Rgb pixel) {
  int16_t& index = nearest_[CellOf(pixel)];
  if (index < 0) {
    const Color middle = ToColor(MiddleOfCell(pixel));
    const auto nearest =
        std::ranges::min_element(colors_, {}, [&](Rgb color) { return Distance(ToColor(color), middle); });
    index = static_cast<int16_t>(nearest - colors_.begin());
  }
  return static_cast<uint8_t>(index);
}

}  // namespace orrery::render
