// Implicit viscosity. With the masses M, the viscous matrix K and the gradient G, the faces' velocities u and
// the pressures p solve
//
//   (M + K) u + G p = M u*,    G^T u = 0.
//
// A thick liquid needs both at once: if viscosity and pressure take turns, a thread stretches too easily and
// does not coil (Larionov et al. 2017). The method is MINRES. Its preconditioner has a multigrid cycle for
// each axis's velocities, and for the pressure the sum of the inviscid cycle and the viscosity (Cahouet and
// Chabard 1988). So the number of iterations levels off as the viscosity grows. A thin liquid leaves p out,
// and is projected again.
//
// The bodies' velocities are eliminated through their response to the pressure and the stress.
#pragma once

#include "server/physics/linear/minres.h"
#include "server/physics/liquid/flip/closed_parts.h"
#include "server/physics/liquid/flip/transfers.h"
#include "server/physics/liquid/flip/viscous_stencils.h"
#include "server/physics/solver/boundaries.h"

namespace orrery::flip {

class Stokes {
 public:
  // What the inviscid projection has left.
  struct Inviscid {
    linear::SparsePoisson& poisson;
    const BodyLinks& links;
    const ClosedParts& closed;
    std::span<const float> compliances;  // It is empty if the liquid is incompressible.
    std::span<float> inflow;             // What is left of the flow into each wet cell.
    std::span<Impulse> impulses;         // On the bodies, so far.
  };

  explicit Stokes(const Space& space) : space_(space) {}

  // Changes the grid's projected faces, its twists and, `with_pressure`, its pressure. It keeps `inviscid` up
  // to date with them.
  linear::Minres::Outcome Solve(const Inviscid& inviscid, bool with_pressure, const Leapfrog& leap,
                                std::span<const Collider> bodies, Boundaries& boundaries, Grid& grid,
                                Executor& executor);

 private:
  class System;

  // The faces of a wet cell, with their open shares. That of an upper face is negative.
  struct Cell {
    std::array<uint32_t, 6> faces;
    std::array<float, 6> open;
  };

  const Space& space_;
  ViscousStencils stencils_;
  MeteredVector<Cell> cells_;
  std::array<linear::SparsePoisson, 3> by_axis_;
  MeteredVector<float> inverse_diagonal_, in_, out_;
  MeteredVector<double> start_, x_, right_, residual_;
  linear::Minres minres_;
};

}  // namespace orrery::flip
