#include "server/physics/ode/step_matrix.h"

#include <Eigen/LU>

#include "server/physics/ode/sparsity.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {

template <typename Scalar>
struct StepMatrix<Scalar>::Dense {
  Eigen::PartialPivLU<Eigen::MatrixX<Scalar>> factors;
  Eigen::VectorX<Scalar> reciprocals;
};

template <typename Scalar>
StepMatrix<Scalar>::StepMatrix(const linear::Pattern& pattern) : pattern_(pattern) {}

template <typename Scalar>
StepMatrix<Scalar>::~StepMatrix() = default;

template <typename Scalar>
void StepMatrix<Scalar>::Factor(Scalar shift, std::span<const double> masses,
                                std::span<const double> jacobian) {
  const auto n = static_cast<int>(pattern_.size());
  Resize(values_, jacobian.size());
  for (int column = 0; column < n; ++column) {
    YieldPoint(2 * static_cast<size_t>(pattern_.starts[column + 1] - pattern_.starts[column]));
    const Scalar diagonal = masses.empty() ? shift : shift * masses[column];
    for (int i = pattern_.starts[column]; i < pattern_.starts[column + 1]; ++i)
      values_[i] = (pattern_.rows[i] == column ? diagonal : 0) - jacobian[i];
  }
  if (pattern_.size() > Sparsity::kMostDense) {
    if (!sparse_) sparse_ = std::make_unique<linear::SparseLu<Scalar>>(pattern_, /*is_symmetric=*/false);
    return sparse_->Factor(values_);
  }
  if (!dense_) dense_ = std::make_unique<Dense>();
  dense_->factors.compute(Eigen::Map<Eigen::MatrixX<Scalar>>(values_.data(), n, n));
  dense_->reciprocals = dense_->factors.matrixLU().diagonal().cwiseInverse();
}

// For so small a matrix, Eigen's own substitution spends most of its time in setting up.
template <typename Scalar>
void StepMatrix<Scalar>::Solve(Scalar* x) {
  if (sparse_) return sparse_->Solve(x);
  const Eigen::MatrixX<Scalar>& lu = dense_->factors.matrixLU();
  const Eigen::Index n = lu.rows();
  Eigen::Vector<Scalar, Sparsity::kMostDense> own;
  for (Eigen::Index i = 0; i < n; ++i) own[dense_->factors.permutationP().indices()[i]] = x[i];
  for (Eigen::Index j = 0; j < n; ++j) {
    for (Eigen::Index i = j + 1; i < n; ++i) own[i] -= lu(i, j) * own[j];
  }
  for (Eigen::Index j = n - 1; j >= 0; --j) {
    x[j] = own[j] * dense_->reciprocals[j];
    for (Eigen::Index i = 0; i < j; ++i) own[i] -= lu(i, j) * x[j];
  }
}

template class StepMatrix<double>;
template class StepMatrix<std::complex<double>>;

}  // namespace orrery::ode
