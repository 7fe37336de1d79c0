// What frames show of a liquid that is a material of `mpm`, beyond its motion.
#pragma once

#include "server/physics/liquid/flip/state.h"

namespace orrery::flip {

// A particle's volume over that at the start. It includes any crowding that the pressure has not caused.
float VolumeRatioOf(const State& state, const Particle& particle);

// Cauchy's stress, from the pressure and from the velocity gradient that best fits the particles around.
class StressGauge {
 public:
  explicit StressGauge(const State& state);

  std::array<float, 9> StressOf(const Particle& particle) const;

 private:
  // Sums over the particles of a cell, with their places x from its corner and their velocities v.
  struct Moments {
    uint64_t key = 0;
    double count = 0;
    Vec3 x, v;
    Mat3 xx = {Vec3(), Vec3(), Vec3()}, vx = xx;
  };

  const State& state_;
  MeteredVector<Moments> cells_;  // In order of key. It is empty if no liquid is viscous.
};

}  // namespace orrery::flip
