#include "client/cli/render/camera.h"

#include <algorithm>
#include <numbers>

namespace orrery::render {
namespace {

constexpr double kViewerDistance = 4.5;  // radii: a long lens, under which balls still look round

}  // namespace

Camera::Camera(const Box& subject, const View& view)
    : center_(subject.Center()),
      radius_(Length(subject.Size()) / 2),
      inverse_radius_(1 / radius_),
      convergence_(view.perspective ? 1 / kViewerDistance : 0) {
  const double azimuth = view.azimuth * std::numbers::pi / 180;
  const double elevation = view.elevation * std::numbers::pi / 180;
  const Vec ahead{-std::sin(azimuth), std::cos(azimuth), 0};
  const Vec vertical{0, 0, 1};
  right_ = {std::cos(azimuth), std::sin(azimuth), 0};
  forward_ = ahead * std::cos(elevation) - vertical * std::sin(elevation);
  up_ = ahead * std::sin(elevation) + vertical * std::cos(elevation);
}

Camera::Camera(const Box& subject, const View& view, const Rect& frame) : Camera(subject, view) {
  const Rect outline = Outline(subject);
  double x = outline.left + outline.width / 2;
  double y = outline.top + outline.height / 2;
  if (view.look_at) {
    const Projected target = Project(*view.look_at);
    x = target.x;
    y = target.y;
  }
  scale_ = view.zoom * std::min(frame.width / outline.width, frame.height / outline.height);
  x0_ = frame.left + frame.width / 2 - x * scale_;
  y0_ = frame.top + frame.height / 2 - y * scale_;
}

double Camera::Aspect(const Box& subject, const View& view) {
  const Rect outline = Camera(subject, view).Outline(subject);
  return outline.width / outline.height;
}

Camera Camera::Magnified(double factor) const {
  Camera camera = *this;
  camera.scale_ *= factor;
  camera.x0_ *= factor;
  camera.y0_ *= factor;
  return camera;
}

Rect Camera::Outline(const Box& subject) const {
  const Projected first = Project(subject.Corner(0));
  float left = first.x, right = first.x, top = first.y, bottom = first.y;
  for (int corner = 1; corner < 8; ++corner) {
    const Projected p = Project(subject.Corner(corner));
    left = std::min(left, p.x);
    right = std::max(right, p.x);
    top = std::min(top, p.y);
    bottom = std::max(bottom, p.y);
  }
  constexpr float kThinnest = 1e-6f;  // a flat subject seen edge-on still has a scale
  return {left, top, std::max(right - left, kThinnest), std::max(bottom - top, kThinnest)};
}

}  // namespace orrery::render
