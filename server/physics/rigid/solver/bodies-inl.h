// The loops over a group's bodies.
#if defined(ORRERY_RIGID_BODIES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_RIGID_BODIES_INL_H
#undef ORRERY_RIGID_BODIES_INL_H
#else
#define ORRERY_RIGID_BODIES_INL_H
#endif

#include "server/physics/rigid/solver/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

constexpr size_t kSpatialFloats = sizeof(SpatialVector) / sizeof(float);

HWY_INLINE float* Flat(std::vector<SpatialVector>& vectors) { return &vectors[0].linear.x; }
HWY_INLINE V4 LoadPart(const SpatialVector* vectors, Float4 SpatialVector::*part) {
  return LoadQuads([&](size_t lane) { return &(vectors[lane].*part).x; });
}
HWY_INLINE void StorePart(const V4& value, SpatialVector* vectors, Float4 SpatialVector::*part) {
  StoreQuads(value, [&](size_t lane) { return &(vectors[lane].*part); });
}

HWY_INLINE void StoreInertia(const M3& r, const V3& moments, SpatialVector* to) {
  const V3 x{r.column[0].x, r.column[1].x, r.column[2].x}, y{r.column[0].y, r.column[1].y, r.column[2].y},
      z{r.column[0].z, r.column[1].z, r.column[2].z};
  const V3 mx = moments * x, my = moments * y, mz = moments * z;
  StorePart({{Dot(mx, x), Dot(my, y), Dot(mz, z)}, Splat(0)}, to, &SpatialVector::linear);
  StorePart({{Dot(my, z), Dot(mz, x), Dot(mx, y)}, Splat(0)}, to, &SpatialVector::angular);
}

inline void FindInertias(Workspace& work, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes)
    StoreInertia(RotationMatrix(LoadPart(&work.attitude[i], &SpatialVector::linear)),
                 LoadPart(&work.attitude[i], &SpatialVector::angular).xyz, &work.inertia[i]);
}

// The first half kick. What the constraints gave in the last substep is given again, which is their warm
// start.
inline void Kick(Workspace& work, size_t begin, size_t end) {
  float *const velocity = Flat(work.velocity), *const warm = Flat(work.warm), *const mark = Flat(work.mark),
               *const outside = Flat(work.outside);
  for (size_t i = begin * kSpatialFloats; i < end * kSpatialFloats; i += kLanes) {
    const V given = Load(warm + i) + (Load(velocity + i) - Load(mark + i));
    const V kicked = Load(velocity + i) + hn::MulAdd(Splat(0.5f), given, Load(outside + i));
    Store(given, warm + i);
    Store(kicked, velocity + i);
    Store(kicked, mark + i);
  }
}

// A quaternion with w = 1 has the tangent of half its angle in its vector. This is that over the angle, as a
// series: exact to rounding for the small turns of a substep, and still a rotation for large ones.
HWY_INLINE V HalfTangent(V angle_squared) {
  const V s = hn::Min(angle_squared, Splat(9));
  return Splat(0.5f) + s * (Splat(1.0f / 24) + s * (Splat(1.0f / 240) + s * Splat(17.0f / 40320)));
}

// Turns a body about one of its own axes, under the part of its energy that is `rate` L^2 / 2 there.
template <int kAxis>
HWY_INLINE void TurnAbout(V rate, V4& q, V3& momentum) {
  constexpr int kP = (kAxis + 1) % 3, kQ = (kAxis + 2) % 3;
  const V angle = rate * momentum[kAxis], t = angle * HalfTangent(angle * angle);
  const V scale = Splat(1) / hn::MulAdd(t, t, Splat(1)), cosine = (Splat(1) - t * t) * scale,
          sine = (t + t) * scale;
  const V3 m = momentum;
  momentum[kP] = cosine * m[kP] + sine * m[kQ];
  momentum[kQ] = cosine * m[kQ] - sine * m[kP];
  const V4 old = q;
  q.w = old.w - t * old.xyz[kAxis];
  q.xyz[kAxis] = old.xyz[kAxis] + t * old.w;
  q.xyz[kP] = old.xyz[kP] + t * old.xyz[kQ];
  q.xyz[kQ] = old.xyz[kQ] - t * old.xyz[kP];
}

// Free rotation, by splitting the energy into that of a sphere and two corrections (McLachlan 1993, Phys.
// Rev. Lett. 71:3043). It keeps the angular momentum, the energy does not drift, and a symmetric top is
// exact.
// Each stage mostly waits for its own results, so several blocks of bodies take each stage in turn.
class Spinner {
 public:
  HWY_INLINE void Start(const Workspace& work, size_t slot) {
    q_ = LoadPart(&work.attitude[slot], &SpatialVector::linear);
    inverse_ = LoadPart(&work.attitude[slot], &SpatialVector::angular).xyz;
    spin_ = LoadPart(&work.velocity[slot], &SpatialVector::angular).xyz;
    any_lopsided_ = !hn::AllFalse(kFloats, IsLopsided());
    if (!work.has_sticks) return;
    swing_ = LoadPart(&work.swing[slot], &SpatialVector::linear);
    spin_ = Rotate(Inverse(swing_), spin_);
  }

