#include "server/world/load/occupied.h"

#include "server/physics/solver/grains.h"
#include "server/world/bodies/load_keyframes.h"
#include "server/world/load/load_region.h"

namespace orrery {

std::vector<Occupied> OccupiedRegions(const v1::Scene& scene, const Setting& setting,
                                      std::span<const int> own) {
  constexpr size_t kMost = 8192;
  std::vector<Occupied> occupied;
  const auto add = [&](const google::protobuf::RepeatedPtrField<v1::Fill>& fills, double pores) {
    for (int i = 0; i < fills.size() && occupied.size() < kMost; ++i) {
      YieldPoint(2000);
      SceneCheck check;  // The fill's own loader reports its errors.
      Region region = LoadFillRegion("", fills[i], setting, check);
      if (check.error_count() == 0) occupied.push_back({std::move(region), pores});
    }
  };
  for (const v1::SoftBody& body : scene.soft_bodies()) add(body.fill(), 0);
  if (setting.catalog) {
    for (const auto& [id, body] : setting.catalog->deforming) {
      auto mesh =
          std::make_shared<const TriangleMesh>(body->start.vertices, body->start.triangles, body->is_hollow);
      if (mesh->is_solid()) occupied.push_back({Enclosure{std::move(mesh)}});
    }
  }
  for (int i = 0; i < scene.mpm().materials_size(); ++i) {
    const v1::MpmMaterial& material = scene.mpm().materials(i);
    if (!std::ranges::binary_search(own, i)) add(material.fill(), material.has_sand() ? 1 - kSandPacking : 0);
  }
  return occupied;
}

}  // namespace orrery
