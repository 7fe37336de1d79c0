#include "client/cli/render/draw_shapes.h"

namespace orrery::render {
namespace {

// Twice the area of a triangle in the picture, with the sign of its turn.
float Area(const Projected& a, const Projected& b, float x, float y) {
  return (b.x - a.x) * (y - a.y) - (b.y - a.y) * (x - a.x);
}

void Fill(const std::array<Projected, 3>& p, const std::array<float, 3>& light, Color color, Canvas& canvas) {
  const float area = Area(p[0], p[1], p[2].x, p[2].y);
  if (!(std::abs(area) > 0)) return;
  const auto span = [](float a, float b, float c, int size) {
    const auto limit = static_cast<float>(size);
    return std::pair(static_cast<int>(std::ceil(std::clamp(std::min({a, b, c}) - 0.5f, 0.0f, limit))),
                     static_cast<int>(std::ceil(std::clamp(std::max({a, b, c}) - 0.5f, 0.0f, limit))));
  };
  const auto [left, right] = span(p[0].x, p[1].x, p[2].x, canvas.width());
  const auto [top, bottom] = span(p[0].y, p[1].y, p[2].y, canvas.height());
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      // Under perspective, it is the shares times the scales that weigh the corners.
      std::array<float, 3> w{};
      for (int i = 0; i < 3; ++i)
        w[i] =
            p[i].scale *
            Area(p[(i + 1) % 3], p[(i + 2) % 3], static_cast<float>(x) + 0.5f, static_cast<float>(y) + 0.5f) /
            area;
      const float sum = w[0] + w[1] + w[2];
      if (std::min({w[0], w[1], w[2]}) < -1e-5f * sum) continue;
      const float depth = (w[0] * p[0].depth + w[1] * p[1].depth + w[2] * p[2].depth) / sum;
      if (canvas.IsNearer(x, y, depth))
        canvas.Plot(x, y, depth,
                    ToPixel(color * ((w[0] * light[0] + w[1] * light[1] + w[2] * light[2]) / sum)));
    }
  }
}

}  // namespace

void DrawSolid(const Solid& solid, const Camera& camera, Canvas& canvas) {
  const Vec away = camera.Unproject(0, 0, 1) - camera.Unproject(0, 0, 0),
            lamp = Normalized({-0.3, -0.55, 0.78});
  for (const Facet& own : solid.mesh->facets) {
    const Facet facet = solid.placement.Place(own);
    std::array<Projected, 3> corners;
    std::array<float, 3> light{};
    // A mesh has two sides.
    const double side = Dot(facet.normals[0] + facet.normals[1] + facet.normals[2], away) > 0 ? -1 : 1;
    for (int i = 0; i < 3; ++i) {
      corners[i] = camera.Project(facet.corners[i]);
      light[i] = facet.tint * static_cast<float>(0.78 + 0.27 * side * Dot(facet.normals[i], lamp));
    }
    if (std::ranges::all_of(
            corners, [](const Projected& p) { return p.scale > 0 && std::abs(p.x) + std::abs(p.y) < 1e7f; }))
      Fill(corners, light, solid.color, canvas);
  }
}

}  // namespace orrery::render
