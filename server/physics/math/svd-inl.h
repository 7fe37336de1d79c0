// The singular value decomposition F = U S V^T, without branches across lanes.
//
// As in McAdams et al. 2011, Jacobi rotations diagonalise the symmetric product of F with itself. Isotropic
// materials never need V, so the product is F F^T = U S^2 U^T, and the work ends there.
#if defined(ORRERY_SVD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_SVD_INL_H
#undef ORRERY_SVD_INL_H
#else
#define ORRERY_SVD_INL_H
#endif

#include <span>

#include "server/physics/math/simd_matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

struct Svd {
  Symmetric strain;  // It holds F F^T - I before Decompose, and S^2 - I after, unsorted.
  M3 u;
};

// Clears the entry between the axes P and P + 1 (Golub and Van Loan, Matrix Computations, 8.5.2).
template <int P>
HWY_INLINE void JacobiRotation(Svd& svd) {
  constexpr int kQ = (P + 1) % 3, kR = (P + 2) % 3;
  auto& [diagonal, off] = svd.strain;
  const V entry = off[P], gap = Splat(0.5f) * (diagonal[kQ] - diagonal[P]);
  const V root = hn::Sqrt(hn::MulAdd(gap, gap, hn::MulAdd(entry, entry, Splat(1e-36f))));
  const V tangent = entry / (gap + hn::CopySignToAbs(root, gap));
  const V cosine = Splat(1) / hn::Sqrt(hn::MulAdd(tangent, tangent, Splat(1))), sine = tangent * cosine;
  const auto turn = [&](V& p, V& q) HWY_ATTR {
    const V before = p;
    p = hn::NegMulAdd(sine, q, cosine * p);
    q = hn::MulAdd(sine, before, cosine * q);
  };
  diagonal[P] = hn::NegMulAdd(tangent, entry, diagonal[P]);
  diagonal[kQ] = hn::MulAdd(tangent, entry, diagonal[kQ]);
  off[P] = Splat(0);
  turn(off[kR], off[kQ]);
  for (int i = 0; i < 3; ++i) turn(svd.u.column[P][i], svd.u.column[kQ][i]);
}

// Diagonalises several matrices at once to hide latency, since each rotation is one long chain of roots and
// divisions.
HWY_INLINE void Decompose(std::span<Svd> batch) {
  constexpr int kMaxSweeps = 6;
  constexpr float kSquareTolerance = 1e-11f;
  const V one = Splat(1), zero = Splat(0);
  for (Svd& svd : batch) svd.u = {{{one, zero, zero}, {zero, one, zero}, {zero, zero, one}}};
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    V excess = zero;
    for (const Svd& svd : batch) {
      const auto& [diagonal, off] = svd.strain;
      excess =
          hn::Max(excess, hn::NegMulAdd(Splat(kSquareTolerance), Dot(diagonal, diagonal), Dot(off, off)));
    }
    if (hn::AllFalse(kFloats, excess > Splat(1e-30f))) return;
    for (Svd& svd : batch) JacobiRotation<0>(svd);
    for (Svd& svd : batch) JacobiRotation<1>(svd);
    for (Svd& svd : batch) JacobiRotation<2>(svd);
  }
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
