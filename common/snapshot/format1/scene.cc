#include "common/snapshot/format1/scene.h"

#include <algorithm>

namespace orrery::snapshot::format1 {
namespace {

// In that release, any method that was named without a tolerance took fixed steps.
bool KeepFixedSteps(auto& group) {
  const v1::Integrator& own = group.integrator();
  const bool adapts_now = own.method() == "dopri5" || own.method() == "dop853" || own.method() == "radau5";
  if (!adapts_now || own.has_substeps() || own.has_rtol() || own.has_atol()) return false;
  group.mutable_integrator()->set_substeps(1);
  return true;
}

}  // namespace

// That release's liquids were all position-based, and the ground did not stop them. Those of `mpm` were
// explicit. Its cloth was more damped, and its soft bodies did not touch themselves.
bool UpgradeScene(v1::Scene& scene) {
  bool has_fixed_steps = false;
  for (v1::Equations& system : *scene.mutable_equations()) has_fixed_steps |= KeepFixedSteps(system);
  for (v1::PointMasses& group : *scene.mutable_point_masses()) has_fixed_steps |= KeepFixedSteps(group);
  const auto is_liquid = [](const v1::MpmMaterial& material) {
    return material.has_water() || material.has_viscous();
  };
  const bool has_only_mpm_liquids =
      scene.has_mpm() && std::ranges::all_of(scene.mpm().materials(), is_liquid);
  const auto any = [&](auto holds) { return std::ranges::any_of(scene.mpm().materials(), holds); };
  const bool resolves_sound =
      has_only_mpm_liquids || (any(&v1::MpmMaterial::has_water) && any(&v1::MpmMaterial::has_sand));
  if (resolves_sound) scene.mutable_mpm()->set_resolves_sound(true);
  for (v1::Cloth& cloth : *scene.mutable_cloths()) {
    if (!cloth.has_damping()) cloth.set_damping(0.1);
  }
  for (v1::SoftBody& body : *scene.mutable_soft_bodies()) body.set_self_collision(false);
  if (scene.liquids().empty())
    return has_fixed_steps || resolves_sound || scene.cloths_size() + scene.soft_bodies_size() > 0;
  for (v1::Liquid& liquid : *scene.mutable_liquids()) liquid.set_method("position_based");
  if (scene.has_ground() && scene.domain().min_size() == 3 && scene.ground().height() > scene.domain().min(2))
    scene.mutable_ground()->set_passes_liquids(true);
  return true;
}

}  // namespace orrery::snapshot::format1
