#include "client/cli/render/studio.h"

#include "client/cli/render/stage.h"

namespace orrery::render {
namespace {

constexpr int kLampPixels = 256;

Camera LampCamera(const Box& subject, const View& view) {
  const View from_lamp{.azimuth = view.azimuth - 50, .elevation = 58, .perspective = false};
  return {subject, from_lamp, {4, 4, kLampPixels - 8, kLampPixels - 8}};
}

float Saturate(float value) { return std::clamp(value, 0.0f, 1.0f); }

}  // namespace

Studio::Exposure::Exposure(const Camera& camera, int width, int height)
    : camera(camera), canvas(width, height), fragments(width, height) {}

void Studio::Exposure::Take(const Draw& draw) {
  canvas.Clear();
  draw(camera.Magnified(Canvas::kSamples), canvas);
  canvas.Resolve(fragments);
}

Studio::Studio(const Box& subject, Setting setting, const View& view, const Rect& frame, int width,
               int height)
    : domain_(setting == Setting::kDomain ? std::optional(subject) : std::nullopt),
      viewer_(Camera(subject, view, frame), width, height),
      lamp_(LampCamera(subject, view), kLampPixels, kLampPixels),
      backdrop_(PaintBackdrop(setting == Setting::kSpace ? std::nullopt : std::optional(subject),
                              domain_.has_value(), viewer_.camera, width, height)),
      ground_(width, height) {
  if (setting != Setting::kSpace) FindGround(subject.min.z);
}

void Studio::FindGround(double height) {
  for (int y = 0; y < ground_.height; ++y) {
    for (int x = 0; x < ground_.width; ++x) {
      const Vec origin = viewer_.camera.Unproject(x + 0.5, y + 0.5, 0);
      const Vec direction = viewer_.camera.Unproject(x + 0.5, y + 0.5, 1) - origin;
      const double depth = (height - origin.z) / direction.z;
      if (!(direction.z < 0 && std::abs(depth) < 3)) continue;
      const Projected seen = lamp_.camera.Project(origin + direction * depth);
      ground_.at(x, y) = {seen.x, seen.y};
    }
  }
}

Color Studio::Light(int x, int y, const Fragment& fragment, float grain) const {
  const float px = static_cast<float>(x) + 0.5f;
  const float py = static_cast<float>(y) + 0.5f;

  // The normal of the overall form, as (right, down, nearer), from the slopes of the blurred depth.
  const float reach = form_radius_ / 2;
  const float to_slope = static_cast<float>(viewer_.camera.scale()) / (2 * reach);
  float u = (form_.At(px + reach, py).depth() - form_.At(px - reach, py).depth()) * to_slope;
  float v = (form_.At(px, py + reach).depth() - form_.At(px, py - reach).depth()) * to_slope;
  const float w = 1 / std::sqrt(1 + u * u + v * v);
  u *= w;
  v *= w;
  const float diffuse = Saturate(-0.40f * u - 0.72f * v + 0.57f * w);
  float gloss = Saturate(-0.18f * u - 0.58f * v + 0.79f * w);
  for (int i = 0; i < 5; ++i) gloss *= gloss;

  // What lies behind its surroundings gets less of the sky (Luft, Colditz and Deussen 2006, "Image
  // enhancement by unsharp masking the depth buffer").
  const SoftDepth::Sample around = surroundings_.At(px, py);
  const float sunken = Saturate((fragment.depth - around.depth()) / (0.06f + 2 * grain)) * around.coverage;

  const Projected seen = lamp_.camera.Project(viewer_.camera.Unproject(px, py, fragment.depth));
  const SoftDepth::Sample blocker = shadow_.At(seen.x, seen.y);
  const float behind = seen.depth - blocker.depth() - 0.02f - grain;
  const float lit = 1 - blocker.coverage * Saturate(behind / (0.12f + 2 * grain));

  const float brightness = (0.62f + 0.60f * diffuse * (0.35f + 0.65f * lit)) * (1 - 0.5f * sunken);
  return fragment.color * brightness + kWhite * (0.14f * gloss * lit);
}

Image Studio::Photograph(const Draw& draw, const Overlay& overlay, double grain) {
  viewer_.Take(draw);
  lamp_.Take(draw);
  const double relative_grain = grain / viewer_.camera.radius();
  const double grain_pixels = relative_grain * viewer_.camera.scale();
  form_radius_ = static_cast<float>(std::clamp(1.6 * grain_pixels, 4.0, 200.0));
  form_.Update(viewer_.fragments, form_radius_);
  surroundings_.Update(viewer_.fragments, std::max(0.05 * viewer_.camera.scale(), 2 * grain_pixels));
  shadow_.Update(lamp_.fragments, 4);

  Image image = backdrop_;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const Fragment& fragment = viewer_.fragments.at(x, y);
      if (fragment.coverage < 1) {
        const float shade = shadow_.At(ground_.at(x, y).x, ground_.at(x, y).y).coverage;
        if (shade > 0) Blend(image, x, y, Color{}, 0.45f * Saturate(shade));
      }
      if (fragment.coverage > 0) {
        Blend(image, x, y, Light(x, y, fragment, static_cast<float>(relative_grain)), fragment.coverage);
      }
    }
  }
  overlay(viewer_.camera, viewer_.fragments, image);
  if (domain_) OutlineDomain(*domain_, viewer_.camera, viewer_.fragments, grain, image);
  return image;
}

}  // namespace orrery::render
