#include "server/physics/mpm/substep_size.h"

#include <cmath>

#include "absl/strings/str_cat.h"

namespace orrery::mpm {
namespace {

constexpr double kSafety = 0.9;      // of the stable limit, which leaves room to stiffen by 23% in a substep
constexpr double kMostTravel = 0.4;  // cells in a substep

}  // namespace

void Survey::Add(const Survey& part) {
  fastest = std::max(fastest, part.fastest);
  reach = std::max(reach, part.reach);
  if (part.sound2 <= sound2) return;
  sound2 = part.sound2;
  stiffest = part.stiffest;
}

Survey SurveyAtRest(const std::vector<Material>& materials, uint32_t index) {
  const Material& material = materials[index];
  return {.sound2 = (3 * material.lambda + 2 * material.mu) * material.modulus / material.density,
          .stiffest = index,
          .reach = kHomeReach};
}

Survey SurveyAtStart(const MpmDef& def, const std::vector<Material>& materials) {
  Survey survey;
  for (uint32_t index = 0; index < materials.size(); ++index) {
    survey.Add(SurveyAtRest(materials, index));
    for (const EmitterDef& emitter : def.materials[index].traffic.emitters)
      survey.Add({.fastest = emitter.speed});
    for (const Fill& fill : def.materials[index].fills) {
      const Box bounds = BoundsOf(fill.region);
      const Vec3 center = CenterOf(fill.region), spin = Abs(fill.angular_velocity);
      const Vec3 arm =
          Max(Abs(Max(bounds.min, def.box.min) - center), Abs(Min(bounds.max, def.box.max) - center));
      for (int axis = 0; axis < 3; ++axis) {
        const int a = (axis + 1) % 3, b = (axis + 2) % 3;
        survey.Add({.fastest = std::abs(fill.velocity[axis]) + spin[a] * arm[b] + spin[b] * arm[a]});
      }
    }
  }
  return survey;
}

std::string SubstepSize::Cause(const MpmDef& def) const {
  if (limit == Limit::kSpeed) return "the particles' speed";
  return absl::StrCat(limit == Limit::kStiffness ? "the stiffness" : "the viscosity", " of \"",
                      def.materials[material].name, "\"");
}

SubstepSize LongestSubstep(const Space& space, const std::vector<Material>& materials, const Survey& survey) {
  const double cell = space.shortest_side, travel = kMostTravel * cell, speed = survey.fastest;
  SubstepSize size = {kSafety * cell / std::sqrt(survey.sound2), SubstepSize::Limit::kStiffness,
                      survey.stiffest};
  const auto limit = [&](const SubstepSize& other) { size = other.seconds < size.seconds ? other : size; };
  // h (speed + h g) = travel
  limit({2 * travel / (speed + std::sqrt(speed * speed + 4 * travel * Norm(space.gravity))),
         SubstepSize::Limit::kSpeed, 0});
  // A lone particle's shear dies at the rate 8 viscosity / cell^2.
  for (size_t i = 0; i < materials.size(); ++i)
    limit({kSafety * cell * cell / (4 * materials[i].viscosity), SubstepSize::Limit::kViscosity, i});
  return size;
}

float BearableStiffness(const Material& material, const Space& space, double h) {
  const double speed = space.shortest_side / h;
  return material.InModuli(material.density * speed * speed);
}

}  // namespace orrery::mpm
