// A world into a snapshot, and out of one.
#pragma once

#include "common/snapshot/snapshot_file.h"
#include "server/world/world.h"

namespace orrery {

// Runs a snapshot's chunks on an executor's cores.
snapshot::ForEach OnCoresOf(Executor& executor);

// Of the blocks that SaveWorld would write, roughly.
int64_t StateBytes(World& world, Executor& executor);

// `scene` is serialised. It leaves the world as it was, also when it fails.
absl::Status SaveWorld(World& world, v1::SnapshotHeader header, const std::string& scene,
                       snapshot::Writer& writer, Executor& executor);

// The world must be new from the scene that the reader has just given. After a failure it is of no use.
absl::Status LoadWorld(World& world, snapshot::Reader& reader, Executor& executor);

}  // namespace orrery
