// A sparse factorisation A = W D^-1 V^T with pivots on the diagonal, by the multifrontal method. W and V are
// lower triangles, and D is the diagonal of both. For a symmetric matrix they are the same, which halves the
// work.
#pragma once

#include <span>

#include "server/physics/linear/assembly_tree.h"

namespace orrery::linear {

class FrontalLu {
 public:
  // Throws TooDense. Of a symmetric matrix, the pattern has one triangle.
  FrontalLu(const Pattern& pattern, bool is_symmetric);

  // The values are those of the pattern's entries. A pivot of 0 gives solutions that are not finite.
  void Factor(std::span<const double> values);

  void Solve(double* x);

  double work() const { return tree_.work; }
  size_t entries() const { return factors_[0].size(); }  // Of one triangle.

 private:
  // What a front leaves to its parent.
  struct Update {
    size_t start;   // On the stack, which has the lower triangle of each side by columns.
    size_t border;  // In the tree's lists.
    size_t size;
  };

  void Assemble(const AssemblyTree::Front& front, const AssemblyTree::Entry* entries,
                std::span<const double> values);
  void Eliminate(size_t pivots, size_t size, double* reciprocals);
  void EliminateColumns(size_t first, size_t pivots_end, size_t columns_end, size_t size,
                        double* reciprocals);

  // Side 0 is the front's lower triangle, and side 1 that of its transpose.
  double* Column(size_t side, size_t column) { return &front_[side * side_size_ + column * stride_]; }

  const AssemblyTree tree_;
  const size_t sides_;
  std::array<MeteredVector<double>, 2> factors_;  // For each front, its pivots' columns.
  MeteredVector<double> reciprocals_, permuted_;

  MeteredVector<double> front_, stack_, panel_;
  std::vector<Update> updates_;
  size_t stride_ = 0, side_size_ = 0;
};

}  // namespace orrery::linear
