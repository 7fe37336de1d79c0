// Finds the free surface in a vertical column of particles.
//
// The particles' volume, weighted by their distance from the gauge and smoothed along z, gives the volume
// fraction f(z): 1 in the liquid and 0 in the air. The surface is where f falls to half of its value just
// beneath. That takes no account of what lies deeper, so a raised bed, a submerged body or a slight
// compression does not move it, and neither does a body that takes up one side of the column.
#pragma once

#include <optional>
#include <vector>

namespace orrery::probes {

// Lengths are in spacings, and heights count from the floor.
struct ColumnSample {
  double height;
  double depth;  // The depth of liquid that the particle adds to the column.
};

// Returns the height of the highest surface that is not spray, if there is one.
std::optional<double> FindSurface(std::vector<ColumnSample> samples, double ceiling);

}  // namespace orrery::probes
