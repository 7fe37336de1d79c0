// Conjugate gradients, with a V-cycle of multigrid as the preconditioner (Tatebe 1993).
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
  float* right;  // 0 where a cell is not solved for. It becomes the residual.
  std::array<float*, 2> scratch;
  double tolerance = 0;  // of the largest residual
};

class Multigrid {
 public:
  static constexpr int kMaxCycles = 200;

  explicit Multigrid(const Strides& strides) : strides_(strides) {}

  // Starts from 0, and takes at least one cycle. Returns how many.
  int Solve(const System& system, Executor& executor);

  // That it will take for such levels.
  static size_t Floats(const std::vector<Index3>& sizes);

 private:
  Strides strides_;
  std::vector<float> coarse_;
};

}  // namespace orrery::linear
