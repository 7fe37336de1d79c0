// The linear systems of an implicit method for point masses, as sparse matrices.
//
// With the change of position taken out, (s I - J) x = r becomes (s M + C + K / s) x_u = M r_u - K r_q / s,
// where K is the stiffness and C the damping. Each rod adds a row and a column. Gravitation is left out: it
// would fill the matrix, and is not stiff.
#pragma once

#include <complex>

#include "server/physics/linear/sparse_system.h"
#include "server/physics/ode/points/constraints.h"

namespace orrery::ode {

class PointJacobian {
 public:
  PointJacobian(const PointMassesDef& def, const Constraints& constraints);

  // `a` has the accelerations in `y`; only rods need them. `moved` says that y is one Newton step from the
  // last.
  void Linearize(const double* y, const double* a, bool moved);

  void Factor(double shift);
  void Factor(std::complex<double> shift);
  void Solve(double* x);
  void Solve(std::complex<double>* x);

 private:
  // How a link's pull on its a changes with Across.
  struct Slope {
    Vec3 direction;
    double length = 0, tension = 0;
    double along = 0, aside = 0, damping = 0;
  };
  struct Turning {
    Vec3 across, parting, speeding;
  };

  template <typename Scalar>
  void FactorInto(linear::SparseSystem<Scalar>& system, Scalar shift);
  template <typename Scalar>
  void SolveWith(linear::SparseSystem<Scalar>& system, Scalar* x);

  const PointMassesDef& def_;
  const Constraints& constraints_;
  std::vector<Link> links_;    // springs, and then rods
  std::vector<Slope> slopes_;  // likewise
  std::vector<Turning> turnings_;
  linear::SparseSystem<double> real_;
  linear::SparseSystem<std::complex<double>> complex_;
};

}  // namespace orrery::ode
