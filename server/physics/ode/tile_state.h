// The copies of a system of equations in a snapshot.
#pragma once

#include <span>

#include "server/physics/ode/history.h"
#include "server/physics/ode/tile_layout.h"

namespace orrery::ode {

// `tiles` holds them all. Each canonical array has one copy's numbers after another's. Returns whether there
// were caches.
bool VisitTiles(Archive& archive, const EquationsDef& def, const TileLayout& layout, double time,
                std::span<double> tiles, std::span<History::Pieces> histories);

}  // namespace orrery::ode
