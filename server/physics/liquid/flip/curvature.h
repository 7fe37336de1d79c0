// The curvature of the liquid's surfaces. It is the divergence of the normals of the smoothed fill. At a
// wall, the normal is turned to the contact angle (Brackbill et al. 1992).
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

// The pull of the contact line in one cell.
struct LinePull {
  uint32_t body;
  Vec3 place, force;
};

struct Curvatures {
  MeteredVector<float> at_centers, details;
};

// A cell that is mostly solid takes the mean of its neighbours.
float CurvatureNear(const Grid& grid, const MeteredVector<float>& curvatures, uint32_t cell);

// The curvature where the surface passes between a wet cell and a dry one.
float CurvatureBetween(const Grid& grid, const MeteredVector<float>& at_centers, uint32_t wet, uint32_t dry);

// Returns those of the free surface, in the blocks that it crosses.
Curvatures FindCurvatures(const Space& space, const Grid& grid, std::vector<MeteredVector<LinePull>>& pulls,
                          Executor& executor);

// Returns the curvature of the level sets of the tension within the liquid.
MeteredVector<float> FindInnerCurvatures(const Space& space, const Grid& grid, Executor& executor);

}  // namespace orrery::flip
