#include "client/cli/render/draw_links.h"

namespace orrery::render {

Points Beads(const Points& points, const Links& lines, double sample) {
  Points beads{.radius = std::max(points.radius, 1.5 * sample)};
  for (const auto& [a, b] : lines) {
    const Vec along = points.centers[b] - points.centers[a];
    const int count = 1 + static_cast<int>(std::fmin(3 * Length(along) / beads.radius, 1000));
    for (int i = 0; i <= count; ++i) {
      beads.centers.push_back(points.centers[a] + along * (1.0 * i / count));
      beads.colors.push_back(points.colors[2 * i < count ? a : b]);
    }
  }
  return beads;
}

void DrawLinks(const Points& points, const Links& links, const Camera& camera, Canvas& canvas) {
  const auto width = static_cast<float>(canvas.width()), height = static_cast<float>(canvas.height());
  const auto radius = static_cast<float>(points.radius / camera.radius() / 3);
  for (const auto& [a, b] : links) {
    const Projected from = camera.Project(points.centers[a]), to = camera.Project(points.centers[b]);
    const float length = std::hypot(to.x - from.x, to.y - from.y);
    if (!(from.scale > 0 && to.scale > 0 && length < 8 * (width + height))) continue;
    const int dabs = static_cast<int>(length) + 1;
    for (int dab = 0; dab <= dabs; ++dab) {
      const float share = static_cast<float>(dab) / static_cast<float>(dabs);
      const float x = std::lerp(from.x, to.x, share), y = std::lerp(from.y, to.y, share);
      const float depth = std::lerp(from.depth, to.depth, share);
      const float half = std::clamp(radius * std::lerp(from.scale, to.scale, share), 0.6f, 8.0f);
      if (!(x > half && y > half && x < width - half - 1 && y < height - half - 1)) continue;
      for (int row = static_cast<int>(std::lround(y - half)); static_cast<float>(row) + 0.5f < y + half;
           ++row) {
        for (int column = static_cast<int>(std::lround(x - half));
             static_cast<float>(column) + 0.5f < x + half; ++column) {
          if (canvas.IsNearer(column, row, depth))
            canvas.Plot(column, row, depth, points.colors[share < 0.5f ? a : b]);
        }
      }
    }
  }
}

}  // namespace orrery::render
