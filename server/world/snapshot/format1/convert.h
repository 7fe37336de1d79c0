// Opens the snapshots of format 1, which Orrery 0.1.0 wrote. Only this folder knows their state, and only
// common/snapshot/format1 their scenes.
//
// Its blocks are images of that release's memory, in a fixed order. The converters turn them into canonical
// arrays, and drop the caches. The records and the rules in this folder describe those files, so they must
// not follow changes to the solvers.
#pragma once

#include <string>

#include "common/snapshot/snapshot_file.h"
#include "server/world/model.h"

namespace orrery::format1 {

// Returns the same state as a snapshot of format 2 with no scene. The reader must have given its header and
// its scene, which is the model's. It asks `memory`, unless that is empty, for a second copy of the model and
// of each added body. It throws SnapshotFailure, ImpossibleState or NoRoom.
std::string Convert(snapshot::Reader& reader, const Model& model, const MemorySource& memory,
                    Executor& executor);

}  // namespace orrery::format1
