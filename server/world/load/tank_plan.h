// Plans a tank of liquids, whether the scene lists them as `liquids` or as materials of `mpm`.
#pragma once

#include "server/physics/liquid/liquid_def.h"
#include "server/world/load/loader.h"

namespace orrery {

// How messages name a tank's fields.
struct TankFields {
  std::string PathOf(size_t liquid) const {
    return Indexed(list, places.empty() ? static_cast<int>(liquid) : places[liquid]);
  }

  std::string list = "liquids";
  std::string size_path, size_name = "spacing";  // The field that sets the particles' spacing.
  double size_per_spacing = 1;
  const char* matter = "the liquid";
  double spacings_per_cell = 2;
  std::vector<bool> is_solid{};  // For each material of `mpm`.
  std::vector<int> places{};     // Of each in that list, unless it has them all.
};

// Gives it the scene's bodies, and their names.
void AddBodies(const Setting& setting, TankDef& tank);

SolverPlan PlanTank(TankDef tank, const TankFields& fields, std::optional<v1::Problem> too_large, double dt,
                    SceneCheck& check);

}  // namespace orrery
