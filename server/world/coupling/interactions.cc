#include "server/world/coupling/interactions.h"
#include "server/world/bodies/load_keyframes.h"

#include <algorithm>
#include <array>

namespace orrery {

int CountCoupledSolvers(const v1::Scene& scene) {
  const std::array<bool, 4> needs = {
      !scene.liquids().empty(), scene.has_mpm(), scene.has_grid_fluid(),
      scene.ropes_size() + scene.cloths_size() + scene.soft_bodies_size() > 0 ||
          std::ranges::any_of(scene.bodies(), Deforms)};
  return static_cast<int>(std::ranges::count(needs, true)) + scene.point_masses_size() +
         (scene.force_fields().empty() ? 0 : 1);
}

void WarnOfUncoupled(const v1::Scene& scene, const Setting& setting, SceneCheck& check) {
  for (int i = 0; i < scene.cloths_size() && scene.has_grid_fluid(); ++i) {
    const std::string path = Indexed("cloths", i);
    if (!scene.cloths(i).wind().empty()) {
      check.Warn(path + ".wind",
                 "takes the place of the grid fluid, with which this cloth does not interact");
    } else if (scene.cloths(i).has_air_density()) {
      check.Warn(path + ".air_density",
                 "is left out: the cloth meets the grid fluid, which has its own density");
    }
  }
  if (!setting.ground || !setting.domain || setting.ground->position <= setting.domain->min.z) return;
  if (!scene.liquids().empty() && scene.ground().passes_liquids())
    check.Warn("ground.passes_liquids",
               "the liquids pass through the ground, and rest on the domain's floor");
  if (scene.has_grid_fluid())
    check.Warn("ground", "the grid fluid passes through it; a fixed box would stop it");
}

}  // namespace orrery
