// A field in a snapshot.
#pragma once

#include <string>

#include "server/physics/grid/space.h"
#include "server/physics/solver/archive.h"

namespace orrery::grid {

// Its canonical array has the values at `sites` inside and on the walls, in the world's axes with z fastest.
// The ghosts and the padding are a cache, which the caller must fill if it is missing. A null field is left
// out.
void VisitField(Archive& archive, bool has_caches, const std::string& name, const Units& units,
                const Space& space, int sites, const Field& field);

}  // namespace orrery::grid
