// The copies of a system of equations in a snapshot.
#pragma once

#include <span>

#include "server/physics/ode/tile_worker.h"

namespace orrery::ode {

// `tiles` holds them all. Each canonical array has one copy's numbers after another's.
void VisitTiles(Archive& archive, const EquationsDef& def, const TileLayout& layout, double time,
                std::span<double> tiles);

}  // namespace orrery::ode
