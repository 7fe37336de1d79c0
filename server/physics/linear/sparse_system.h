// A sparse linear system whose pattern is symmetric and never changes, and which needs no pivoting.
#pragma once

#include <Eigen/SparseLU>
#include <memory>
#include <vector>

#include "server/physics/base/check.h"
#include "server/physics/parallel/yield.h"

namespace orrery {

// Eigen's LU works on dense panels. In a minimum-degree order that makes it three times as fast on a large
// net as Eigen's Cholesky, although it does twice the arithmetic.
template <typename Scalar>
class SparseSystem : public std::enable_shared_from_this<SparseSystem<Scalar>> {
 public:
  using Vector = Eigen::VectorX<Scalar>;

  // Starts a matrix. Every one must get the same calls of Add, in the same order.
  void Clear(Scalar shift) {
    shift_ = shift;
    next_ = 0;
    if (!slots_.empty()) matrix_.coeffs().setZero();
  }

  void Add(size_t row, size_t column, Scalar value) {
    if (slots_.empty()) {
      MakeRoom(entries_);
      entries_.emplace_back(row, column, value);
    } else {
      ORRERY_DCHECK(next_ < slots_.size());
      matrix_.valuePtr()[slots_[next_++]] += value;
    }
  }

  // Computes the LU factors. If the work is abandoned, the factorisation keeps the system alive until it
  // ends.
  void Factor(size_t size) {
    const auto entries = static_cast<double>(slots_.empty() ? entries_.size() : matrix_.nonZeros());
    RunUninterruptible(500 * entries, [self = this->shared_from_this(), size] {
      if (self->slots_.empty()) self->Analyze(static_cast<Eigen::Index>(size));
      self->factors_.factorize(self->matrix_);
    });
  }

  // Returns the solution, which is all NaN if the matrix is singular.
  Vector Solve(const Vector& right) const {
    if (factors_.info() != Eigen::Success) return Vector::Constant(right.size(), NAN);
    ORRERY_DCHECK(right.size() == matrix_.rows());
    YieldPoint(4 * factors_.nnzL());
    const Vector permuted = permutation_ * right;
    return permutation_.inverse() * Vector(factors_.solve(permuted));
  }

  // Returns the shift that was given to Clear, which identifies the implicit step that the matrix is for.
  Scalar shift() const { return shift_; }

 private:
  void Analyze(Eigen::Index size) {
    matrix_.resize(size, size);
    matrix_.setFromTriplets(entries_.begin(), entries_.end());
    Eigen::PermutationMatrix<Eigen::Dynamic> order;
    Eigen::AMDOrdering<int>()(matrix_, order);
    permutation_ = order.inverse();
    for (auto& entry : entries_)
      entry = {permutation_.indices()[entry.row()], permutation_.indices()[entry.col()], entry.value()};
    matrix_.setFromTriplets(entries_.begin(), entries_.end());
    for (const auto& entry : entries_)
      slots_.push_back(static_cast<int>(&matrix_.coeffRef(entry.row(), entry.col()) - matrix_.valuePtr()));
    entries_ = decltype(entries_)();
    factors_.isSymmetric(true);
    factors_.setPivotThreshold(0);
    factors_.analyzePattern(matrix_);
  }

  Scalar shift_ = 0;
  // The entries of the first matrix, which set the sparsity pattern.
  std::vector<Eigen::Triplet<Scalar>> entries_;
  std::vector<int> slots_;  // For each call of Add, the index of its value in matrix_.
  size_t next_ = 0;
  Eigen::PermutationMatrix<Eigen::Dynamic> permutation_;
  Eigen::SparseMatrix<Scalar> matrix_;
  Eigen::SparseLU<Eigen::SparseMatrix<Scalar>, Eigen::NaturalOrdering<int>> factors_;
};

}  // namespace orrery
