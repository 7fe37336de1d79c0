// Maps the world to a picture and back.
#pragma once

#include <optional>

#include "client/cli/render/geometry.h"

namespace orrery::render {

struct View {
  double azimuth = 0;    // degrees about Z: 0 looks along +Y, 90 along -X
  double elevation = 0;  // degrees above the horizon
  bool perspective = true;
  double zoom = 1;             // 1 just fits the subject
  std::optional<Vec> look_at;  // m; the subject is centred when absent
};

struct Projected {
  float x = 0, y = 0;  // pixels
  float depth = 0;     // away from the viewer, in radii of the subject from its centre
  float scale = 0;     // pixels for each such radius at this depth; 0 for what is behind the viewer
};

// Depths are relative to the subject, so that a millimetre far from the origin draws as well as a hundred
// metres.
class Camera {
 public:
  // Fits `subject` into `frame`.
  Camera(const Box& subject, const View& view, const Rect& frame);

  // Width over height of the subject's outline from this view.
  static double Aspect(const Box& subject, const View& view);

  // The same view on a picture with `factor` times as many pixels each way.
  Camera Magnified(double factor) const;

  Projected Project(Vec point) const {
    const Vec offset = (point - center_) * inverse_radius_;
    const double depth = Dot(offset, forward_);
    const double distance = 1 + depth * convergence_;
    if (!(distance > 0.05)) return {};
    const double scale = scale_ / distance;
    return {static_cast<float>(x0_ + Dot(offset, right_) * scale),
            static_cast<float>(y0_ - Dot(offset, up_) * scale), static_cast<float>(depth),
            static_cast<float>(scale)};
  }

  // The point that is seen at a pixel and a depth. Along one pixel's ray it is linear in the depth.
  Vec Unproject(double x, double y, double depth) const {
    const double length = (1 + depth * convergence_) / scale_;
    return center_ +
           (right_ * ((x - x0_) * length) + up_ * ((y0_ - y) * length) + forward_ * depth) * radius_;
  }

  // Half the subject's diagonal, m.
  double radius() const { return radius_; }

  // Pixels for each radius, at the subject's centre.
  double scale() const { return scale_; }

 private:
  Camera(const Box& subject, const View& view);
  Rect Outline(const Box& subject) const;

  Vec center_, right_, up_, forward_;
  double radius_, inverse_radius_;
  double convergence_;  // 1 / (the viewer's distance in radii); 0 is orthographic
  double scale_ = 1, x0_ = 0, y0_ = 0;
};

}  // namespace orrery::render
