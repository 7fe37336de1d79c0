#include "server/physics/liquid/substep_size.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace orrery {

std::string_view Describe(SubstepLimit limit) {
  switch (limit) {
    case SubstepLimit::kSpeed:
      return "its speed";
    case SubstepLimit::kDepth:
      return "its depth under gravity";
    case SubstepLimit::kViscosity:
      return "its viscosity";
    case SubstepLimit::kSurfaceTension:
      return "its surface tension";
    case SubstepLimit::kNone:
      break;
  }
  return "nothing";
}

namespace liquid {

SubstepSize LongestSubstep(const Tank& tank, const Motion& motion) {
  // In a substep, in spacings: how far the fastest particle goes, and one that has fallen the liquid's depth;
  // the square of how far viscosity spreads; and how far a capillary ripple goes.
  constexpr double kTravel = 0.8, kFall = 0.6, kSpread = 0.1, kCapillary = 0.3;

  SubstepSize size{std::numeric_limits<double>::infinity(), SubstepLimit::kNone};
  const auto limit_to = [&size](double rate, SubstepLimit limit) {
    if (rate * size.seconds > 1) size = {1 / rate, limit};
  };
  // A stiffer liquid needs more passes or shorter substeps at the same cost, and shorter ones lose less
  // energy.
  const double strictness = std::sqrt(std::max(0.005 / tank.tolerance, 1.0));
  limit_to(strictness * motion.fastest / kTravel, SubstepLimit::kSpeed);
  limit_to(strictness * std::sqrt(2 * Norm(tank.gravity) * motion.depth) / kFall, SubstepLimit::kDepth);
  limit_to(tank.largest_viscosity / kSpread, SubstepLimit::kViscosity);
  for (const Material& material : tank.materials) {
    limit_to(std::sqrt(material.surface_tension / material.mass) / kCapillary, SubstepLimit::kSurfaceTension);
  }
  return size;
}

}  // namespace liquid
}  // namespace orrery
