#include "client/cli/render/draw_points.h"

#include <numeric>

namespace orrery::render {
namespace {

// Balls that just touch leave gaps, through which a lattice flickers with moire.
constexpr double kSwell = 1.25;

// Samples. Any smaller ball could fall between them.
constexpr float kSmallestRadius = 0.9f;

struct Ball {
  float x, y, radius;  // samples
  float depth;
  Rgb color;
};

// The balls that touch the canvas, roughly nearest first. The order only saves work: depths decide what
// shows.
std::vector<Ball> VisibleBalls(const Points& points, float radius, const Camera& camera,
                               const Canvas& canvas) {
  constexpr int kSlices = 1024;
  const auto slice = [](const Ball& ball) {
    return static_cast<size_t>(std::clamp((ball.depth + 1) / 2, 0.0f, 1.0f) * (kSlices - 1));
  };
  const auto width = static_cast<float>(canvas.width());
  const auto height = static_cast<float>(canvas.height());
  std::vector<Ball> balls;
  balls.reserve(points.centers.size());
  std::vector<size_t> starts(kSlices + 1);
  for (size_t i = 0; i < points.centers.size(); ++i) {
    const Projected p = camera.Project(points.centers[i]);
    const float r = std::max(radius * p.scale, kSmallestRadius);
    // Written so that a NaN fails it.
    if (!(p.scale > 0 && p.x + r > 0 && p.x - r < width && p.y + r > 0 && p.y - r < height)) continue;
    balls.push_back({p.x, p.y, r, p.depth, points.colors[i]});
    ++starts[slice(balls.back()) + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<Ball> sorted(balls.size());
  for (const Ball& ball : balls) sorted[starts[slice(ball)]++] = ball;
  return sorted;
}

// Lambert's and Blinn's terms for a lamp above the viewer's left shoulder. The normal is (right, down,
// nearer). `relief` fades them to their mean, for balls so small that their shading would only be noise.
Rgb Shade(Color color, float u, float v, float w, float relief) {
  const float diffuse = std::max(-0.42f * u - 0.62f * v + 0.66f * w, 0.0f);
  float highlight = std::max(-0.23f * u - 0.34f * v + 0.91f * w, 0.0f);
  for (int i = 0; i < 5; ++i) highlight *= highlight;
  return ToPixel(color * (0.92f + relief * 0.66f * (diffuse - 0.66f)) + kWhite * (0.4f * relief * highlight));
}

void DrawBall(const Ball& ball, float depth_radius, Canvas& canvas) {
  const auto clamped = [](float value, int size) {
    return static_cast<int>(std::clamp(value, 0.0f, static_cast<float>(size - 1)));
  };
  const int left = clamped(ball.x - ball.radius + 0.5f, canvas.width());
  const int right = clamped(ball.x + ball.radius - 0.5f, canvas.width());
  const int top = clamped(ball.y - ball.radius + 0.5f, canvas.height());
  const int bottom = clamped(ball.y + ball.radius - 0.5f, canvas.height());
  const float nearest = ball.depth - depth_radius;
  if (canvas.Hides(left, top, right, bottom, nearest)) return;

  const Color color = ToColor(ball.color);
  const float inverse_radius = 1 / ball.radius;
  const float relief = std::min(ball.radius / 10, 1.0f);
  for (int y = top; y <= bottom; ++y) {
    const float v = (static_cast<float>(y) + 0.5f - ball.y) * inverse_radius;
    for (int x = left; x <= right; ++x) {
      if (!canvas.IsNearer(x, y, nearest)) continue;
      const float u = (static_cast<float>(x) + 0.5f - ball.x) * inverse_radius;
      const float w_squared = 1 - u * u - v * v;
      if (w_squared < 0) continue;
      const float w = std::sqrt(w_squared);
      const float depth = ball.depth - w * depth_radius;
      if (canvas.IsNearer(x, y, depth)) canvas.Plot(x, y, depth, Shade(color, u, v, w, relief));
    }
  }
}

}  // namespace

void DrawPoints(const Points& points, const Camera& camera, Canvas& canvas) {
  const auto radius = static_cast<float>(kSwell * points.radius / camera.radius());
  for (const Ball& ball : VisibleBalls(points, radius, camera, canvas)) DrawBall(ball, radius, canvas);
}

}  // namespace orrery::render
