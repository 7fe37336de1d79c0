// The particles in a snapshot.
#pragma once

#include <vector>

#include "server/physics/mpm/particles.h"
#include "server/physics/particles/emitters_and_sinks.h"

namespace orrery::mpm {

// Lists as many particles as the emitters and sinks count. The archive is in the first material's group,
// before and after. On loading, `make_room` is called once the bins are known, and before their packets are
// allocated. Without caches, the particles are sorted anew.
void VisitParticles(Archive& archive, bool has_caches, const MpmDef& def, const Space& space,
                    const Pieces& pieces, const std::vector<EmittersAndSinks>& emission, Particles& particles,
                    absl::FunctionRef<void()> make_room);

}  // namespace orrery::mpm
