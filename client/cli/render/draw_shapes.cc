#include "client/cli/render/draw_shapes.h"

namespace orrery::render {
namespace {

// Twice the area of a triangle in the picture, with the sign of its turn.
float Area(const Projected& a, const Projected& b, float x, float y) {
  return (b.x - a.x) * (y - a.y) - (b.y - a.y) * (x - a.x);
}

void Fill(const std::array<Projected, 3>& p, const std::array<Color, 3>& colors, Canvas& canvas) {
  if (!std::ranges::all_of(
          p, [](const Projected& q) { return q.scale > 0 && std::abs(q.x) + std::abs(q.y) < 1e7f; }))
    return;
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
                    ToPixel((colors[0] * w[0] + colors[1] * w[1] + colors[2] * w[2]) * (1 / sum)));
    }
  }
}

float Light(Vec normal) {
  return static_cast<float>(0.78 + 0.27 * Dot(normal, Normalized({-0.3, -0.55, 0.78})));
}

// Black is lifted to a dark grey, on which shading shows, and which stands out from the background.
Color PartColor(Rgb color) {
  constexpr float kLift = 0.16f;
  return Mix(ToColor(color), kWhite,
             kLift * (1 - static_cast<float>(std::max({color.r, color.g, color.b})) / 255));
}

}  // namespace

void DrawSurface(const Points& points, const std::vector<size_t>& triangles, const Camera& camera,
                 Canvas& canvas) {
  const std::vector<Vec>& at = points.centers;
  const auto normal_of = [&](size_t first) {
    return Cross(at[triangles[first + 1]] - at[triangles[first]],
                 at[triangles[first + 2]] - at[triangles[first]]);
  };
  std::vector<Vec> normals(triangles.empty() ? 0 : at.size());
  for (size_t i = 0; i < triangles.size(); ++i)
    normals[triangles[i]] = normals[triangles[i]] + normal_of(i / 3 * 3);
  const Vec away = camera.Unproject(0, 0, 1) - camera.Unproject(0, 0, 0);
  for (size_t first = 0; first < triangles.size(); first += 3) {
    const Vec own = normal_of(first) * (Dot(normal_of(first), away) > 0 ? -1 : 1);
    std::array<Projected, 3> corners;
    std::array<Color, 3> colors;
    for (size_t i = 0; i < 3; ++i) {
      const size_t point = triangles[first + i];
      const Vec normal =
          normals[point] * std::copysign(1 / (Length(normals[point]) + 1e-300), Dot(normals[point], own));
      corners[i] = camera.Project(at[point]);
      colors[i] = ToColor(points.colors[point]) * Light(normal);
    }
    Fill(corners, colors, canvas);
  }
}

void DrawSolid(const Solid& solid, const Camera& camera, Canvas& canvas) {
  const Vec away = camera.Unproject(0, 0, 1) - camera.Unproject(0, 0, 0);
  for (const Facet& own : solid.mesh->facets) {
    const Facet facet = solid.placement.Place(own);
    std::array<Projected, 3> corners;
    std::array<Color, 3> colors;
    // A mesh has two sides.
    const double side = Dot(facet.normals[0] + facet.normals[1] + facet.normals[2], away) > 0 ? -1 : 1;
    if (solid.mesh->is_hollow && side > 0) continue;
    const Color color = facet.color && solid.shows_part_colors ? PartColor(*facet.color) : solid.color;
    for (int i = 0; i < 3; ++i) {
      corners[i] = camera.Project(facet.corners[i]);
      colors[i] = color * (facet.tint * Light(facet.normals[i] * side));
    }
    Fill(corners, colors, canvas);
  }
}

}  // namespace orrery::render
