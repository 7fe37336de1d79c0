// What decides the liquid's future, and the ways in which it is read, hashed and saved.
#pragma once

#include "server/physics/liquid/flip/particles.h"

namespace orrery::flip {

// It has no padding, so it can be hashed as bytes.
struct Progress {
  double time = 0, last_step = 0, last_substep = 0;  // s
  double fastest = 0;                                // The speed of the fastest particle, in cells a second.
  double rms_speed = 0, decay_rate = 0;  // Their RMS speed, and the rate at which it last fell, 1/s.
  double compression = 0;                // The share by which the particles are too close, on the whole.
  int64_t meets_fixed_body = 0;          // It is 1 if a body that is not dynamic cut the last grid.
  int64_t substeps = 0, iterations = 0;
};

struct State {
  State(const TankDef& def, const ColliderSet& bodies, Executor& executor)
      : def(def), space(def), particles(FillTank(def, space, bodies, emission, executor)) {}

  // A particle's velocity at the present time, m/s.
  Vec3 VelocityOf(const Particle& particle) const;

  // These have the contracts of the Solver's methods.
  GroupInfo Describe(size_t liquid) const;
  void ReadArray(size_t liquid, size_t array, size_t stride, std::span<std::byte> out,
                 Executor& executor) const;
  std::vector<double> Diagnostics(size_t liquid, Executor& executor) const;
  MatterBounds Bounds(Executor& executor) const;
  void ListGrains(const Aabb& box, MeteredVector<Grain>& grains) const;
  void LoadGrains(std::span<const Grain> grains, std::span<const GrainLoad> loads, double h);
  void Hash(StateHasher& hasher) const;
  void Visit(Archive& archive, const StepTime& now);

  const TankDef& def;
  const Space space;
  std::vector<EmittersAndSinks> emission;  // One for each liquid.
  Particles particles;
  Progress progress;
};

}  // namespace orrery::flip
