// How long a substep may be.
//
// The grid's mass and the elastic energy are both sums over particles, so no mode is faster than that of a
// lone particle, whose angular frequency is 2 sqrt(stiffness / density) / cell (Sun, Shinar and Schroeder
// 2020). A bound from the speed of sound in the bulk alone would let spray blow up.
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

  void Add(const Survey& part);
};

// Of fresh particles of one material.
Survey SurveyAtRest(const std::vector<Material>& materials, uint32_t index);

// From the fills and emitters alone.
Survey SurveyAtStart(const MpmDef& def, const std::vector<Material>& materials);

SubstepLimit LongestSubstep(const MpmDef& def, const Space& space, const std::vector<Material>& materials,
                            const Survey& survey);

// The largest stiffness, in moduli, that is stable in a substep of h seconds.
float BearableStiffness(const Material& material, const Space& space, double h);

}  // namespace orrery::mpm
