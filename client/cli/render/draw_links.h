// The lines between points that Layout's PointsDrawing can name.
#pragma once

#include <utility>

#include "client/cli/render/draw_points.h"

namespace orrery::render {

using Links = std::vector<std::pair<size_t, size_t>>;

// Each is a third as thick as the points, and has the colour of its nearer end.
void DrawLinks(const Points& points, const Links& links, const Camera& camera, Canvas& canvas);

}  // namespace orrery::render
