// Solves for the tensions of all rods at once. Rods may repeat each other, as in a braced frame.
#pragma once

#include "server/physics/ode/points/incidence.h"

namespace orrery::ode {

class Rods {
 public:
  explicit Rods(const PointMassesDef& def);
  ~Rods();

  bool empty() const { return def_.rods.empty(); }

  // Fixes the directions in which rods pull, and the inverse mass of each coordinate.
  void Prepare(const double* q, const std::vector<double>& weights);

  // Changes x, which may be moves, velocities or accelerations, by pulls along the rods, so that for each rod
  // Across(q) . Across(x) is its target. The pulls are added to `multipliers`, as tension over length.
  void Enforce(const std::vector<double>& targets, double* x, std::vector<double>& multipliers);

  // Gives the rods their lengths, by pulls along them as they are in `anchor`, or else by the shortest way.
  // False if they cannot have them.
  bool Project(double* q, const double* anchor, const std::vector<double>& weights, Executor& executor);

  // The most that a rod's length is off, m.
  double LargestError(const double* q) const;

 private:
  struct Matrix;

  void MakeMatrix();

  const PointMassesDef& def_;
  const Incidence ends_;
  std::vector<Vec3> across_;
  const std::vector<double>* weights_ = nullptr;
  std::shared_ptr<Matrix> matrix_;  // Null after a factorisation has been abandoned, which keeps it.
};

}  // namespace orrery::ode
