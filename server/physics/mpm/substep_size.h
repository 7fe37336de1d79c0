// How long a substep may be.
//
// The grid's mass and the elastic energy are both sums over particles, so no mode is faster than that of a
// lone particle, whose angular frequency is 2 sqrt(stiffness / density) / cell (Sun, Shinar and Schroeder
// 2020). A bound from the speed of sound in the bulk alone would let spray blow up. But a lone particle
// swells along all three axes at once, and one in a crowd hardly along more than one, as in a sheet.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/physics/mpm/material.h"
#include "server/physics/mpm/space.h"
#include "server/physics/solver/substep_driver.h"

namespace orrery::mpm {

// The extremes among the particles.
struct Survey {
  double fastest = 0;     // m/s along an axis
  double sound2 = 0;      // stiffness over density, m^2/s^2
  uint32_t stiffest = 0;  // the material that has it
  float reach = 0;        // cells from a tile's centre along an axis
  float travel = 0;       // cells along an axis, since the grid was laid
  float distortion = 0;   // the norm of the strain since then

  void Add(const Survey& part);
};

// What a crowd takes off the stiffness 3 lambda + 2 mu, in moduli.
inline float ReliefInCrowd(const Material& material) { return 1.5f * material.lambda; }

// Of fresh particles of one material.
Survey SurveyAtRest(const std::vector<Material>& materials, uint32_t index);

// From the fills and emitters alone.
Survey SurveyAtStart(const MpmDef& def, const std::vector<Material>& materials);

SubstepLimit LongestSubstep(const MpmDef& def, const Space& space, const Survey& survey);

// The largest stiffness, in moduli, that is stable in a substep of h seconds.
float BearableStiffness(const Material& material, const Space& space, double h);

}  // namespace orrery::mpm
