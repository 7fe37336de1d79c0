#include "server/session/session_factory.h"

#include "absl/strings/str_cat.h"
#include "common/text/quote.h"
#include "server/physics/math/simd_target.h"

namespace orrery {

// Serials go on from the clock, so that they stay in order across restarts.
v1::SessionRecord SessionFactory::NewRecord(const Tenant& tenant, double keep_seconds) {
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

absl::StatusOr<std::shared_ptr<const Model>> SessionFactory::ModelOf(const v1::Scene& scene,
                                                                     std::string bytes, Tenant& tenant,
                                                                     Executor& executor,
                                                                     Occasion occasion) const {
  if (std::shared_ptr<const Model> known = tenant.models.Find(bytes)) return known;
  ScenePlan plan = PlanFor(tenant, scene, context_.options, executor, occasion);
  if (!plan.status.ok()) return plan.status;
  // A refusal names all that the scene needs, though only the model's part is kept here.
  absl::StatusOr<Budget::Reservation> all = tenant.memory.Reserve(plan.report.memory_bytes(), "the scene");
  if (!all.ok()) return all.status();
  Budget::Reservation shared = Budget::Split(*all, plan.model_bytes);
  return tenant.models.Add(std::move(plan), std::move(bytes), std::move(shared));
}

absl::StatusOr<SessionFactory::Product> SessionFactory::FromScene(const v1::Scene& scene, Tenant& tenant,
                                                                  v1::SessionRecord record,
                                                                  Executor& executor) {
  const auto model = ModelOf(scene, scene.SerializeAsString(), tenant, executor, Occasion::kCall);
  if (!model.ok()) return model.status();
  absl::StatusOr<Product> product = Build(*model, nullptr, tenant, std::move(record), executor);
  if (product.ok()) product->warnings = (*model)->plan().report.warnings();
  return product;
}

absl::StatusOr<SessionFactory::Product> SessionFactory::FromState(const SavedState& state, Tenant& tenant,
                                                                  v1::SessionRecord record,
                                                                  Executor& executor) {
  auto opened =
      OpenedSnapshot::Open(state.bytes, OpenedSnapshot::Source::kServer, context_.options, executor);
  if (!opened.ok()) return opened.status();
  return Build(state.model, &*opened, tenant, std::move(record), executor);
}

absl::StatusOr<SessionFactory::Product> SessionFactory::FromSnapshot(OpenedSnapshot& snapshot, Tenant& tenant,
                                                                     v1::SessionRecord record,
                                                                     Executor& executor, Occasion occasion) {
  const auto model =
      ModelOf(snapshot.opening.scene, std::move(snapshot.opening.scene_bytes), tenant, executor, occasion);
  if (absl::IsInvalidArgument(model.status()))
    return snapshot::Impossible(absl::StrCat("its scene is refused: ", model.status().message()));
  if (!model.ok()) return model.status();
  const bool counts_conversion =
      occasion == Occasion::kCall && snapshot.reader.version() < snapshot::kVersion;
  const auto room = tenant.memory.Reserve(
      counts_conversion ? 2 * static_cast<int64_t>(snapshot.reader.size()) : 0, "converting the snapshot");
  if (!room.ok()) return room.status();
  absl::StatusOr<Product> product = Build(*model, &snapshot, tenant, std::move(record), executor);
  if (!product.ok()) return product;
  if (const std::string& target = snapshot.opening.header.simd_target(); target != CurrentSimdTarget()) {
    product->warnings.Add()->set_message(
        absl::StrCat("it was saved with --simd ", Quote(target), " and goes on with \"", CurrentSimdTarget(),
                     "\", so later steps may round differently from how they would have"));
  }
  return product;
}

absl::StatusOr<SessionFactory::Product> SessionFactory::Build(std::shared_ptr<const Model> model,
                                                              OpenedSnapshot* snapshot, Tenant& tenant,
                                                              v1::SessionRecord record, Executor& executor) {
  const ScenePlan& plan = model->plan();
  auto simulation = Simulation::Build(std::move(model), snapshot, tenant, context_.options, executor);
  if (!simulation.ok()) return simulation.status();
  v1::Session description;
  description.set_id(record.id());
  description.set_name(plan.name);
  description.set_dt(plan.setting.dt);
  description.set_scene_steps(plan.steps);
  description.set_memory_bytes(plan.report.memory_bytes());
  return Product{{std::make_shared<Session>(std::move(description), std::move(record), *std::move(simulation),
                                            tenant, context_)}};
}

}  // namespace orrery
