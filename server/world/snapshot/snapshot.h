// A world into a snapshot, and out of one.
#pragma once

#include "common/snapshot/snapshot_file.h"
#include "server/world/model.h"
#include "server/world/world.h"

namespace orrery {

// Runs a snapshot's chunks on an executor's cores.
snapshot::ForEach OnCoresOf(Executor& executor);

// `scene` is serialised, or empty for a state that stays with its model. It leaves the world as it was, also
// when it fails.
absl::Status SaveWorld(World& world, v1::SnapshotHeader header, const std::string& scene,
                       snapshot::Writer& writer, Executor& executor);

// The world must be new from the model, whose scene is the one that the reader has just given. A snapshot of
// an earlier format is first converted, in about twice its unpacked size of memory, and with shapes that
// `conversion_memory` grants. After a failure the world is of no use.
absl::Status LoadWorld(World& world, const Model& model, snapshot::Reader& reader, Executor& executor,
                       const MemorySource& conversion_memory = nullptr);

}  // namespace orrery
