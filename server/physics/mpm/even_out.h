// Keeps liquids from locking.
//
// A cell has three velocities, and cannot keep the volumes of eight particles at once. If it had to, their
// pressures would scatter, and bear a shear as sand does. So the particles of a cell share their change of
// volume, as in the B-bar method (Hughes 1980, Int. J. Numer. Methods Eng. 15:1413). That keeps its sum, and
// never adds energy.
#pragma once

#include "server/physics/mpm/particles.h"

namespace orrery::mpm {

void EvenOutVolumes(const Bin& bin, Particles& particles);

}  // namespace orrery::mpm
