// Lights what the drawers painted, whatever its kind: shading of its overall form, creases and soft shadows.
#pragma once

#include <functional>
#include <optional>

#include "client/cli/render/camera.h"
#include "client/cli/render/canvas.h"
#include "client/cli/render/soft_depth.h"

namespace orrery::render {

enum class Setting { kSpace, kGround, kDomain };

class Studio {
 public:
  // Paints everything in the scene. It is called once for the lamp and once for the viewer.
  using Draw = std::function<void(const Camera&, Canvas&)>;

  // Adds what takes no light, given what the viewer saw of the rest.
  using Overlay = std::function<void(const Camera&, const Raster<Fragment>&, Image&)>;

  // Shows `subject` inside `frame`, on a picture of the given size in pixels. `setting` says whether the
  // subject is a real box, stands on the ground, or floats.
  Studio(const Box& subject, Setting setting, const View& view, const Rect& frame, int width, int height);

  // `grain` is the size of the smallest things drawn, m. Forms are shaded on a scale above it.
  Image Photograph(const Draw& draw, const Overlay& overlay, double grain);

 private:
  // A camera with what it saw.
  struct Exposure {
    Exposure(const Camera& camera, int width, int height);
    void Take(const Draw& draw);

    Camera camera;
    Canvas canvas;
    Raster<Fragment> fragments;
  };

  struct GroundPixel {
    float x = -1e9f, y = -1e9f;  // where the lamp sees it
  };

  void FindGround(double height);
  Color Light(int x, int y, const Fragment& fragment, float grain) const;

  std::optional<Box> domain_;
  Exposure viewer_;
  Exposure lamp_;
  Image backdrop_;
  Raster<GroundPixel> ground_;
  SoftDepth form_, surroundings_, shadow_;
  float form_radius_ = 1;  // pixels
};

}  // namespace orrery::render
