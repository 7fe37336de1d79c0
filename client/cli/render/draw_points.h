// The drawer for Layout's PointsDrawing.
#pragma once

#include <vector>

#include "client/cli/render/camera.h"
#include "client/cli/render/canvas.h"

namespace orrery::render {

struct Points {
  std::vector<Vec> centers;  // m
  std::vector<Rgb> colors;   // one for each centre
  double radius = 0;         // m
};

// Draws a shaded ball at each centre. `camera` maps to the canvas's samples.
void DrawPoints(const Points& points, const Camera& camera, Canvas& canvas);

}  // namespace orrery::render
