#include "common/snapshot/format1/scene.h"

namespace orrery::snapshot::format1 {

// That release's liquids were all position-based, and the ground did not stop them.
bool UpgradeScene(v1::Scene& scene) {
  if (scene.liquids().empty()) return false;
  for (v1::Liquid& liquid : *scene.mutable_liquids()) liquid.set_method("position_based");
  if (scene.has_ground() && scene.domain().min_size() == 3 && scene.ground().height() > scene.domain().min(2))
    scene.mutable_ground()->set_passes_liquids(true);
  return true;
}

}  // namespace orrery::snapshot::format1
