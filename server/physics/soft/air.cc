#include "server/physics/soft/air.h"

#include "server/physics/math/elementary.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/soft/tuning.h"

namespace orrery::soft {
namespace {

// Waves of about a metre that the wind carries along. Each blows at right angles to the way it runs.
Vec3 Gust(const Vec3& place) {
  constexpr std::array<Vec3, 3> kWaves = {{{7.3, 0, 2.9}, {3.1, 8.9, 0}, {0, 2.3, 5.7}}};
  return {math::Sin(Dot(kWaves[2], place)), math::Sin(Dot(kWaves[0], place)),
          math::Sin(Dot(kWaves[1], place))};
}

}  // namespace

// Each point feels a third of its triangles, by backward Euler, so it never overtakes the wind.
void Blow(const Object& cloth, const Wind& air, double time, double h, Model& model) {
  if (cloth.places.empty()) return;
  const auto [first, last] = std::ranges::minmax(cloth.places);
  std::vector<Vec3> areas(last - first + 1);
  for (const Triangle& t : cloth.rest_mesh.triangles) {
    YieldPoint(30);
    const Vec3 area =
        Cross(model.Position(t[1]) - model.Position(t[0]), model.Position(t[2]) - model.Position(t[0])) / 6;
    // A mesh's triangles may face either way.
    for (const uint32_t point : t) areas[point - first] += Dot(areas[point - first], area) < 0 ? -area : area;
  }
  for (const uint32_t point : cloth.places) {
    YieldPoint(50);
    const double area = Norm(areas[point - first]);
    if (area == 0) continue;
    const Vec3 gust = air.gusts > 0 ? air.gusts * Norm(air.velocity) *
                                          Gust(model.origin + model.Position(point) - time * air.velocity)
                                    : Vec3();
    const Vec3 velocity = model.velocity[point].xyz(), wind = air.velocity + gust - velocity,
               normal = areas[point - first] / area;
    const Vec3 across = Dot(wind, normal) * normal;
    const double rate = h * air.density / 2 * area * Norm(wind) * model.InverseMass(point);
    const auto share = [&](double coefficient) { return 1 - 1 / (1 + coefficient * rate); };
    model.velocity[point] = ToFloat4(velocity + share(kTuning.normal_drag) * across +
                                     share(kTuning.tangential_drag) * (wind - across));
  }
}

}  // namespace orrery::soft
