// Vectors, rotations and matrices in double precision, over a number type that is either one double or a SIMD
// vector with one tree in each lane. Both types round alike.
#if defined(ORRERY_ARTICULATION_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_ARTICULATION_LANES_INL_H
#undef ORRERY_ARTICULATION_LANES_INL_H
#else
#define ORRERY_ARTICULATION_LANES_INL_H
#endif

#include "hwy/highway.h"
#include "server/physics/articulation/flow.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::articulation::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <size_t kMostLanes>
struct Numbers {
  static constexpr hn::CappedTag<double, kMostLanes> kTag{};
  static constexpr size_t kCount = hn::MaxLanes(kTag);

  static HWY_INLINE Numbers Of(double value) { return {hn::Set(kTag, value)}; }
  static HWY_INLINE Numbers Load(const double* from) { return {hn::LoadU(kTag, from)}; }
  HWY_INLINE void Store(double* to) const { hn::StoreU(lanes, kTag, to); }

  decltype(hn::Zero(kTag)) lanes;
};

// clang-format off
template <size_t N> HWY_INLINE Numbers<N> operator+(Numbers<N> a, Numbers<N> b) { return {a.lanes + b.lanes}; }
template <size_t N> HWY_INLINE Numbers<N> operator-(Numbers<N> a, Numbers<N> b) { return {a.lanes - b.lanes}; }
template <size_t N> HWY_INLINE Numbers<N> operator*(Numbers<N> a, Numbers<N> b) { return {a.lanes * b.lanes}; }
template <size_t N> HWY_INLINE Numbers<N> operator/(Numbers<N> a, Numbers<N> b) { return {a.lanes / b.lanes}; }
template <size_t N> HWY_INLINE Numbers<N> operator-(Numbers<N> a) { return {hn::Neg(a.lanes)}; }
template <size_t N> HWY_INLINE Numbers<N> Min(Numbers<N> a, Numbers<N> b) { return {hn::Min(a.lanes, b.lanes)}; }
template <size_t N> HWY_INLINE Numbers<N> Max(Numbers<N> a, Numbers<N> b) { return {hn::Max(a.lanes, b.lanes)}; }
// clang-format on

// a b + c
template <size_t N>
HWY_INLINE Numbers<N> MulAdd(Numbers<N> a, Numbers<N> b, Numbers<N> c) {
  return {hn::MulAdd(a.lanes, b.lanes, c.lanes)};
}

// c - a b
template <size_t N>
HWY_INLINE Numbers<N> NegMulAdd(Numbers<N> a, Numbers<N> b, Numbers<N> c) {
  return {hn::NegMulAdd(a.lanes, b.lanes, c.lanes)};
}

template <size_t N>
HWY_INLINE Numbers<N> IfPositive(Numbers<N> test, Numbers<N> yes, Numbers<N> no) {
  return {hn::IfThenElse(test.lanes > hn::Zero(Numbers<N>::kTag), yes.lanes, no.lanes)};
}

template <typename R>
struct Vector {
  static HWY_INLINE Vector Zero() { return {R::Of(0), R::Of(0), R::Of(0)}; }

  R x, y, z;
};

template <typename R>
HWY_INLINE Vector<R> operator+(const Vector<R>& a, const Vector<R>& b) {
  return {a.x + b.x, a.y + b.y, a.z + b.z};
}
template <typename R>
HWY_INLINE Vector<R> operator-(const Vector<R>& a, const Vector<R>& b) {
  return {a.x - b.x, a.y - b.y, a.z - b.z};
}
template <typename R>
HWY_INLINE Vector<R> operator-(const Vector<R>& a) {
  return {-a.x, -a.y, -a.z};
}
template <typename R>
HWY_INLINE Vector<R> operator*(R s, const Vector<R>& a) {
  return {s * a.x, s * a.y, s * a.z};
}
template <typename R>
HWY_INLINE R Dot(const Vector<R>& a, const Vector<R>& b) {
  return MulAdd(a.x, b.x, MulAdd(a.y, b.y, a.z * b.z));
}
template <typename R>
HWY_INLINE Vector<R> MulAdd(R s, const Vector<R>& a, const Vector<R>& b) {
  return {MulAdd(s, a.x, b.x), MulAdd(s, a.y, b.y), MulAdd(s, a.z, b.z)};
}
template <typename R>
HWY_INLINE Vector<R> NegMulAdd(R s, const Vector<R>& a, const Vector<R>& b) {
  return {NegMulAdd(s, a.x, b.x), NegMulAdd(s, a.y, b.y), NegMulAdd(s, a.z, b.z)};
}
template <typename R>
HWY_INLINE Vector<R> Cross(const Vector<R>& a, const Vector<R>& b) {
  return {NegMulAdd(a.z, b.y, a.y * b.z), NegMulAdd(a.x, b.z, a.z * b.x), NegMulAdd(a.y, b.x, a.x * b.y)};
}

