// The fluid's acceleration, by advection, pressure, viscosity and buoyancy.
#pragma once

#include "server/physics/grid/space.h"

namespace orrery::grid {

// All in the grid's own axes. The ghosts of the fields must be filled.
struct Forces {
  const float* pressure = nullptr;  // over density
  double viscosity = 0;
  Vec3 uniform;
  const float *smoke = nullptr, *temperature = nullptr;  // null if it has no weight
  Vec3 of_smoke, of_temperature;                         // acceleration for each unit
};

// out = of_base * base + of_state * state + h * acceleration(state). `out` may be `base`.
struct Stage {
  Fields out, base, state;
  double h = 0;
  float of_base = 1, of_state = 0;
};

// It also writes on the walls' faces, which the boundary must then put right.
void Run(const Stage& stage, const Forces& forces, const Space& space, Executor& executor);

// The mean of -q div(u), which Run leaves out. As a uniform force it makes up the total momentum, where other
// matter has pushed on a state that is not yet projected. At each face by itself it would make the stages
// unstable.
Vec3 DroppedAcceleration(const Fields& state, const Space& space, Executor& executor);

// out = of_a * a + of_b * b, over an extent.
void Combine(float* out, float of_a, const float* a, float of_b, const float* b, const Space& space,
             const Extent& extent, Executor& executor);

}  // namespace orrery::grid
