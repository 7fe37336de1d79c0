// The matrix D - J of an implicit step, where D is diagonal, and its factors.
#pragma once

#include <memory>

#include "server/physics/linear/sparse_lu.h"

namespace orrery::ode {

template <typename Scalar>
class StepMatrix {
 public:
  explicit StepMatrix(const linear::Pattern& pattern);
  ~StepMatrix();

  // D is `shift` times the masses, or just the shift if there are none. `jacobian` has the pattern's entries.
  // Throws TooDense.
  void Factor(Scalar shift, std::span<const double> masses, std::span<const double> jacobian);

  void Solve(Scalar* x);

 private:
  struct Dense;

  const linear::Pattern& pattern_;
  MeteredVector<Scalar> values_;
  std::unique_ptr<Dense> dense_;
  std::unique_ptr<linear::SparseLu<Scalar>> sparse_;
};

}  // namespace orrery::ode