// a x b + c
template <typename R>
HWY_INLINE Vector<R> CrossAdd(const Vector<R>& a, const Vector<R>& b, const Vector<R>& c) {
  return {MulAdd(a.y, b.z, NegMulAdd(a.z, b.y, c.x)), MulAdd(a.z, b.x, NegMulAdd(a.x, b.z, c.y)),
          MulAdd(a.x, b.y, NegMulAdd(a.y, b.x, c.z))};
}

// A 3 by 3 matrix, as its columns.
template <typename R>
struct Matrix {
  HWY_INLINE Vector<R> operator*(const Vector<R>& a) const { return MulAdd(a.x, x, MulAdd(a.y, y, a.z * z)); }
  HWY_INLINE Vector<R> Into(const Vector<R>& a) const { return {Dot(x, a), Dot(y, a), Dot(z, a)}; }
  HWY_INLINE Matrix Transposed() const { return {{x.x, y.x, z.x}, {x.y, y.y, z.y}, {x.z, y.z, z.z}}; }

  Vector<R> x, y, z;
};

template <typename R>
struct Symmetric {
  HWY_INLINE Matrix<R> Full() const { return {{xx, xy, xz}, {xy, yy, yz}, {xz, yz, zz}}; }
  HWY_INLINE Vector<R> operator*(const Vector<R>& a) const { return Full() * a; }
  HWY_INLINE Symmetric operator+(const Symmetric& b) const {
    return {xx + b.xx, yy + b.yy, zz + b.zz, xy + b.xy, xz + b.xz, yz + b.yz};
  }
  HWY_INLINE R Trace() const { return xx + yy + zz; }

  // Adds a b^T, which must be symmetric, or become so with the other terms of a sum.
  HWY_INLINE Symmetric PlusOuter(const Vector<R>& a, const Vector<R>& b) const {
    return {MulAdd(a.x, b.x, xx), MulAdd(a.y, b.y, yy), MulAdd(a.z, b.z, zz),
            MulAdd(a.x, b.y, xy), MulAdd(a.x, b.z, xz), MulAdd(a.y, b.z, yz)};
  }

  // By L D L^T, which unlike the adjugate keeps its digits when one direction is far lighter than the others.
  HWY_INLINE Symmetric Inverse() const {
    const R one = R::Of(1), d0 = one / xx, l10 = xy * d0, l20 = xz * d0;
    const R d1 = one / NegMulAdd(l10, xy, yy), across = NegMulAdd(l20, xy, yz), l21 = across * d1;
    const R d2 = one / NegMulAdd(l21, across, NegMulAdd(l20, xz, zz));
    const R m20 = MulAdd(l10, l21, -l20), out_xz = m20 * d2, out_yz = -(l21 * d2), part = l10 * d1;
    return {MulAdd(m20, out_xz, MulAdd(l10, part, d0)),
            NegMulAdd(l21, out_yz, d1),
            d2,
            MulAdd(m20, out_yz, -part),
            out_xz,
            out_yz};
  }

  R xx, yy, zz, xy, xz, yz;
};

// A unit quaternion.
template <typename R>
struct Rotation {
  // The exponential map, as a series that is exact to rounding for up to 1.5 rad.
  static HWY_INLINE Rotation Turn(const Vector<R>& turn) {
    static constexpr std::array<double, 8> kCosine = {
        1.0,         -1.0 / 2,       1.0 / 24,        -1.0 / 720,
        1.0 / 40320, -1.0 / 3628800, 1.0 / 479001600, -1.0 / 87178291200};
    const R square = R::Of(0.25) * Dot(turn, turn);
    R cosine = R::Of(kCosine[7]), sine = R::Of(kCosine[7] / 30);
#pragma GCC unroll 7
    for (int k = 6; k >= 0; --k) {
      cosine = MulAdd(cosine, square, R::Of(kCosine[k]));
      sine = MulAdd(sine, square, R::Of(kCosine[k] / (4 * k + 2)));
    }
    return {cosine, sine * turn};
  }

  HWY_INLINE Rotation operator*(const Rotation& b) const {
    return {w * b.w - Dot(v, b.v), CrossAdd(v, b.v, MulAdd(w, b.v, b.w * v))};
  }

  // One step of Newton's method, which is all that rounding calls for.
  HWY_INLINE Rotation Normalized() const {
    const R scale = NegMulAdd(R::Of(0.5), MulAdd(w, w, Dot(v, v)), R::Of(1.5));
    return {scale * w, scale * v};
  }

  HWY_INLINE Matrix<R> Axes() const {
    const Vector<R> d = v + v, e = w * d;
    const R one = R::Of(1), xx = d.x * v.x, yy = d.y * v.y, zz = d.z * v.z;
    return {{one - yy - zz, MulAdd(d.x, v.y, e.z), MulAdd(d.x, v.z, -e.y)},
            {MulAdd(d.x, v.y, -e.z), one - xx - zz, MulAdd(d.y, v.z, e.x)},
            {MulAdd(d.x, v.z, e.y), MulAdd(d.y, v.z, -e.x), one - xx - yy}};
  }

  R w;
  Vector<R> v;
};

}  // namespace orrery::articulation::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
