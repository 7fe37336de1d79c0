// A liquid solver with its results as plain vectors.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/physics/liquid/liquid.h"

namespace orrery::test {

inline constexpr double kGravity = 9.81;

using Method = TankDef::Method;
inline constexpr std::array kMethods = {Method::kFlip, Method::kPositionBased};
inline std::string NameOf(Method method) { return method == Method::kFlip ? "flip" : "position_based"; }

// A tank from the origin to `size`, with one liquid of default properties in a box from the origin to
// `filled`.
TankDef TankWithWater(Method method, double spacing, Vec3 size, Vec3 filled);

class TestTank {
 public:
  explicit TestTank(const TankDef& def, int threads = 2);

  // Throws when the solver fails.
  void Advance(double dt, int steps = 1);

  std::vector<Vec3> Vectors(const std::string& array, size_t group = 0);
  std::vector<float> Numbers(const std::string& array, size_t group = 0, size_t stride = 1);
  double Diagnostic(const std::string& name, size_t group = 0);
  Vec3 VectorDiagnostic(const std::string& name, size_t group = 0);
  Vec3 CenterOfMass(size_t group = 0);
  double RmsSpeed();
  double Energy();  // kinetic and potential

  // Every byte that decides the future.
  std::string State();

  Solver& solver() { return *solver_; }
  Executor& executor() { return executor_; }

 private:
  FixedCores cores_;
  Executor executor_;
  std::unique_ptr<Solver> solver_;
};

}  // namespace orrery::test
