// Makes each pair's contact for the next step.
#pragma once

#include "server/physics/parallel/executor.h"
#include "server/physics/rigid/model.h"

namespace orrery::rigid {

// A pair that is apart but may meet within `dt` gets the contact that it will have then, so the solver stops
// it there. Pairs of which neither body moves keep theirs.
void UpdateContacts(Model& model, double dt, Executor& executor);

}  // namespace orrery::rigid
