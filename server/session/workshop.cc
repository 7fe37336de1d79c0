#include "server/session/workshop.h"

#include <google/protobuf/util/message_differencer.h>

#include "absl/strings/str_cat.h"
#include "common/text/byte_size.h"
#include "common/text/quote.h"
#include "server/physics/core/simd_target.h"

namespace orrery {
namespace {

// A world that grows takes an eighth more than it needs, if there is room, so that it seldom has to ask. One
// that is being loaded does not, or the last of a full server's sessions would not come back.
MemorySource GrowthOf(Budget& memory, Budget::Reservation& reservation, bool is_loading = false) {
  return [&memory, &reservation, is_loading](int64_t bytes) {
    const int64_t held = reservation ? reservation.get_deleter().amount : 0;
    if (bytes <= held || (!is_loading && memory.Extend(reservation, bytes + bytes / 8, "").ok()) ||
        memory.Extend(reservation, bytes, "").ok())
      return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(FormatByteSize(static_cast<double>(bytes - held)),
                                                     " more than is left of the server's ",
                                                     memory.Fullest().flag()));
  };
}

v1::Scene ParsedScene(const std::string& serialised) {
  v1::Scene scene;
  scene.ParseFromString(serialised);
  return scene;
}

}  // namespace

absl::Status CheckSnapshotSize(int64_t bytes, const ServiceOptions& options) {
  if (bytes <= options.max_snapshot_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the snapshot, packed or unpacked, is larger than the server's --max-snapshot-size of ",
                   FormatByteSize(static_cast<double>(options.max_snapshot_bytes))));
}

ScenePlan Workshop::Plan(const v1::Scene& scene, const Tenant& tenant) const {
  const Budget& memory = tenant.memory.Smallest();
  return PlanScene(scene, {memory.limit(), commons_.options.max_substeps, memory.flag()});
}

// Serials go on from the clock, so that they stay in order across restarts.
v1::SessionRecord Workshop::NewRecord(const Tenant& tenant, double keep_seconds) {
  const int64_t now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  int64_t last = last_serial_;
  while (!last_serial_.compare_exchange_weak(last, std::max(last + 1, now))) {
  }
  v1::SessionRecord record;
  record.set_id(RandomSecret());
  record.set_owner(tenant.owner);
  record.set_serial(std::max(last + 1, now));
  record.set_keep_seconds(keep_seconds);
  record.set_watch_secret(RandomSecret());
  return record;
}

absl::StatusOr<Workshop::Product> Workshop::FromScene(const v1::Scene& scene, Tenant& tenant,
                                                      v1::SessionRecord record, Executor& executor) {
  const ScenePlan plan = Plan(scene, tenant);
  if (!plan.status.ok()) return plan.status;
  return Build(plan, scene.SerializeAsString(), nullptr, tenant, std::move(record), executor);
}

absl::StatusOr<Workshop::Opened> Workshop::Open(std::string_view bytes, Source source,
                                                Executor& executor) const {
  absl::StatusOr<snapshot::Reader> reader = snapshot::Reader::Open(bytes, OnCoresOf(executor));
  if (!reader.ok()) return reader.status();
  const bool is_limited = source == Source::kCaller;
  if (absl::Status status = CheckSnapshotSize(static_cast<int64_t>(reader->size()), commons_.options);
      is_limited && !status.ok())
    return status;
  auto opening = reader->Start(is_limited ? commons_.options.max_upload_bytes : INT_MAX);
  if (!opening.ok()) return opening.status();
  return Opened{*std::move(reader), *std::move(opening)};
}

