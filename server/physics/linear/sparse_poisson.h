// Solves a Poisson equation with varying coefficients on any set of a grid's cells:
//
//   anchor_i x_i + sum over the six neighbours j of weight_ij (x_i - x_j) = b_i
//
// The method is conjugate gradients, preconditioned by one V-cycle of aggregation multigrid with red-black
// Gauss-Seidel. A coarse cell is 2 x 2 x 2 fine ones. Its operator is the Galerkin product, so it keeps cut
// faces, jumps in density and the place of a free surface. That product is twice too stiff for smooth errors,
// and is scaled down (Braess 1995, "Towards algebraic multigrid for elliptic problems of second order").
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/executor.h"

namespace orrery::linear {

class SparsePoisson {
 public:
  struct Row {
    std::array<uint32_t, 6>
        neighbor;                 // Rows, in the order -x, +x, -y and so on. An absent one is the row itself.
    std::array<float, 6> weight;  // They must be symmetric, and 0 for absent neighbours.
    float anchor;                 // The weight of neighbours whose value is 0.
    float inverse_diagonal;       // Prepare sets this.
  };

  // Adds the product of a further symmetric, positive semidefinite matrix and its first argument to its
  // second.
  using Term = absl::FunctionRef<void(std::span<const float>, std::span<float>)>;

  struct Goal {
    double reduction;      // It stops when the residual's norm has fallen to this share,
    double residual = 0;   // or its root mean square to this,
    int iterations = 200;  // or after so many iterations.
  };

  struct Outcome {
    int iterations;
    double residual;  // Its root mean square.
    bool has_converged;
  };

  // The caller then fills in the rows and the cells' Morton keys, which must increase, and calls Prepare.
  void Resize(size_t rows);
  std::span<Row> rows() { return levels_[0].rows; }
  std::span<uint64_t> keys() { return levels_[0].keys; }
  void Prepare(Executor& executor);

  // One cycle, which is a symmetric and positive definite approximation of the inverse.
  void Precondition(const float* b, float* x, Executor& executor) { Cycle(0, b, x, executor); }

  // Starts from 0. It leaves the residual in `b`.
  Outcome Solve(std::span<float> b, std::span<float> x, const Goal& goal, Term term, Executor& executor);

 private:
  struct Level {
    MeteredVector<Row> rows;
    MeteredVector<uint64_t> keys;
    std::array<MeteredVector<uint32_t>, 2> colors;  // The red rows, and the black ones.
    MeteredVector<uint32_t> parent;                 // Each row's row in the next level.
    MeteredVector<uint32_t> first_red_child;  // For each row there, and one more: a place among the red rows.
    MeteredVector<uint32_t> first_child;      // The same among all rows.
    MeteredVector<float> b, x;
  };

  static void ListRows(Level& level);
  static void Coarsen(const Level& fine, Level& coarse, Executor& executor);
  void Cycle(size_t depth, const float* b, float* x, Executor& executor);

  std::vector<Level> levels_{1};
  size_t depth_ = 0;  // The number of levels in use.
  MeteredVector<float> direction_, product_;
};

}  // namespace orrery::linear
