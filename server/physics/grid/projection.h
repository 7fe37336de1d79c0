// Takes the divergence out of a velocity, and finds the pressure that does so.
#pragma once

#include "server/physics/grid/boundary.h"
#include "server/physics/grid/obstacles.h"
#include "server/physics/grid/pools.h"
#include "server/physics/grid/space.h"
#include "server/physics/linear/multigrid.h"

namespace orrery::grid {

// It has no padding, so it can be hashed as bytes.
struct Survey {
  void Add(const Survey& part);

  double speed = 0;       // the largest along an axis, m/s; not finite if any is not
  double pace = 0;        // the most cells a second that the flow crosses, along all axes together
  double divergence = 0;  // the largest, times the finest cell, m/s
};

class Projection {
 public:
  // How a pressure follows the projection of a substep. It may be null.
  struct Update {
    float* pressure = nullptr;
    double h = 0;
    // If viscosity was implicit, the pressure also loses this times the divergence (Timmermans, Minev and van
    // de Vosse 1996). Otherwise it would take for ever to settle in a thick fluid.
    double viscosity = 0;
    double leaves = 0;  // The share of the divergence that it may leave.
  };

  Projection(const Space& space, const Boundary& boundary, Obstacles& obstacles, linear::Multigrid& multigrid)
      : space_(space), boundary_(boundary), obstacles_(obstacles), multigrid_(multigrid) {}

  // To the obstacles, before the first run and whenever they have changed.
  void Fit(Executor& executor);

  // The velocity's walls and closed faces must be set, and are so afterwards. It adds to `cycles`.
  Survey Run(const Fields& velocity, const Update& update, const Scratch& scratch, int64_t& cycles,
             Executor& executor);

  // The one whose gradient is what has divergence in an acceleration.
  void FindPressure(const Fields& acceleration, float* pressure, const Fields& scratch, Executor& executor);

  // Whether bodies keep what flows in through the walls from getting out.
  bool IsBlocked(const Fields& velocity) const;

  size_t Bytes() const { return laplacian_.Bytes() + pools_.Bytes(); }

 private:
  Survey Measure(const Fields& velocity, float* right, Executor& executor);
  double Balance(float* right, double tolerance, Executor& executor);
  void Level(float* pressure, Executor& executor);
  void Shift(float* field, const std::vector<double>& means, Executor& executor) const;

  const Space& space_;
  const Boundary& boundary_;
  Obstacles& obstacles_;
  linear::Multigrid& multigrid_;
  linear::Laplacian laplacian_;
  Pools pools_;
  std::vector<double> sums_;  // for each run of the pools
};

// Between two cells along each axis, where 1 is that along the finest.
Vec3 TiesOf(const Space& space);

}  // namespace orrery::grid
