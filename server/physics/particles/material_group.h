// The arrays and the diagnostics of a material of `mpm`, whichever solver has it.
#pragma once

#include "server/physics/particles/emitters_and_sinks.h"
#include "server/physics/solver/motion_totals.h"

namespace orrery {

// In the order of DescribeMaterial.
enum class MaterialArray : size_t { kPosition, kVelocity, kId, kStress, kVolumeRatio, kPlasticStrain };

inline GroupInfo DescribeMaterial(const std::string& name, bool is_liquid, double spacing,
                                  const EmittersAndSinks& emission) {
  const auto rows = static_cast<int64_t>(emission.count());
  std::vector<DiagnosticInfo> diagnostics = MotionDiagnostics();
  diagnostics.insert(diagnostics.end(), {{"elastic_energy", "J"}, {"volume", "m^3"}, {"substeps", ""}});
  GroupInfo info = {.name = name,
                    .arrays = {{"position", ElementType::kFloat32, {rows, 3}, "m", true},
                               {"velocity", ElementType::kFloat32, {rows, 3}, "m/s", true},
                               {"id", ElementType::kUint32, {rows}, "", true},
                               {"stress", ElementType::kFloat32, {rows, 3, 3}, "Pa", false},
                               {"volume_ratio", ElementType::kFloat32, {rows}, "", false},
                               {"plastic_strain", ElementType::kFloat32, {rows}, "", false}},
                    .diagnostics = diagnostics,
                    .point_radius = spacing / 2};
  info.is_liquid = is_liquid;
  emission.Describe(info);
  return info;
}

}  // namespace orrery
