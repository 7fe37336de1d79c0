#include "server/physics/liquid/substep_size.h"
#include "server/physics/liquid/tuning.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace orrery::liquid {

SubstepLimit LongestSubstep(const Tank& tank, const Motion& motion) {
  SubstepLimit size{.cause = "nothing"};
  const auto limit_to = [&size](double rate, std::string_view cause) {
    if (rate * size.seconds > 1) size = {1 / rate, cause};
  };
  // A stiffer liquid needs more passes or shorter substeps at the same cost, and shorter ones lose less
  // energy.
  const double strictness = std::sqrt(std::max(0.005 / tank.tolerance, 1.0));
  limit_to(strictness * motion.fastest / kTuning.cfl, "its speed");
  limit_to(strictness * std::sqrt(2 * Norm(tank.gravity) * motion.depth) / kTuning.free_fall_cfl,
           "its depth under gravity");
  limit_to(tank.largest_viscosity / kTuning.diffusion_number, "its viscosity");
  for (const Material& material : tank.materials) {
    limit_to(std::sqrt(material.surface_tension / material.mass) / kTuning.capillary_cfl,
             "its surface tension");
  }
  return size;
}

}  // namespace orrery::liquid
