// The drawer for Layout's ShapesDrawing.
#pragma once

#include "client/cli/render/camera.h"
#include "client/cli/render/canvas.h"
#include "client/cli/render/shape_mesh.h"

namespace orrery::render {

struct Solid {
  const ShapeMesh* mesh;
  Placement placement;
  Color color;
};

void DrawSolid(const Solid& solid, const Camera& camera, Canvas& canvas);

}  // namespace orrery::render
