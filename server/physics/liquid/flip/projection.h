// The pressure that keeps the liquid's flow free of divergence, and the move that keeps its density.
//
// With the open share w, the density rho and the distance d between two centres, or from a centre to the
// surface (Gibou et al. 2002), a face's velocity becomes
//
//   u = u* - (p_upper - p_lower) / (rho d),
//
// where p is the pressure times the duration of the kick, and 0 on the surface. In each wet cell, the flux w
// u and that of the bodies' shares add up to 0. A dynamic body's velocity depends on p too, which adds J W
// J^T to the matrix, for its response W (Batty et al. 2007). So it feels its added mass at once, and is
// stable however light it is.
//
// Advection still lets particles crowd or thin out. A second solve with the same matrix finds a move that
// undoes that and leaves their velocities alone (Kugelstadt et al. 2019).
#pragma once

#include "server/physics/liquid/flip/immersed.h"
#include "server/physics/liquid/flip/sheet_coupling.h"
#include "server/physics/liquid/flip/stokes.h"

namespace orrery::flip {

class Projection {
 public:
  enum class Viscosity { kNone, kThin, kThick };

  struct Result {
    int iterations = 0;
    bool has_converged = true;
    double compression = 0;  // The mean excess of the fill below the surface, if there is any.
    ClosedParts closed;
  };

  // The density's error may stay at `tolerance`.
  Projection(const Space& space, double tolerance, SheetCoupling& sheets, const ImmersedGrains& grains)
      : space_(space),
        tolerance_(tolerance),
        sheets_(sheets),
        grains_(grains),
        links_(space),
        stokes_(space) {}

  // Fills in `pressure` and `twists`, and changes the projected faces. It adds to `impulses`, which has one
  // for each twist.
  Result Run(Viscosity viscosity, double rms_speed, const Leapfrog& leap, std::span<const Collider> bodies,
             Boundaries& boundaries, std::span<Impulse> impulses, Grid& grid, Executor& executor);

 private:
  // What the stages of a substep share.
  struct Context {
    size_t bodies;
    const ClosedParts& closed;
    Boundaries& boundaries;
    std::span<Impulse> impulses;
    Grid& grid;
    Executor& executor;
  };

  void Assemble(const Grid& grid, Executor& executor);
  void AddCompliance(const Leapfrog& leap, const Grid& grid, Executor& executor);
  std::vector<double> TakeOutLevels(const ClosedParts& closed);
  void AddLevels(std::span<const double> levels, const Context& context);
  bool ReleaseWalls(const Leapfrog& leap, const Grid& grid, Executor& executor);
  void Ventilate(std::span<const Collider> bodies, const Grid& grid);
  double MeanExcess(Executor& executor);
  void UpdateTwists(std::span<const BodyLinks::Link> links, const Context& context);
  linear::SparsePoisson::Outcome RemoveInflow(const linear::SparsePoisson::Goal& goal,
                                              std::span<float> pressure, const Context& context);
  int Correct(const linear::SparsePoisson::Goal& goal, const Context& context);
  void ApplyGradients(std::span<const float> pressure, std::span<const float> potential, Grid& grid,
                      Executor& executor) const;

  const Space& space_;
  const double tolerance_;
  SheetCoupling& sheets_;
  const ImmersedGrains& grains_;
  linear::SparsePoisson poisson_;
  MeteredVector<float> inflow_, excess_, potential_;  // The two right-hand sides, and the second solution.
  MeteredVector<float> compliances_;                  // What a compressible liquid adds to the diagonal.
  BodyLinks links_;
  Stokes stokes_;
};

}  // namespace orrery::flip
