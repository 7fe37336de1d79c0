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

absl::StatusOr<SessionFactory::Product> SessionFactory::FromScene(const v1::Scene& scene, Tenant& tenant,
                                                                  v1::SessionRecord record,
                                                                  Executor& executor) {
  const ScenePlan plan = PlanFor(tenant, scene, context_.options, executor);
  if (!plan.status.ok()) return plan.status;
  return Build(plan, scene.SerializeAsString(), nullptr, tenant, std::move(record), executor);
}

absl::StatusOr<SessionFactory::Product> SessionFactory::FromSnapshot(OpenedSnapshot& snapshot, Tenant& tenant,
                                                                     v1::SessionRecord record,
                                                                     Executor& executor, Occasion occasion) {
  const ScenePlan plan = PlanFor(tenant, snapshot.opening.scene, context_.options, executor, occasion);
  if (absl::IsInvalidArgument(plan.status))
    return snapshot::Impossible(absl::StrCat("its scene is refused: ", plan.status.message()));
  if (!plan.status.ok()) return plan.status;

  absl::StatusOr<Product> product =
      Build(plan, std::move(snapshot.opening.scene_bytes), &snapshot, tenant, std::move(record), executor);
  if (!product.ok()) return product;
  product->warnings.Clear();
  if (const std::string& target = snapshot.opening.header.simd_target(); target != CurrentSimdTarget()) {
    product->warnings.Add()->set_message(
        absl::StrCat("it was saved with --simd ", Quote(target), " and goes on with \"", CurrentSimdTarget(),
                     "\", so later steps may round differently from how they would have"));
  }
  return product;
}

absl::StatusOr<SessionFactory::Product> SessionFactory::Build(const ScenePlan& plan, std::string scene,
                                                              OpenedSnapshot* snapshot, Tenant& tenant,
                                                              v1::SessionRecord record, Executor& executor) {
  auto simulation = Simulation::Build(plan, std::move(scene), snapshot, tenant, context_.options, executor);
  if (!simulation.ok()) return simulation.status();
  v1::Session description;
  description.set_id(record.id());
  description.set_name(plan.name);
  description.set_dt(plan.setting.dt);
  description.set_scene_steps(plan.steps);
  description.set_memory_bytes(plan.report.memory_bytes());
  return Product{{std::make_shared<Session>(std::move(description), std::move(record), *std::move(simulation),
                                            tenant, context_)},
                 plan.report.warnings()};
}

}  // namespace orrery
