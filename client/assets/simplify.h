// Simplifies a mesh that is only drawn, so that scenes and layouts stay small.
#pragma once

#include "client/assets/mesh_file.h"

namespace orrery::assets {

// The error that does not show when a mesh fills a picture, as a share of its longest side.
inline constexpr double kDrawingError = 0.002;

// Returns the longest side of the mesh's AABB, in the unit of its vertices.
double LongestSideOf(const Mesh& mesh);

// Joins vertices at one place, and collapses edges until the surface would move by more than `error`, which
// is in the unit of the vertices. A mesh that still has very many triangles is made coarser than that. It
// keeps at least one triangle if any has an area. The vertices must be finite, and the triangles must name
// them.
void SimplifyForDrawing(Mesh& mesh, double error);

// The same, with an error of kDrawingError.
void SimplifyForDrawing(Mesh& mesh);

// Rounds the vertices to five decimal digits of the mesh's longest side, which halves their length as text.
void RoundForDrawing(Mesh& mesh);

}  // namespace orrery::assets
