#include "server/world/snapshot/snapshot.h"

#include "server/physics/math/simd_target.h"
#include "server/physics/solver/force_field.h"
#include "server/world/snapshot/archives.h"
#include "server/world/snapshot/format1/convert.h"

namespace orrery {

snapshot::ForEach OnCoresOf(Executor& executor) {
  return [&executor](size_t count, absl::FunctionRef<void(size_t)> body) { executor.ForEach(count, body); };
}

absl::Status SaveWorld(World& world, v1::SnapshotHeader header, const std::string& scene,
                       snapshot::Writer& writer, Executor& executor) {
  header.set_step(world.step());
  header.set_server_version(ORRERY_VERSION);
  header.set_simd_target(CurrentSimdTarget());
  try {
    SnapshotFailure::Check(writer.Start(header, scene));
    Saver saver(writer, executor);
    world.VisitState(saver);
    return writer.Finish();
  } catch (const SnapshotFailure& failure) {
    return failure.status;
  } catch (const ImpossibleState& error) {
    return absl::AbortedError(std::string("the simulation has diverged, and cannot be saved: ") +
                              error.what());
  }
}

absl::Status LoadWorld(World& world, const Model& model, snapshot::Reader& reader, Executor& executor,
                       const MemorySource& conversion_memory) {
  try {
    if (reader.version() < snapshot::kVersion) {
      const std::string bytes = format1::Convert(reader, model, conversion_memory, executor);
      absl::StatusOr<snapshot::Reader> converted = snapshot::Reader::Open(bytes, OnCoresOf(executor));
      SnapshotFailure::Check(converted.ok() ? converted->Start(bytes.size()).status() : converted.status());
      return LoadWorld(world, model, *converted, executor);
    }
    Restorer restorer(reader, executor);
    world.VisitState(restorer);
    return absl::OkStatus();
  } catch (const SnapshotFailure& failure) {
    return failure.status;
  } catch (const ImpossibleState& error) {
    return snapshot::Impossible(error.what());
  } catch (const BadForceField& error) {
    return snapshot::Impossible(error.what());
  } catch (const NoRoom& error) {
    return Prefixed("the snapshot's state needs ", error.refusal());
  }
}

}  // namespace orrery
