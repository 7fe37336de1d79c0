// Solves the Poisson and Helmholtz equations of laplacian.h, which are symmetric and positive semidefinite.
//
// The method is MGPCG: conjugate gradients, preconditioned by one V-cycle of geometric multigrid (Tatebe
// 1993). The smoother is red-black Gauss-Seidel. Restriction sums the residuals of a coarse cell's fine
// cells, and prolongation is piecewise constant. Post-smoothing mirrors pre-smoothing, so that the
// preconditioner is symmetric.
#pragma once

#include "server/physics/linear/laplacian.h"

namespace orrery::linear {

// The distances in memory between neighbouring cells along each axis, in floats. The first is 1, and the
// second is 0 for a grid that is one cell thick.
using Strides = std::array<ptrdiff_t, 3>;

// The linear system (mass * volume - Laplacian) * solution = right. Each array points to the first cell. It
// needs a layer of finite numbers around the cells, and kMaxLanes more after each row, which the solver may
// overwrite.
struct System {
  const Laplacian& laplacian;
  float mass = 0;
  float* solution;
  float* right;  // The right-hand side, 0 where a cell is not solved for. It becomes the residual.
  std::array<float*, 2> scratch;
  double tolerance = 0;  // The solve ends when no residual is larger in magnitude than this.
};

class Multigrid {
 public:
  static constexpr int kMaxCycles = 200;

  explicit Multigrid(const Strides& strides) : strides_(strides) {}

  // Solves from an initial guess of 0. Returns the number of V-cycles, which is at least 1.
  int Solve(const System& system, Executor& executor);

  // Returns how many floats of workspace Solve allocates for levels of these sizes.
  static size_t Floats(const std::vector<Index3>& sizes);

 private:
  Strides strides_;
  std::vector<float> coarse_;
};

}  // namespace orrery::linear
