// Questions about what lies along a straight path.
#pragma once

#include "server/physics/rigid/rigid_solver.h"

namespace orrery::rigid {

// Contacts are made for the way that a body was going. One that was thrown far off that way in the last step,
// as by a ricochet, or that turned past its contact, is taken back to the first thing that it would have gone
// into.
void StopTunnelling(Model& model, const BroadPhase& broad_phase, std::span<const uint32_t> thrown,
                    Executor& executor);

// Whether its last `dt` took it far from the course along which its contacts were looked for.
bool WasThrown(const Model& model, const Body& body, double dt);

std::optional<RayHit> FirstHit(const Model& model, const BroadPhase& broad_phase, const Vec3& from,
                               const Vec3& direction, double reach, uint32_t mask, uint32_t skipped);

}  // namespace orrery::rigid
