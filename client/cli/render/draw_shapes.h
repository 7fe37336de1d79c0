// The drawer for Layout's ShapesDrawing, and the triangles of its MeshDrawing.
#pragma once

#include "client/cli/render/camera.h"
#include "client/cli/render/canvas.h"
#include "client/cli/render/draw_points.h"
#include "client/cli/render/shape_mesh.h"

namespace orrery::render {

struct Solid {
  const ShapeMesh* mesh;
  Placement placement;
  Color color;
  bool shows_part_colors = true;  // It is false if `color` stands for a value.
};

void DrawSolid(const Solid& solid, const Camera& camera, Canvas& canvas);

// Smoothly shaded, with three of the points for each triangle.
void DrawSurface(const Points& points, const std::vector<size_t>& triangles, const Camera& camera,
                 Canvas& canvas);

}  // namespace orrery::render
