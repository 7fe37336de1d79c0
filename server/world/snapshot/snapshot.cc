#include "server/world/snapshot/snapshot.h"

#include "server/physics/math/simd_target.h"

namespace orrery {
namespace {

class Counter final : public Archive {
 public:
  Counter() : Archive(Purpose::kHash) {}

  int64_t total = 0;

 private:
  void Bytes(std::string_view name, std::span<std::byte> bytes) override {
    total += std::ssize(bytes) + std::ssize(name);
  }
};

// Unwinds a save or a load whose bytes have failed.
struct Stop : std::exception {
  explicit Stop(absl::Status status) : status(std::move(status)) {}

  absl::Status status;
};

void Check(const absl::Status& status) {
  if (!status.ok()) throw Stop(status);
}

class Saver final : public Archive {
 public:
  explicit Saver(snapshot::Writer& writer) : Archive(Purpose::kSave), writer_(writer) {}

 private:
  void Bytes(std::string_view name, std::span<std::byte> bytes) override { Check(writer_.Add(name, bytes)); }

  snapshot::Writer& writer_;
};

class Restorer final : public Archive {
 public:
  explicit Restorer(snapshot::Reader& reader) : Archive(Purpose::kLoad), reader_(reader) {}

 private:
  void Bytes(std::string_view name, std::span<std::byte> bytes) override { Check(reader_.Read(name, bytes)); }
  size_t NextSize(std::string_view name) override {
    const absl::StatusOr<size_t> size = reader_.SizeOf(name);
    Check(size.status());
    return *size;
  }

  snapshot::Reader& reader_;
};

}  // namespace

snapshot::ForEach OnCoresOf(Executor& executor) {
  return [&executor](size_t count, absl::FunctionRef<void(size_t)> body) { executor.ForEach(count, body); };
}

int64_t StateBytes(World& world, Executor& executor) {
  Counter counter;
  world.VisitState(counter, executor);
  return counter.total;
}

absl::Status SaveWorld(World& world, v1::SnapshotHeader header, const std::string& scene,
                       snapshot::Writer& writer, Executor& executor) {
  header.set_step(world.step());
  header.set_server_version(ORRERY_VERSION);
  header.set_simd_target(CurrentSimdTarget());
  try {
    Check(writer.Start(header, scene));
    Saver saver(writer);
    world.VisitState(saver, executor);
    return writer.Finish();
  } catch (const Stop& stop) {
    return stop.status;
  } catch (const ImpossibleState& error) {
    return absl::AbortedError(std::string("the simulation has diverged, and cannot be saved: ") +
                              error.what());
  }
}

absl::Status LoadWorld(World& world, snapshot::Reader& reader, Executor& executor) {
  try {
    Restorer restorer(reader);
    world.VisitState(restorer, executor);
    return reader.Finish();
  } catch (const Stop& stop) {
    return stop.status;
  } catch (const ImpossibleState& error) {
    return snapshot::Impossible(error.what());
  } catch (const NoRoom& error) {
    return Prefixed("the snapshot's state needs ", error.refusal());
  }
}

}  // namespace orrery
