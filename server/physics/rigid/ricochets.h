// Pairs are kept for the straight path of each body. One that is hit or driven leaves that path, and may then
// hit others within the same step. This bounds how far each may stray, so that all those that it could reach
// are in its island.
#pragma once

#include "server/physics/rigid/broad_phase.h"

namespace orrery::rigid {

// After the narrow phase, raises the bodies' `stray`, wakes them, and adds the pairs that this brings.
void AllowForRicochets(Model& model, BroadPhase& broad_phase, double dt, bool may_be_pushed,
                       Executor& executor);

// In a pile no body strays. This is the longest collision step in which those that bounce there seldom reach
// a body that they have no contact with, s.
double LongestStepOfBounces(const Model& model);

}  // namespace orrery::rigid
