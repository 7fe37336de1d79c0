#include "server/physics/mpm/substep_size.h"
#include "server/physics/mpm/tuning.h"

#include <cmath>

namespace orrery::mpm {
void Survey::Add(const Survey& part) {
  fastest = std::max(fastest, part.fastest);
  reach = std::max(reach, part.reach);
  travel = std::max(travel, part.travel);
  distortion = std::max(distortion, part.distortion);
  if (part.sound2 <= sound2) return;
  sound2 = part.sound2;
  stiffest = part.stiffest;
}

Survey SurveyAtRest(const std::vector<Material>& materials, uint32_t index) {
  const Material& material = materials[index];
  return {.sound2 = (3 * material.Bulk() - ReliefInCrowd(material)) * material.modulus / material.density,
          .stiffest = index,
          .reach = kHomeReach};
}

Survey SurveyAtStart(const MpmDef& def, const std::vector<Material>& materials) {
  Survey survey;
  for (uint32_t index = 0; index < materials.size(); ++index) {
    survey.Add(SurveyAtRest(materials, index));
    for (const EmitterDef& emitter : def.materials[index].emission.emitters)
      survey.Add({.fastest = emitter.speed});
    for (const Fill& fill : def.materials[index].fills) {
      const Aabb bounds = BoundsOf(fill.region);
      const Vec3 center = CenterOf(fill.region), spin = Abs(fill.angular_velocity);
      const Vec3 arm =
          Max(Abs(Max(bounds.min, def.box.min) - center), Abs(Min(bounds.max, def.box.max) - center));
      for (int axis = 0; axis < 3; ++axis) {
        const int a = (axis + 1) % 3, b = (axis + 2) % 3;
        survey.Add({.fastest = std::abs(fill.velocity[axis]) + spin[a] * arm[b] + spin[b] * arm[a] +
                               fill.field.fastest});
      }
    }
  }
  return survey;
}

SubstepLimit LongestSubstep(const MpmDef& def, const Space& space, const Survey& survey) {
  const double cell = space.shortest_side, travel = kTuning.cfl * cell, speed = survey.fastest;
  SubstepLimit size = {kTuning.stability_margin * cell / std::sqrt(survey.sound2), "the stiffness",
                       def.materials[survey.stiffest].name};
  const auto limit = [&](const SubstepLimit& other) { size = other.seconds < size.seconds ? other : size; };
  // h (speed + h g) = travel
  limit({2 * travel / (speed + std::sqrt(speed * speed + 4 * travel * Norm(space.gravity))),
         "the particles' speed"});
  return size;
}

float BearableStiffness(const Material& material, const Space& space, double h) {
  const double speed = space.shortest_side / h;
  return material.InModuli(material.density * speed * speed);
}

}  // namespace orrery::mpm
