#include "server/world/bodies/rays.h"

#include "absl/strings/str_cat.h"

namespace orrery {

RayDef LoadRay(const std::string& path, const v1::Ray& ray, SceneCheck& check) {
  return {check.Vector(path + ".origin", ray.origin(), kPlaces),
          LoadDirection(path + ".direction", ray.direction(), check),
          ray.has_max_distance() ? check.Number(path + ".max_distance", ray.max_distance(), {0, 1e10, "m"})
                                 : 1e6};
}

absl::Status CheckRays(const google::protobuf::RepeatedPtrField<v1::Ray>& rays) {
  constexpr int kMaxRays = 20'000;
  SceneCheck check;
  if (rays.size() > kMaxRays)
    check.Error("rays", absl::StrCat("must have at most ", kMaxRays, " entries, not ", rays.size()));
  for (int i = 0; i < rays.size() && rays.size() <= kMaxRays; ++i)
    LoadRay(Indexed("rays", i), rays[i], check);
  return check.Refusal();
}

}  // namespace orrery
