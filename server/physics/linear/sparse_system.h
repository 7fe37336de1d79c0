// A sparse linear system that is put together entry by entry. Its pattern never changes, and it needs no
// pivoting.
#pragma once

#include <optional>

#include "server/physics/base/check.h"
#include "server/physics/linear/sparse_lu.h"
#include "server/physics/parallel/yield.h"

namespace orrery::linear {

template <typename Scalar>
class SparseSystem {
 public:
  // Of a symmetric matrix, which must be real, only the lower triangle is kept.
  explicit SparseSystem(bool is_symmetric) : is_symmetric_(is_symmetric) {}

  // Starts a matrix. Every one must get the same calls of Add, in the same order, with the whole diagonal
  // among them.
  void Clear(Scalar shift) {
    shift_ = shift;
    next_ = 0;
    std::ranges::fill(values_, 0);
  }

  void Add(size_t row, size_t column, Scalar value) {
    if (is_symmetric_ && row < column) return;
    if (factors_) {
      ORRERY_DCHECK(next_ < slots_.size());
      values_[slots_[next_++]] += value;
    } else {
      MakeRoom(entries_);
      entries_.push_back({static_cast<int>(row), static_cast<int>(column), value});
    }
  }

  void Factor(size_t size);

  // Replaces x by the solution, which is not finite if the matrix is singular.
  void Solve(Scalar* x) { factors_->Solve(x); }

  // Returns the shift that was given to Clear, which identifies the implicit step that the matrix is for.
  Scalar shift() const { return shift_; }

 private:
  struct Entry {
    int row, column;
    Scalar value;
  };

  void Analyze(size_t size);

  const bool is_symmetric_;
  Scalar shift_ = 0;
  std::vector<Entry> entries_;  // Those of the first matrix, which set the pattern.
  std::vector<int> slots_;      // For each call of Add, the index of its value.
  size_t next_ = 0;
  std::vector<Scalar> values_;
  std::optional<SparseLu<Scalar>> factors_;
};

}  // namespace orrery::linear
