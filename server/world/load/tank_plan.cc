#include "server/world/load/tank_plan.h"

#include "absl/strings/str_format.h"
#include "server/physics/liquid/flip/flip.h"
#include "server/physics/parallel/yield.h"
#include "server/world/bodies/catalog.h"
#include "server/world/load/load_emitters.h"
#include "server/world/load/particle_groups.h"

namespace orrery {
namespace {

TankEstimate EstimateForMethod(const TankDef& tank) {
  TankEstimate estimate = EstimateTank(tank);
  if (tank.method != TankDef::Method::kFlip) return estimate;
  const double bytes_each = flip::kParticleBytes + flip::kGridBytesPerParticle;
  for (const std::vector<double>& fills : estimate.particles) {
    for (const double count : fills) estimate.bytes += count * (bytes_each - estimate.bytes_each);
  }
  estimate.bytes_each = bytes_each;
  estimate.metered_bytes_each = flip::kGridBytesPerParticle;
  estimate.substep = flip::LongestSubstep(tank, estimate.fastest);
  return estimate;
}

}  // namespace

void AddBodies(const Setting& setting, TankDef& tank) {
  tank.bodies = CopyOf(setting.bodies);
  for (const Collider& body : tank.bodies) {
    YieldPoint(100);
    const std::string& name = setting.catalog->bodies.at(body.id).name;
    if (!name.empty()) tank.body_names.emplace(body.id, name);
  }
}

SolverPlan PlanTank(TankDef tank, const TankFields& fields, std::optional<v1::Problem> too_large, double dt,
                    SceneCheck& check) {
  SolverPlan plan{
      .kind = tank.method == TankDef::Method::kFlip ? MatterKind::kFlip : MatterKind::kPositionBased,
      .size_path = fields.size_path,
      .too_large = std::move(too_large)};
  const TankEstimate estimate = EstimateForMethod(tank);
  double total = 0, emitted = 0;
  for (size_t i = 0; i < tank.liquids.size(); ++i) {
    LiquidDef& liquid = tank.liquids[i];
    const double filled =
        PlanGroup(liquid.name, fields.PathOf(i) + ".fill", estimate.particles[i], tank.spacing, plan, check);
    emitted += PlanEmittersAndSinks(fields.PathOf(i), filled, tank.spacing, tank.domain, liquid.emission,
                                    plan, check);
    total += filled;
  }
  total += emitted;
  plan.frame_bytes = kFramesHeld * kFrameBytesPerParticle * total;
  plan.bytes = estimate.bytes + emitted * estimate.bytes_each + plan.frame_bytes;
  plan.metered_bytes = total * estimate.metered_bytes_each;
  LimitParticles(total, estimate.exact && emitted == 0, kMaxLiquidParticles, fields.size_name,
                 fields.size_per_spacing * tank.spacing, plan);
  if (!plan.too_large) {
    const std::string limit(estimate.substep.cause);
    const int64_t substeps = CountSubsteps(
        dt, estimate.substep.seconds,
        absl::StrFormat("the liquid needs substeps of %.3g s for %s", estimate.substep.seconds, limit),
        "use a larger " + fields.size_name, check);
    for (v1::GroupEstimate& group : plan.groups) {
      group.set_substeps(substeps);
      if (substeps > 1) group.set_substep_cause(limit);
    }
  }
  const auto shared = std::make_shared<const TankDef>(tank);
  plan.definition = shared;
  plan.make = [shared](Executor& executor) {
    return shared->method == TankDef::Method::kFlip ? flip::MakeSolver(*shared, executor)
                                                    : MakeLiquidSolver(*shared, executor);
  };
  return plan;
}

}  // namespace orrery
