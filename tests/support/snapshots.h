// Worlds into snapshots and out of them, and snapshots as lists of blocks that a test can change.
#pragma once

#include <stdexcept>

#include "common/scene_file/scene_file.h"
#include "server/world/snapshot/snapshot.h"

namespace orrery::test {

// One for each solver, and two in which they meet.
inline constexpr std::array<const char*, 11> kSnapshotScenes = {
    "equations", "point_masses", "bodies", "robots",   "liquids",   "flip",
    "mpm",       "grid_fluid",   "soft",   "together", "all_matter"};

inline v1::Scene SnapshotScene(const std::string& name, const std::vector<std::string>& changes = {}) {
  return ReadSceneFile(ORRERY_SOURCE_DIR "/tests/snapshots/scenes/" + name + ".yaml", changes).value().scene;
}

inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

inline snapshot::Writer WriterTo(std::string& bytes, snapshot::Writer::Packing packing) {
  return {[&bytes](std::string_view part) {
            bytes += part;
            return absl::OkStatus();
          },
          packing};
}

inline absl::StatusOr<std::string> Saved(World& world, const v1::Scene& scene, Executor& executor) {
  std::string bytes;
  snapshot::Writer writer = WriterTo(bytes, snapshot::Writer::Packing::kCompressed);
  if (absl::Status status = SaveWorld(world, {}, scene.SerializeAsString(), writer, executor); !status.ok())
    return status;
  return bytes;
}

// At step 0, or in the state that the reader gives.
inline absl::StatusOr<std::unique_ptr<World>> Built(const v1::Scene& scene, Executor& executor,
                                                    int64_t memory = int64_t{1} << 30,
                                                    snapshot::Reader* reader = nullptr) {
  ScenePlan plan = PlanScene(scene, {memory});
  if (!plan.status.ok()) return plan.status;
  const Model model(std::move(plan), scene.SerializeAsString());
  auto world = model.NewWorld(nullptr, executor);
  if (!world.ok()) return world;
  (*world)->SetMemorySource([memory](int64_t bytes) {
    return bytes <= memory ? absl::OkStatus() : absl::ResourceExhaustedError("more");
  });
  if (absl::Status status =
          reader != nullptr ? LoadWorld(**world, model, *reader, executor) : absl::OkStatus();
      !status.ok())
    return status;
  return world;
}

inline absl::StatusOr<std::unique_ptr<World>> Restored(std::string_view bytes, Executor& executor,
                                                       int64_t memory = int64_t{1} << 30) {
  absl::StatusOr<snapshot::Reader> reader = snapshot::Reader::Open(bytes, OnCoresOf(executor));
  const auto opening = reader.ok() ? reader->Start(1 << 20) : reader.status();
  if (!opening.ok()) return opening.status();
  return Built(opening->scene, executor, memory, &*reader);
}

// A frame with every array.
inline v1::Frame Everything(World& world, Executor& executor) {
  google::protobuf::RepeatedPtrField<std::string> names;
  for (const v1::GroupLayout& group : world.layout()->groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) names.Add(group.name() + "." + array.name());
  }
  const absl::StatusOr<Selection> all = Select(*world.layout(), names, 1, Unnamed::kNothing);
  return all.ok() ? world.Read(*all, executor) : world.Summary(executor);
}

using Blocks = std::vector<std::pair<std::string, std::string>>;

// As many as can be read.
inline Blocks BlocksOf(std::string_view bytes) {
  Blocks blocks;
  absl::StatusOr<snapshot::Reader> reader = snapshot::Reader::Open(bytes);
  for (std::string name; reader.ok() && !(name = reader->NextName()).empty();) {
    std::string& data = blocks.emplace_back(name, std::string(reader->SizeOf(name).value(), 0)).second;
    if (!reader->Read(name, std::as_writable_bytes(std::span(data))).ok()) break;
  }
  return blocks;
}

inline bool IsCache(const std::string& block) { return block.find("/~") != std::string::npos; }

// With good checksums.
inline std::string FileOf(const Blocks& blocks, uint32_t version = snapshot::kVersion) {
  std::string bytes =
      std::string(snapshot::kMagic).append(reinterpret_cast<const char*>(&version), sizeof(version));
  snapshot::Writer writer = WriterTo(bytes, snapshot::Writer::Packing::kPlain);
  for (const auto& [name, data] : blocks) Must(writer.Add(name, std::as_bytes(std::span(data))));
  Must(writer.Finish());
  return bytes;
}

}  // namespace orrery::test
