// The pressure that keeps the liquid's flow free of divergence, and the move that keeps its density.
//
// With the open share w, the density rho and the distance d between two centres, or from a centre to the
// surface (Gibou et al. 2002), a face's velocity becomes
//
//   u = u* - (p_upper - p_lower) / (rho d),
//
// where p is the pressure times the duration of the kick, and 0 on the surface. In each wet cell, the flux w
// u and that of the bodies' shares add up to 0. A dynamic body's velocity depends on p too, which adds J M^-1
// J^T to the matrix (Batty et al. 2007). So it feels its added mass at once, and is stable however light it
// is.
//
// Advection still lets particles crowd or thin out. A second solve with the same matrix finds a move that
// undoes that and leaves their velocities alone (Kugelstadt et al. 2019).
#pragma once

#include "server/physics/linear/sparse_poisson.h"
#include "server/physics/liquid/flip/grid.h"
#include "server/physics/liquid/flip/transfers.h"

namespace orrery::flip {

class Projection {
 public:
  struct Result {
    int iterations = 0;
    bool has_converged = true;
    bool is_crushed = false;  // Some liquid with no free surface has far less room than it needs.
  };

  // The density's error may stay at `tolerance`.
  Projection(const Space& space, double tolerance) : space_(space), tolerance_(tolerance) {}

  // Fills in `pressure` and `faces`, and pushes the bodies.
  Result Run(size_t rows, const Leapfrog& leap, std::span<Collider> bodies, Grid& grid, Executor& executor);

 private:
  // A body's face with a wet cell on at least one side.
  struct Link {
    uint32_t lower, upper;  // Rows, or kDry.
    BodyFace face;
  };
  static constexpr uint32_t kDry = UINT32_MAX;

  void Assemble(const Grid& grid, Executor& executor);
  void LinkBodies(const Grid& grid, std::span<const Collider> bodies);
  bool SettleClosedParts(const Grid& grid, Executor& executor);
  void FindImpulses(std::span<const float> pressure, std::span<const Link> links);
  void AddBodyResponse(std::span<const Collider> bodies, std::span<const float> pressure,
                       std::span<float> out);
  void ApplyGradients(Grid& grid, Executor& executor) const;

  const Space& space_;
  const double tolerance_;
  linear::SparsePoisson poisson_;
  MeteredVector<float> inflow_, excess_, potential_;  // The two right-hand sides, and the second solution.
  MeteredVector<Link> links_;                         // Those of dynamic bodies come first.
  size_t dynamic_links_ = 0;
  std::vector<Impulse> impulses_;  // For each body, in SI units.
};

}  // namespace orrery::flip
