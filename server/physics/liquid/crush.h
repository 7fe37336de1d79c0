// Tells when a liquid that has no way out is being crushed.
#pragma once

#include <optional>

#include "server/physics/liquid/body_contacts.h"

namespace orrery::liquid {

struct Crush {
  std::optional<uint32_t> body;  // The place among the colliders of the one that does it, if any does.
  Vec3 center;                   // Of the crushed liquid.
};

struct CrushLimits {
  double compression;           // The most mean compression.
  double yielding_compression;  // The same under a dynamic body, which may yet be stopped.
  double load;                  // The most pressure that the forces on a dynamic body may call for.
};

// Looks for an island of particles that has no free surface, and is beyond a limit. An impact may compress a
// liquid as much, but leaves it a surface. It reads Particles::density.
std::optional<Crush> FindCrush(Particles& particles, const NeighborLists& neighbors,
                               const BodyContacts& bodies, const CrushLimits& limits, Executor& executor);

}  // namespace orrery::liquid
