// Solves for the viscous term, so that a thick fluid needs no more substeps than a thin one.
#pragma once

#include "server/physics/grid/footprints.h"
#include "server/physics/grid/space.h"
#include "server/physics/linear/multigrid.h"

namespace orrery::grid {

class Viscosity {
 public:
  Viscosity(const Space& space, const Footprints& footprints, linear::Multigrid& multigrid)
      : space_(space), footprints_(footprints), multigrid_(multigrid) {}

  // After the obstacles have changed.
  void Forget() { laplacians_ = {}; }

  // Finds the change for which change - spread * linear::Laplacian(change) = right, and which is 0 where a
  // wall or a body holds the fluid. `spread` is in m^2, and `error` in m/s. It spoils `right`. Returns the
  // factor by which it has left `change` too small.
  float Solve(double spread, const Fields& right, const Fields& change, double error, Executor& executor);

  size_t Bytes() const { return laplacians_[0].Bytes() + laplacians_[1].Bytes() + laplacians_[2].Bytes(); }

 private:
  linear::Laplacian Build(int component, Executor& executor) const;
  void EditRow(int component, int j, int k, const linear::RowTies& ties) const;

  const Space& space_;
  const Footprints& footprints_;
  linear::Multigrid& multigrid_;
  std::array<linear::Laplacian, 3> laplacians_;  // made when they are first needed
};

}  // namespace orrery::grid
