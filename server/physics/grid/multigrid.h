// Conjugate gradients, with a V-cycle of multigrid as the preconditioner (Tatebe 1993).
#pragma once

#include "server/physics/grid/laplacian.h"

namespace orrery::grid {

// The arrays have the strides of the space, and point to the Laplacian's first cell. Their rows lose what
// lies just beyond their ends.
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

  explicit Multigrid(const Space& space) : space_(space) {}

  // Starts from 0, and takes at least one cycle. Returns how many.
  int Solve(const System& system, Executor& executor);

  // That it will take for such levels.
  static size_t Floats(const std::vector<Index3>& sizes);

 private:
  const Space& space_;
  std::vector<float> coarse_;
};

}  // namespace orrery::grid