  HWY_INLINE void FindMomentum(V h) {
    turn_ = h * spin_;
    if (!any_lopsided_) return;
    const M3 r = RotationMatrix(q_);
    length_ = r.column[0];
    momentum_ = Pick({Dot(r.column[0], spin_) / inverse_.x, Dot(r.column[1], spin_) / inverse_.y,
                      Dot(r.column[2], spin_) / inverse_.z},
                     Zero3());
    turn_ = Pick(h * inverse_.y * (r * momentum_), turn_);
  }

  HWY_INLINE void Tumble(V h) {
    if (!any_lopsided_) return;
    const V half = Splat(0.5f) * h * (inverse_.z - inverse_.y);
    const bool are_rods = hn::AllTrue(kFloats, half == Splat(0));
    if (!are_rods) TurnAbout<2>(half, q_, momentum_);
    TurnAbout<0>(h * (inverse_.x - inverse_.y), q_, momentum_);
    if (!are_rods) TurnAbout<2>(half, q_, momentum_);
  }

  HWY_INLINE void Turn() { q_ = Normalized(Product({HalfTangent(Dot(turn_, turn_)) * turn_, Splat(1)}, q_)); }

  HWY_INLINE void Swing(Workspace& work, size_t slot) {
    StorePart(q_, &work.attitude[slot], &SpatialVector::linear);
    if (!any_lopsided_ || !work.has_sticks) return;
    const V3 now = RotationMatrix(q_).column[0];
    const V is_stick = LoadPart(&work.swing[slot], &SpatialVector::angular).xyz.x;
    swing_ = Normalized(Product(
        swing_, {is_stick * Cross(now, length_), hn::Max(Splat(1) + Dot(now, length_), Splat(1e-6f))}));
  }

  HWY_INLINE void Finish(Workspace& work, size_t slot, bool with_inertia) const {
    if (!any_lopsided_) return;
    if (work.has_sticks) StorePart(swing_, &work.swing[slot], &SpatialVector::linear);
    const M3 r = RotationMatrix(work.has_sticks ? Product(swing_, q_) : q_);
    StorePart({Pick(r * (inverse_ * momentum_), spin_), Splat(0)}, &work.velocity[slot],
              &SpatialVector::angular);
    if (with_inertia) StoreInertia(r, inverse_, &work.inertia[slot]);
  }

 private:
  HWY_INLINE hn::Mask<decltype(kFloats)> IsLopsided() const {
    return inverse_.x > Splat(1.00001f) * inverse_.z;
  }
  HWY_INLINE V3 Pick(const V3& if_lopsided, const V3& otherwise) const {
    const auto is = IsLopsided();
    return {hn::IfThenElse(is, if_lopsided.x, otherwise.x), hn::IfThenElse(is, if_lopsided.y, otherwise.y),
            hn::IfThenElse(is, if_lopsided.z, otherwise.z)};
  }

  V4 q_, swing_;
  V3 inverse_, spin_, length_, momentum_, turn_;
  bool any_lopsided_;
};

inline constexpr size_t kSpinners = 8;

// Of at most kSpinners blocks.
HWY_INLINE void Spin(Workspace& work, size_t begin, size_t end, V h) {
  std::array<Spinner, kSpinners> spinners;
  const size_t count = (end - begin) / kLanes;
  for (size_t i = 0; i < count; ++i) spinners[i].Start(work, begin + i * kLanes);
  for (size_t i = 0; i < count; ++i) spinners[i].FindMomentum(h);
  for (size_t i = 0; i < count; ++i) spinners[i].Tumble(h);
  for (size_t i = 0; i < count; ++i) spinners[i].Turn();
  for (size_t i = 0; i < count; ++i) spinners[i].Swing(work, begin + i * kLanes);
  for (size_t i = 0; i < count; ++i)
    spinners[i].Finish(work, begin + i * kLanes, !work.joints.batches.empty());
}

// The move, and the second half kick.
HWY_FLATTEN inline void Drift(const SubstepContext& step, size_t begin, size_t end) {
  Workspace& work = step.work;
  float *const velocity = Flat(work.velocity), *const warm = Flat(work.warm), *const mark = Flat(work.mark);
  float *const outside = Flat(work.outside), *const shift = Flat(work.shift);
  const V h = Splat(step.h);
  for (size_t first = begin; first < end; first += kSpinners * kLanes) {
    const size_t last = std::min(first + kSpinners * kLanes, end);
    for (size_t i = first * kSpatialFloats; i < last * kSpatialFloats; i += kLanes) {
      const V now = Load(velocity + i), given = Load(warm + i), marked = Load(mark + i);
      Store(given + (now - marked), warm + i);
      Store(hn::MulAdd(h, now, Load(shift + i)), shift + i);
      Store(hn::MulAdd(Splat(0.5f), given, Load(outside + i)), mark + i);
    }
    Spin(work, first, last, h);
    for (size_t i = first * kSpatialFloats; i < last * kSpatialFloats; i += kLanes) {
      const V kicked = Load(velocity + i) + Load(mark + i);
      Store(kicked, velocity + i);
      Store(kicked, mark + i);
    }
  }
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
