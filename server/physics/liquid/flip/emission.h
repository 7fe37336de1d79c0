// The particles that emitters add and sinks take.
#pragma once

#include "server/physics/liquid/flip/state.h"

namespace orrery::flip {

// Does so for the h seconds from the state's time, once the particles and the bodies have moved.
void EmitAndRemove(double h, ColliderSet& bodies, State& state, Executor& executor);

}  // namespace orrery::flip
