// Marching cubes (Lorensen and Cline 1987), with the cases found by walking round each cube's faces. Two
// cubes see the face between them alike, so the surface has no holes.
#pragma once

#include "client/cli/surface/field.h"

namespace orrery::surface {

struct Contour {
  Mesh mesh;  // with no normals
  std::vector<uint8_t>
      walls;  // for each point, a bit for each axis along which a side of the domain holds it
};

Contour March(const Field& field, float level);

}  // namespace orrery::surface
