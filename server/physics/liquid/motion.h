// The two ends of a substep: from velocities to positions, and back.
#pragma once

#include "server/physics/liquid/particles.h"
#include "server/physics/liquid/tank.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/particles/neighbor_lists.h"

namespace orrery::liquid {

// Moves each particle for `h` seconds as if it were alone in the tank.
void Predict(Particles& particles, const Tank& tank, float h, Executor& executor);

// Changes the velocities of such a prediction by Particles::other_spare, and its positions to match.
void Kick(Particles& particles, const Tank& tank, float h, Executor& executor);

// Adds to each velocity what the density solve did to the predicted position, and the walls' friction.
void UpdateVelocities(Particles& particles, const Float4* predicted, const Tank& tank, float h,
                      Executor& executor);

struct Motion {
  double fastest = 0;  // speed; not finite when some particle's is not
  double depth = 0;    // along gravity, of an even layer whose heights are as spread out as the particles'
};

Motion SurveyMotion(const Particles& particles, const Tank& tank, Executor& executor);

// Leaves in Particles::other_spare what the walls' friction does under the pressure of the last density
// solve.
void FindFrictionChange(Particles& particles, const NeighborLists& neighbors, const Tank& tank, float h,
                        Executor& executor);

}  // namespace orrery::liquid
