// 3 x 3 matrices and quaternions of floats, with one in each SIMD lane.
#if defined(ORRERY_SIMD_MATRIX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_SIMD_MATRIX_INL_H
#undef ORRERY_SIMD_MATRIX_INL_H
#else
#define ORRERY_SIMD_MATRIX_INL_H
#endif

#include "server/physics/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

struct M3 {
  HWY_INLINE V3 operator*(const V3& a) const {
    return MulAdd(a.x, column[0], MulAdd(a.y, column[1], a.z * column[2]));
  }

  V3 column[3];
};

struct Symmetric {
  HWY_INLINE const V& operator()(int row, int column) const {
    return row == column ? diagonal[row] : off[(row + 1) % 3 == column ? row : column];
  }

  HWY_INLINE V3 operator*(const V3& a) const {
    return {Dot({diagonal.x, off.x, off.z}, a), Dot({off.x, diagonal.y, off.y}, a),
            Dot({off.z, off.y, diagonal.z}, a)};
  }

  V3 diagonal;
  V3 off;  // The entries xy, yz and zx.
};

HWY_INLINE Symmetric operator+(const Symmetric& a, const Symmetric& b) {
  return {a.diagonal + b.diagonal, a.off + b.off};
}
HWY_INLINE Symmetric operator*(V s, const Symmetric& a) { return {s * a.diagonal, s * a.off}; }
HWY_INLINE Symmetric Isotropic(V value) { return {All3(value), Zero3()}; }
HWY_INLINE V SquareNorm(const Symmetric& a) {
  return hn::MulAdd(Splat(2), Dot(a.off, a.off), Dot(a.diagonal, a.diagonal));
}

HWY_INLINE Symmetric SymmetricPart(const M3& m) {
  const auto& [a, b, c] = m.column;
  return {{a.x, b.y, c.z}, Splat(0.5f) * V3{a.y + b.x, b.z + c.y, c.x + a.z}};
}

// axes * diag(values) * axes^T
HWY_INLINE Symmetric AlongAxes(const M3& axes, const V3& values) {
  Symmetric sum = Isotropic(Splat(0));
  for (int k = 0; k < 3; ++k) {
    const V3 &axis = axes.column[k], scaled = values[k] * axis;
    for (int i = 0; i < 3; ++i) {
      sum.diagonal[i] = hn::MulAdd(scaled[i], axis[i], sum.diagonal[i]);
      sum.off[i] = hn::MulAdd(scaled[i], axis[(i + 1) % 3], sum.off[i]);
    }
  }
  return sum;
}

// A V4 serves as a quaternion, whose scalar part is w.
HWY_INLINE V4 Product(const V4& a, const V4& b) {
  return {MulAdd(a.w, b.xyz, CrossAdd(a.xyz, b.xyz, b.w * a.xyz)), hn::MulSub(a.w, b.w, Dot(a.xyz, b.xyz))};
}
HWY_INLINE V4 Normalized(const V4& q) {
  const V scale = Splat(1) / hn::Sqrt(hn::MulAdd(q.w, q.w, Dot(q.xyz, q.xyz)));
  return {scale * q.xyz, scale * q.w};
}
HWY_INLINE V4 Inverse(const V4& q) { return {q.xyz, hn::Neg(q.w)}; }
HWY_INLINE V3 Rotate(const V4& q, const V3& a) {
  return CrossAdd(q.xyz + q.xyz, CrossAdd(q.xyz, a, q.w * a), a);
}

HWY_INLINE M3 RotationMatrix(const V4& q) {
  const V3 &v = q.xyz, d = v + v;
  const V3 s = q.w * d;
  const V but_x = hn::NegMulAdd(d.x, v.x, Splat(1)), but_y = hn::NegMulAdd(d.y, v.y, Splat(1));
  return {{{hn::NegMulAdd(d.z, v.z, but_y), hn::MulAdd(d.x, v.y, s.z), hn::MulSub(d.x, v.z, s.y)},
           {hn::MulSub(d.x, v.y, s.z), hn::NegMulAdd(d.z, v.z, but_x), hn::MulAdd(d.y, v.z, s.x)},
           {hn::MulAdd(d.x, v.z, s.y), hn::MulSub(d.y, v.z, s.x), hn::NegMulAdd(d.y, v.y, but_x)}}};
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
