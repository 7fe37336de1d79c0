// The lines between points that Layout's PointsDrawing can name.
#pragma once

#include <utility>

#include "client/cli/render/draw_points.h"

namespace orrery::render {

using Links = std::vector<std::pair<size_t, size_t>>;

// Each is a third as thick as the points, and has the colour of its nearer end.
void DrawLinks(const Points& points, const Links& links, const Camera& camera, Canvas& canvas);

// Balls that lie so close along the lines that they make tubes, at least three of a canvas's `sample`s thick,
// m.
Points Beads(const Points& points, const Links& lines, double sample);

}  // namespace orrery::render
