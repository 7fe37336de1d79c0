#include "server/session/simulation.h"

#include <google/protobuf/util/message_differencer.h>

#include "absl/strings/str_cat.h"
#include "common/error_info.h"
#include "common/text/byte_size.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/parallel_meshes.h"

namespace orrery {
namespace {

// Its refusal is worded to follow a subject such as "their contacts need".
absl::Status Grow(Budget& memory, Budget::Reservation& reservation, int64_t bytes) {
  if (memory.Extend(reservation, bytes, "").ok()) return absl::OkStatus();
  const Budget& fullest = memory.Fullest();
  const auto more = static_cast<double>(bytes - reservation.get_deleter().amount);
  return OverLimit(fullest.kind(),
                   absl::StrCat(FormatByteSize(more), " more than is left of the server's ", fullest.flag()));
}

}  // namespace

v1::Scene ParsedScene(const std::string& serialised, Executor& executor) {
  v1::Scene scene;
  snapshot::ParseYielding(serialised, scene, OnCoresOf(executor));
  return scene;
}

absl::Status CheckSnapshotSize(int64_t bytes, const ServiceOptions& options) {
  if (bytes <= options.max_snapshot_bytes) return absl::OkStatus();
  return OverLimit(
      v1::LIMIT_SNAPSHOT_SIZE,
      absl::StrCat("the snapshot, packed or unpacked, is larger than the server's --max-snapshot-size of ",
                   FormatByteSize(static_cast<double>(options.max_snapshot_bytes))));
}

absl::StatusOr<OpenedSnapshot> OpenedSnapshot::Open(std::string_view bytes, Source source,
                                                    const ServiceOptions& options, Executor& executor) {
  absl::StatusOr<snapshot::Reader> reader = snapshot::Reader::Open(bytes, OnCoresOf(executor));
  if (!reader.ok()) return reader.status();
  const bool is_limited = source == Source::kCaller;
  if (absl::Status status = CheckSnapshotSize(static_cast<int64_t>(reader->size()), options);
      is_limited && !status.ok())
    return status;
  auto opening = reader->Start(is_limited ? options.max_upload_bytes : INT_MAX);
  if (!opening.ok()) return opening.status();
  return OpenedSnapshot{*std::move(reader), *std::move(opening), source};
}

ScenePlan PlanFor(Tenant& tenant, const v1::Scene& scene, const ServiceOptions& options, Executor& executor,
                  Occasion occasion) {
  const Budget& memory = tenant.memory.Smallest();
  SceneLimits limits{memory.limit(), options.max_substeps, memory.flag(), memory.kind()};
  Budget::Reservation planning;
  if (occasion == Occasion::kCall)
    limits.planning_memory = [&](int64_t bytes) { return Grow(tenant.memory, planning, bytes); };
  const ParallelMeshScope meshes(scene, executor);
  return PlanScene(scene, limits, executor);
}

// A world that grows takes an eighth more than it needs, if there is room, so that it seldom has to ask. One
// that is being loaded does not, or the last of a full server's sessions would not come back.
MemorySource Simulation::GrowthSource(bool is_loading) {
  return [this, is_loading](int64_t bytes) {
    const bool has_enough =
        bytes <= grown_bytes() || (!is_loading && Grow(tenant_.memory, growth_, bytes + bytes / 8).ok());
    return has_enough ? absl::OkStatus() : Grow(tenant_.memory, growth_, bytes);
  };
}

absl::StatusOr<std::unique_ptr<Simulation>> Simulation::Build(std::shared_ptr<const Model> model,
                                                              OpenedSnapshot* snapshot, Tenant& tenant,
                                                              const ServiceOptions& options,
                                                              Executor& executor) {
  absl::StatusOr<Budget::Reservation> place = tenant.sessions.Reserve(1, "another session");
  if (!place.ok()) return place.status();
  std::unique_ptr<Simulation> own(new Simulation(std::move(model), tenant, options));
  const ScenePlan& plan = own->model_->plan();
  absl::StatusOr<Budget::Reservation> memory = tenant.memory.Reserve(own->state_bytes(), "the scene");
  if (!memory.ok()) return memory.status();
  own->place_ = *std::move(place);
  own->memory_ = *std::move(memory);
  own->frame_memory_ = Budget::Split(own->memory_, plan.frame_bytes);
  auto created = own->model_->NewWorld(own->GrowthSource(/*is_loading=*/true), executor);
  if (!created.ok()) return created.status();
  own->world_ = *std::move(created);
  World& world = *own->world_;
  if (snapshot != nullptr) {
    // Lists that the scene does not foresee are read before the world can ask for their memory.
    const int64_t unforeseen = static_cast<int64_t>(snapshot->reader.size()) - plan.report.memory_bytes();
    if (absl::Status status = tenant.memory.Extend(own->growth_, unforeseen, "the snapshot"); !status.ok())
      return status;
    // A checkpoint of an earlier release must open on a server that it fills.
    Budget::Reservation converting;
    MemorySource conversion_memory;
    if (snapshot->source == OpenedSnapshot::Source::kCaller)
      conversion_memory = [&](int64_t bytes) { return Grow(tenant.memory, converting, bytes); };
    if (absl::Status status = LoadWorld(world, *own->model_, snapshot->reader, executor, conversion_memory);
        !status.ok())
      return status;
    if (world.step() != snapshot->opening.header.step())
      return snapshot::Impossible("its header and its state are of different steps");
    own->compute_seconds = snapshot->opening.header.compute_seconds();
  }
  world.SetMemorySource(own->GrowthSource(/*is_loading=*/false));
  return own;
}

// The same scene has other bytes if its maps are in another order.
absl::Status Simulation::CheckSameScene(const Model& other, Executor& executor) const {
  if (&other == model_.get() || other.scene() == model_->scene() ||
      google::protobuf::util::MessageDifferencer::Equals(ParsedScene(other.scene(), executor),
                                                         ParsedScene(model_->scene(), executor)))
    return absl::OkStatus();
  return absl::InvalidArgumentError("the session that it is reset from has another scene");
}

absl::Status Simulation::Reset(std::string_view state, int64_t layout_version, Executor& executor) {
  std::optional<OpenedSnapshot> snapshot;
  if (!state.empty()) {
    auto opened = OpenedSnapshot::Open(state, OpenedSnapshot::Source::kServer, options_, executor);
    if (!opened.ok()) return opened.status();
    snapshot = *std::move(opened);
  }
  {
    // Freeing a million bodies takes a fifth of a second.
    const YieldScope yielding(executor);
    RunUninterruptible(static_cast<double>(state_bytes() + grown_bytes()) / 5,
                       [old = std::shared_ptr<World>(std::move(world_))]() mutable { old.reset(); });
  }
  growth_.reset();
  auto created = model_->NewWorld(GrowthSource(/*is_loading=*/true), executor);
  if (!created.ok()) return created.status();
  std::unique_ptr<World> world = *std::move(created);
  if (absl::Status status =
          snapshot ? LoadWorld(*world, *model_, snapshot->reader, executor) : absl::OkStatus();
      !status.ok())
    return status;
  world->SetMemorySource(GrowthSource(/*is_loading=*/false));
  world->FollowLayout(layout_version);
  world_ = std::move(world);
  compute_seconds = 0;
  return absl::OkStatus();
}

}  // namespace orrery