absl::StatusOr<Workshop::Product> Workshop::FromSnapshot(Opened& opened, Tenant& tenant,
                                                         v1::SessionRecord record, Executor& executor) {
  const ScenePlan plan = Plan(opened.opening.scene, tenant);
  if (absl::IsInvalidArgument(plan.status))
    return snapshot::Impossible(absl::StrCat("its scene is refused: ", plan.status.message()));
  if (!plan.status.ok()) return plan.status;

  absl::StatusOr<Product> product =
      Build(plan, std::move(opened.opening.scene_bytes), &opened, tenant, std::move(record), executor);
  if (!product.ok()) return product;
  product->warnings.Clear();
  if (const std::string& target = opened.opening.header.simd_target(); target != CurrentSimdTarget()) {
    product->warnings.Add()->set_message(
        absl::StrCat("it was saved with --simd ", Quote(target), " and goes on with \"", CurrentSimdTarget(),
                     "\", so later steps may round differently from how they would have"));
  }
  return product;
}

ScenePlan Workshop::Plan(const std::string& serialised, const Tenant& tenant) const {
  return Plan(ParsedScene(serialised), tenant);
}

absl::Status Workshop::Rebuild(Session::Holdings& holdings, const ScenePlan& plan, const std::string* state,
                               Tenant& tenant, Executor& executor) const {
  if (!plan.status.ok()) return plan.status;
  std::optional<Opened> opened;
  if (state != nullptr) {
    absl::StatusOr<Opened> read = Open(*state, Source::kServer, executor);
    if (!read.ok()) return read.status();
    // The same scene has other bytes if its maps are in another order.
    if (read->opening.scene_bytes != holdings.scene &&
        !google::protobuf::util::MessageDifferencer::Equals(read->opening.scene, ParsedScene(holdings.scene)))
      return absl::InvalidArgumentError("the session that it is reset from has another scene");
    opened = *std::move(read);
  }
  holdings.world.reset();
  holdings.growth.reset();
  auto world = std::make_unique<World>(plan, executor);
  world->SetMemorySource(GrowthOf(tenant.memory, holdings.growth));
  if (absl::Status status = opened ? LoadWorld(*world, opened->reader, executor) : absl::OkStatus();
      !status.ok())
    return status;
  holdings.world = std::move(world);
  return absl::OkStatus();
}

absl::StatusOr<Workshop::Product> Workshop::Build(const ScenePlan& plan, std::string scene, Opened* opened,
                                                  Tenant& tenant, v1::SessionRecord record,
                                                  Executor& executor) {
  absl::StatusOr<Budget::Reservation> place = tenant.sessions.Reserve(1, "another session");
  if (!place.ok()) return place.status();
  absl::StatusOr<Budget::Reservation> memory = tenant.memory.Reserve(plan.report.memory_bytes(), "the scene");
  if (!memory.ok()) return memory.status();
  Budget::Reservation frame_memory = Budget::Split(*memory, plan.frame_bytes);

  auto holdings = std::make_unique<Session::Holdings>(
      Session::Holdings{*std::move(place), *std::move(memory), {}, std::move(scene)});
  holdings->world = std::make_unique<World>(plan, executor);
  World& world = *holdings->world;
  if (opened != nullptr) {
    // Lists that the scene does not foresee are read before the world can ask for their memory.
    const int64_t unforeseen = static_cast<int64_t>(opened->reader.size()) - plan.report.memory_bytes();
    if (absl::Status status = tenant.memory.Extend(holdings->growth, unforeseen, "the snapshot");
        !status.ok())
      return status;
    world.SetMemorySource(GrowthOf(tenant.memory, holdings->growth, /*is_loading=*/true));
    if (absl::Status status = LoadWorld(world, opened->reader, executor); !status.ok()) return status;
    if (world.step() != opened->opening.header.step())
      return snapshot::Impossible("its header and its state are of different steps");
  }

  world.SetMemorySource(GrowthOf(tenant.memory, holdings->growth));

  v1::Session description;
  description.set_id(record.id());
  description.set_name(plan.name);
  description.set_dt(plan.setting.dt);
  description.set_scene_steps(plan.steps);
  description.set_memory_bytes(plan.report.memory_bytes());
  return Product{{std::make_shared<Session>(
                     std::move(description), std::move(record), std::move(holdings), std::move(frame_memory),
                     opened != nullptr ? opened->opening.header.compute_seconds() : 0, tenant, commons_)},
                 plan.report.warnings()};
}

}  // namespace orrery
