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

constexpr size_t kTwinFloats = sizeof(Twin) / sizeof(float);

HWY_INLINE float* Flat(std::vector<Twin>& twins) { return &twins[0].linear.x; }
HWY_INLINE V4 LoadPart(const Twin* twins, Float4 Twin::*part) {
  return LoadQuads([&](size_t lane) { return &(twins[lane].*part).x; });
}
HWY_INLINE void StorePart(const V4& value, Twin* twins, Float4 Twin::*part) {
  StoreQuads(value, [&](size_t lane) { return &(twins[lane].*part); });
}

HWY_INLINE void StoreInertia(const Axes& r, const V3& moments, Twin* to) {
  const V3 x = moments.x * r.x, y = moments.y * r.y, z = moments.z * r.z;
  const auto rolled = [](const V3& v, int by) { return V3{v[by % 3], v[(by + 1) % 3], v[(by + 2) % 3]}; };
  StorePart({x * r.x + y * r.y + z * r.z, Splat(0)}, to, &Twin::linear);
  StorePart({rolled(x, 1) * rolled(r.x, 2) + rolled(y, 1) * rolled(r.y, 2) + rolled(z, 1) * rolled(r.z, 2),
             Splat(0)},
            to, &Twin::angular);
}

inline void FindInertias(Workspace& work, size_t begin, size_t end) {
  for (size_t i = begin; i < end; i += kLanes)
    StoreInertia(AxesOf(LoadPart(&work.attitude[i], &Twin::linear)),
                 LoadPart(&work.attitude[i], &Twin::angular).xyz, &work.inertia[i]);
}

// The first half kick. What the constraints gave in the last substep is given again, which is their warm
// start.
inline void Kick(Workspace& work, size_t begin, size_t end) {
  float *const velocity = Flat(work.velocity), *const warm = Flat(work.warm), *const mark = Flat(work.mark),
               *const outside = Flat(work.outside);
  for (size_t i = begin * kTwinFloats; i < end * kTwinFloats; i += kLanes) {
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
HWY_INLINE void Spin(Workspace& work, size_t slot, V h, bool with_inertia) {
  V4 q = LoadPart(&work.attitude[slot], &Twin::linear);
  const V3 inverse = LoadPart(&work.attitude[slot], &Twin::angular).xyz;
  V3 spin = LoadPart(&work.velocity[slot], &Twin::angular).xyz, length = Zero3();
  V4 swing = q;
  if (work.has_sticks) {
    swing = LoadPart(&work.swing[slot], &Twin::linear);
    spin = Rotate(Inverse(swing), spin);
    length = AxesOf(q).x;
  }
  const auto is_lopsided = inverse.x > Splat(1.00001f) * inverse.z;
  const bool any_lopsided = !hn::AllFalse(kFloats, is_lopsided);
  V3 turn = h * spin, momentum = Zero3(), own = Zero3();
  const auto pick = [&](const V3& yes, const V3& no) {
    return V3{hn::IfThenElse(is_lopsided, yes.x, no.x), hn::IfThenElse(is_lopsided, yes.y, no.y),
              hn::IfThenElse(is_lopsided, yes.z, no.z)};
  };
  if (any_lopsided) {
    own = Rotate(Inverse(q), spin);
    momentum = pick({own.x / inverse.x, own.y / inverse.y, own.z / inverse.z}, Zero3());
    turn = pick(h * inverse.y * Rotate(q, momentum), turn);
    const V half = Splat(0.5f) * h * (inverse.z - inverse.y);
    const bool are_rods = hn::AllTrue(kFloats, half == Splat(0));
    if (!are_rods) TurnAbout<2>(half, q, momentum);
    TurnAbout<0>(h * (inverse.x - inverse.y), q, momentum);
    if (!are_rods) TurnAbout<2>(half, q, momentum);
  }
  q = Product({HalfTangent(Dot(turn, turn)) * turn, Splat(1)}, q);
  q = Normalized(q);
  StorePart(q, &work.attitude[slot], &Twin::linear);
  if (!any_lopsided) return;
  if (work.has_sticks) {
    const V3 now = AxesOf(q).x;
    const V is_stick = LoadPart(&work.swing[slot], &Twin::angular).xyz.x;
    swing = Normalized(
        Product(swing, {is_stick * Cross(now, length), hn::Max(Splat(1) + Dot(now, length), Splat(1e-6f))}));
    StorePart(swing, &work.swing[slot], &Twin::linear);
    q = Product(swing, q);
  }
  const Axes r = AxesOf(q);
  own = inverse * momentum;
  StorePart({pick(MulAdd(own.x, r.x, MulAdd(own.y, r.y, own.z * r.z)), spin), Splat(0)}, &work.velocity[slot],
            &Twin::angular);
  if (with_inertia) StoreInertia(r, inverse, &work.inertia[slot]);
}

// The move, and the second half kick.
inline void Drift(const Substep& step, size_t begin, size_t end) {
  Workspace& work = step.work;
  float *const velocity = Flat(work.velocity), *const warm = Flat(work.warm), *const mark = Flat(work.mark);
  float *const outside = Flat(work.outside), *const shift = Flat(work.shift);
  const V h = Splat(step.h);
  for (size_t i = begin * kTwinFloats; i < end * kTwinFloats; i += kLanes) {
    const V kick = hn::MulAdd(Splat(0.5f), Load(warm + i), Load(outside + i));
    Store(Load(warm + i) + (Load(velocity + i) - Load(mark + i)), warm + i);
    Store(hn::MulAdd(h, Load(velocity + i), Load(shift + i)), shift + i);
    Store(kick, mark + i);
  }
  for (size_t slot = begin; slot < end; slot += kLanes) Spin(work, slot, h, !work.joints.batches.empty());
  for (size_t i = begin * kTwinFloats; i < end * kTwinFloats; i += kLanes) {
    const V kicked = Load(velocity + i) + Load(mark + i);
    Store(kicked, velocity + i);
    Store(kicked, mark + i);
  }
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
