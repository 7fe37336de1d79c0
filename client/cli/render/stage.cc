#include "client/cli/render/stage.h"

#include <limits>

#include "client/cli/render/color_scale.h"

namespace orrery::render {
namespace {

// Where a pixel's ray leaves the domain.
struct Exit {
  Vec point;
  int axis = 0;
  bool floor = false;
};

std::optional<Exit> FindExit(const Box& box, const Camera& camera, double x, double y) {
  const Vec origin = camera.Unproject(x, y, 0);
  const Vec direction = camera.Unproject(x, y, 1) - origin;
  double enter = -std::numeric_limits<double>::infinity();
  double leave = std::numeric_limits<double>::infinity();
  int last_axis = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const double low = (box.min[axis] - origin[axis]) / direction[axis];
    const double high = (box.max[axis] - origin[axis]) / direction[axis];
    enter = std::max(enter, std::min(low, high));
    if (std::max(low, high) < leave) {
      leave = std::max(low, high);
      last_axis = axis;
    }
  }
  if (!(enter < leave)) return std::nullopt;
  return Exit{origin + direction * leave, last_axis, last_axis == 2 && direction.z < 0};
}

// How much of a pixel the floor's rulings cover, given where it and its two neighbours meet the floor.
float Ruling(const Box& box, double pitch, Vec here, Vec beside, Vec below) {
  double cover = 0;
  for (int axis = 0; axis < 2; ++axis) {
    const double pixel = std::hypot(beside[axis] - here[axis], below[axis] - here[axis]);
    const double distance = std::abs(std::remainder(here[axis] - box.min[axis], pitch));
    if (pixel > 0 && pitch > 4 * pixel) cover = std::max(cover, 1 - distance / pixel);
  }
  return static_cast<float>(cover);
}

void DrawEdge(Projected from, Projected to, const Raster<Fragment>& fragments, float slack, Image& image) {
  const float half_width = std::max(0.55f, static_cast<float>(std::min(image.width, image.height)) / 1100);
  const bool steep = std::abs(to.y - from.y) > std::abs(to.x - from.x);
  if (steep) {
    std::swap(from.x, from.y);
    std::swap(to.x, to.y);
  }
  if (from.x > to.x) std::swap(from, to);
  if (to.x - from.x < 0.5f) return;
  const float slope = (to.y - from.y) / (to.x - from.x);
  const float slant = 1 / std::hypot(1.0f, slope);
  const int reach = static_cast<int>(half_width / slant) + 2;
  const auto limit = static_cast<float>(std::max(image.width, image.height));
  const int end = static_cast<int>(std::clamp(to.x + 0.5f, 0.0f, limit));
  for (int along = static_cast<int>(std::clamp(from.x + 0.5f, 0.0f, limit)); along < end; ++along) {
    const float run = static_cast<float>(along) + 0.5f - from.x;
    const float middle = std::clamp(from.y + slope * run, -limit, 2 * limit);
    // Under perspective it is depth times scale that is linear across the picture.
    const float t = run / (to.x - from.x);
    const float depth =
        std::lerp(from.depth * from.scale, to.depth * to.scale, t) / std::lerp(from.scale, to.scale, t);
    const float fade = 0.5f - 0.25f * depth;
    for (int across = static_cast<int>(middle) - reach; across <= static_cast<int>(middle) + reach;
         ++across) {
      const int x = steep ? across : along;
      const int y = steep ? along : across;
      if (!image.Contains(x, y)) continue;
      const float distance = std::abs(static_cast<float>(across) + 0.5f - middle) * slant;
      const Fragment& fragment = fragments.at(x, y);
      const float shown = fragment.depth < depth - slack ? 1 - fragment.coverage : 1;
      Blend(image, x, y, kOutline, fade * shown * std::clamp(half_width + 0.5f - distance, 0.0f, 1.0f));
    }
  }
}

}  // namespace

Image PaintBackdrop(const std::optional<Box>& domain, bool with_walls, const Camera& camera, int width,
                    int height) {
  Image image(width, height, ToPixel(kBackground));
  if (!domain) return image;
  const double pitch = RoundStep(std::max(domain->Size().x, domain->Size().y) / 12);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const std::optional<Exit> exit = FindExit(*domain, camera, x + 0.5, y + 0.5);
      if (!exit || (!exit->floor && !with_walls)) continue;
      if (!exit->floor) {
        image.at(x, y) = ToPixel(Mix(kBackground, kFloor, exit->axis == 0 ? 0.17f : 0.28f));
        continue;
      }
      const std::optional<Exit> beside = FindExit(*domain, camera, x + 1.5, y + 0.5);
      const std::optional<Exit> below = FindExit(*domain, camera, x + 0.5, y + 1.5);
      const float ruling =
          beside && below ? Ruling(*domain, pitch, exit->point, beside->point, below->point) : 0;
      image.at(x, y) = ToPixel(Mix(kFloor, kOutline, 0.16f * ruling));
    }
  }
  return image;
}

void OutlineDomain(const Box& domain, const Camera& camera, const Raster<Fragment>& fragments, double slack,
                   Image& image) {
  for (int corner = 0; corner < 8; ++corner) {
    for (const int axis_bit : {1, 2, 4}) {
      if ((corner & axis_bit) != 0) continue;
      DrawEdge(camera.Project(domain.Corner(corner)), camera.Project(domain.Corner(corner | axis_bit)),
               fragments, static_cast<float>(slack / camera.radius()), image);
    }
  }
}

}  // namespace orrery::render
