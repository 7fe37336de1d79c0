// The strains and velocity gradients of particles, with one particle in each lane.
#if defined(ORRERY_MPM_TENSOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_MPM_TENSOR_INL_H
#undef ORRERY_MPM_TENSOR_INL_H
#else
#define ORRERY_MPM_TENSOR_INL_H
#endif

#include "hwy/contrib/math/math-inl.h"
#include "server/physics/math/simd_matrix-inl.h"
#include "server/physics/mpm/packet.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

using namespace orrery::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

// Rows of fields that follow each other, as in a Packet.
using Rows = float (*)[kPacketSize];
using ConstRows = const float (*)[kPacketSize];

HWY_INLINE V3 Load3(ConstRows rows, size_t lane) {
  return {Load(rows[0] + lane), Load(rows[1] + lane), Load(rows[2] + lane)};
}
HWY_INLINE void Store3(const V3& value, Rows rows, size_t lane) {
  for (int axis = 0; axis < 3; ++axis) Store(value[axis], rows[axis] + lane);
}

HWY_INLINE V Between(V value, float low, float high) {
  return hn::Min(hn::Max(value, Splat(low)), Splat(high));
}

HWY_INLINE Symmetric LoadSymmetric(ConstRows rows, size_t lane) {
  return {Load3(rows, lane), Load3(rows + 3, lane)};
}
HWY_INLINE void StoreSymmetric(const Symmetric& value, Rows rows, size_t lane) {
  Store3(value.diagonal, rows, lane);
  Store3(value.off, rows + 3, lane);
}

HWY_INLINE M3 LoadMatrix(ConstRows rows, size_t lane) {
  return {{Load3(rows, lane), Load3(rows + 3, lane), Load3(rows + 6, lane)}};
}
HWY_INLINE void StoreMatrix(const M3& value, Rows rows, size_t lane) {
  for (size_t axis = 0; axis < 3; ++axis) Store3(value.column[axis], rows + 3 * axis, lane);
}

// The cube root of 1 + x, less 1, by Pade's approximant of order 2. It is off by 7e-7 at x = 0.2.
HWY_INLINE V CubeRootOfGrowth(V x) {
  return x * hn::MulAdd(Splat(9), x, Splat(18)) /
         hn::MulAdd(x, hn::MulAdd(Splat(5), x, Splat(45)), Splat(54));
}

// The inverse transpose of I + m, times its determinant.
HWY_INLINE M3 CofactorsOfIdentityPlus(M3 m) {
  for (int axis = 0; axis < 3; ++axis) m.column[axis][axis] = m.column[axis][axis] + Splat(1);
  const auto& [a, b, c] = m.column;
  return {{Cross(b, c), Cross(c, a), Cross(a, b)}};
}

HWY_INLINE V Determinant(const Symmetric& s) {
  return Dot({s(0, 0), s(1, 0), s(2, 0)},
             Cross(V3{s(0, 1), s(1, 1), s(2, 1)}, V3{s(0, 2), s(1, 2), s(2, 2)}));
}

// The change of a strain that becomes `change` once it is deformed by I + g.
HWY_INLINE Symmetric PulledBack(const Symmetric& change, const M3& g) {
  const auto [a, b, c] = CofactorsOfIdentityPlus(g).column;
  const V volume = Dot(a, g.column[0]) + a.x;
  const Symmetric scaled = (Splat(1) / hn::Max(volume * volume, Splat(1e-3f))) * change;
  const V3 on_a = scaled * a, on_b = scaled * b, on_c = scaled * c;
  return {{Dot(a, on_a), Dot(b, on_b), Dot(c, on_c)}, {Dot(a, on_b), Dot(b, on_c), Dot(c, on_a)}};
}

// det(I + m) - 1, with all its digits when m is small.
HWY_INLINE V Growth(const M3& m) {
  const auto& [a, b, c] = m.column;
  const V3 bc = Cross(b, c);
  const V minors = bc.x + (a.x * (b.y + c.z) - hn::MulAdd(a.y, b.x, a.z * c.x));
  return a.x + b.y + c.z + (minors + Dot(a, bc));
}
HWY_INLINE V Growth(const Symmetric& s) {
  return Growth(M3{{{s(0, 0), s(1, 0), s(2, 0)}, {s(0, 1), s(1, 1), s(2, 1)}, {s(0, 2), s(1, 2), s(2, 2)}}});
}

// The strain F F^T - I after F has become (I + g) F.
HWY_INLINE Symmetric Deformed(const Symmetric& strain, const M3& g) {
  const Symmetric b = {strain.diagonal + All3(Splat(1)), strain.off};
  V3 gb[3];
  for (int j = 0; j < 3; ++j)
    gb[j] = MulAdd(b(0, j), g.column[0], MulAdd(b(1, j), g.column[1], b(2, j) * g.column[2]));
  const auto entry = [&](int i, int j) HWY_ATTR {
    V change = gb[j][i] + gb[i][j];
    for (int k = 0; k < 3; ++k) change = hn::MulAdd(gb[k][i], g.column[k][j], change);
    return strain(i, j) + change;
  };
  return {{entry(0, 0), entry(1, 1), entry(2, 2)}, {entry(0, 1), entry(1, 2), entry(2, 0)}};
}

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
