// The applied forces on point masses: gravity, springs with their dampers, and gravitation.
#pragma once

#include "server/physics/ode/points/incidence.h"

namespace orrery::ode {

// The pull of a spring whose ends are `across` apart and part at `parting`, N.
double Tension(const Link& spring, const Vec3& across, const Vec3& parting);

class Forces {
 public:
  explicit Forces(const PointMassesDef& def);

  // Writes each point's acceleration in the state `y`, with `pushes` as further forces.
  void Accelerate(const double* y, const double* pushes, double* out, Executor& executor);

  // That for which the force fields are evaluated, s.
  void SetTime(double time) { time_ = time; }

  double PotentialEnergy(const double* y, Executor& executor) const;

 private:
  // Four rows of `padded_` numbers: x, y, z and G times the mass.
  void Gather(const double* y, Numbers& rows) const;

  const PointMassesDef& def_;
  const Incidence springs_;
  const size_t padded_;
  std::vector<double> pulls_;  // on each spring's a
  Numbers sources_;
  double time_ = 0;
};

}  // namespace orrery::ode
