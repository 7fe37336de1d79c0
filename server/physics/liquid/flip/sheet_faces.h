// Where cloth and the surfaces of soft bodies cut the grid.
//
// A sheet closes each face whose two cells' centres it parts, as a thin wall does (Guendelman et al. 2005).
// The cells within a soft body are closed altogether.
#pragma once

#include "server/physics/liquid/flip/grid.h"
#include "server/physics/solver/sheets.h"

namespace orrery::flip {

struct SheetFace {
  uint32_t cell;
  int axis;
  int only_side;  // As a BodyFace's. Of several layers, each cell meets the nearest.
  float share;    // What the walls and the bodies have left of the face.
  float past;     // How far the sheet is from the lower cell's centre.
  Sheets::Facet facet;
  Vec3 shares;  // Of the facet's corners there.
  Vec3 place, normal;
};

// Closes those faces, after the bodies have cut the grid, and returns them in order of cell. Each is added to
// the grid as a body of its own, with the sheet's velocity.
MeteredVector<SheetFace> CutSheetFaces(const Space& space, const Sheets& sheets, Grid& grid,
                                       Executor& executor);

}  // namespace orrery::flip
