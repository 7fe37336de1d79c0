// What stands still in a picture: the ground, and the domain as a glass tank.
#pragma once

#include <optional>
#include <vector>

#include "client/cli/render/camera.h"
#include "client/cli/render/canvas.h"

namespace orrery::render {

inline constexpr Color kBackground{22, 27, 38};
inline constexpr Color kFloor{58, 68, 88};
inline constexpr Color kOutline{168, 186, 214};

// The background, with the ruled floor of a box, and perhaps its far walls.
Image PaintBackdrop(const std::optional<Box>& domain, bool with_walls, const Camera& camera, int width,
                    int height);

// Draws the domain's edges, where `fragments` do not hide them. `slack` is how far behind a fragment an edge
// still shows, m.
void OutlineDomain(const Box& domain, const Camera& camera, const Raster<Fragment>& fragments, double slack,
                   Image& image);

}  // namespace orrery::render
