// The surface of a liquid that is known as particles.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "client/cli/render/geometry.h"
#include "common/array_view.h"

namespace orrery::surface {

using render::Box;
using render::Vec;

// Triangles run anticlockwise from outside.
struct Mesh {
  std::vector<Vec> points, normals;
  std::vector<std::array<uint32_t, 3>> triangles;
};

// Each edge has two triangles, and the volume is that of a cube of `spacing` for each particle. Where the
// liquid touches a side of the domain, the surface lies in it.
Mesh Around(const ArrayView& positions, double spacing, const Box& domain);

}  // namespace orrery::surface
