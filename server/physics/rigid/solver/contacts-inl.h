// The iterative solver's contacts: a push at each point, and one disc of friction for the manifold.
//
// Their Jacobians stay as they were made throughout a step. But a body that moves over a carrier which spins
// at w meets points of it whose velocity differs by w x d, after a move d. So at time t the velocity of b
// from a gains -t w x (v_b - v_a), and the gap the integral of that. Without it a rider would go straight on.
#if defined(ORRERY_RIGID_CONTACTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ORRERY_RIGID_CONTACTS_INL_H
#undef ORRERY_RIGID_CONTACTS_INL_H
#else
#define ORRERY_RIGID_CONTACTS_INL_H
#endif

#include "server/physics/base/prefetch.h"
#include "server/physics/rigid/solver/lanes-inl.h"
#include "server/physics/rigid/tuning.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::HWY_NAMESPACE {

struct PointRows {
  AngularJacobian jacobian;
  V give, mass, start, separation, impulse, total;
  V radius;  // from the centre of friction
};

// How several points act on each other. Solving them one by one would tilt a stack towards the last.
struct BlockRows {
  std::array<V, 6> give;     // of each point on those before it
  std::array<V, 6> lower;    // L of L D L^T, for the soft contact, among the points that touch
  std::array<V, 4> inverse;  // of D, and 0 for a point that is left out
};

constexpr size_t Below(size_t i, size_t j) { return i * (i - 1) / 2 + j; }

// Is followed by its points, and if there are several, their block.
struct ContactRows {
  V3 normal, u, v;
  V3 turning;          // that acceleration, along the normal, u and v
  V friction, escape;  // the fastest that an overlap is undone
  AngularJacobian along_u, along_v;
  V mass_uu, mass_uv, mass_vv, safe_mass;
  V grip_u, grip_v, total_u, total_v;
  V3 twist_a, twist_b;  // spins
  V twist_mass, twist, rolling;
  V roll_mass, roll_u, roll_v;
  bool resists_rolling;

  HWY_INLINE PointRows* points() { return reinterpret_cast<PointRows*>(this + 1); }
  HWY_INLINE BlockRows& block(size_t count) { return *reinterpret_cast<BlockRows*>(points() + count); }
};

constexpr size_t ContactBytes(size_t points) {
  return sizeof(ContactRows) + points * sizeof(PointRows) + (points > 1 ? sizeof(BlockRows) : 0);
}

HWY_INLINE ContactRows& RowsOfContacts(const SubstepContext& step, const rigid::Batch& batch) {
  return *reinterpret_cast<ContactRows*>(&step.work.rows[batch.rows]);
}

HWY_INLINE void PushTorque(const SubstepContext& step, const rigid::Batch& batch, const V3& torque,
                           SpatialLanes& a, SpatialLanes& b) {
  a.angular = a.angular - Times(Gather(step.work.inertia, batch.a), torque);
  b.angular = b.angular + Times(Gather(step.work.inertia, batch.b), torque);
}

HWY_INLINE void PrepareBlock(ContactRows& c, size_t count, V linear_give) {
  BlockRows& block = c.block(count);
  for (size_t i = 0; i < count; ++i) {
    const PointRows& p = c.points()[i];
    std::array<V, 3> scaled;
    V pivot = p.give * Splat(1 / (1 - rigid::kTuning.contact_softness));
    for (size_t j = 0; j < i; ++j) {
      scaled[j] = block.give[Below(i, j)] =
          linear_give + p.jacobian.InverseEffectiveMass(c.points()[j].jacobian);
      for (size_t k = 0; k < j; ++k)
        scaled[j] = hn::NegMulAdd(scaled[k], block.lower[Below(j, k)], scaled[j]);
      block.lower[Below(i, j)] = scaled[j] * block.inverse[j];
      pivot = hn::NegMulAdd(block.lower[Below(i, j)], scaled[j], pivot);
    }
    block.inverse[i] = hn::IfThenElseZero(hn::Or(p.impulse > Splat(0), p.start < Splat(2e-4f) * c.escape),
                                          InverseOrZero(pivot));
  }
}

// Contacts lie all over memory, so each batch asks for the next one's.
HWY_INLINE void FetchNext(const SubstepContext& step, const rigid::Batch& batch, size_t from, size_t to) {
  if (&batch == &step.work.contacts.batches.back()) return;
  for (size_t lane = 0; lane < kLanes && (&batch)[1].items[lane] != rigid::kNone; ++lane)
    Prefetch(reinterpret_cast<const char*>(&step.model.contacts[(&batch)[1].items[lane]]) + from, to - from);
}

inline void PrepareContacts(const SubstepContext& step, const rigid::Batch& batch, float dt) {
  using rigid::Contact;
  static constexpr Float4 kNoPoint{0, 0, 0, Contact::kFar};
  static constexpr Contact kNoContact{.normal = {0, 0, 1, 0},
                                      .arm_a = {kNoPoint, kNoPoint, kNoPoint, kNoPoint}};
  FetchNext(step, batch, 0, offsetof(Contact, impulses));
  Workspace& work = step.work;
  std::array<const Contact*, kLanes> contacts;
  Column size, carrier;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    contacts[lane] =
        batch.items[lane] == rigid::kNone ? &kNoContact : &step.model.contacts[batch.items[lane]];
    size.lanes[lane] = contacts[lane]->arm_b[0].w;
    carrier.lanes[lane] = contacts[lane]->arm_b[1].w;
  }
  const auto load = [&](Float4 Contact::*field) {
    return LoadQuads([&](size_t lane) { return &(contacts[lane]->*field).x; });
  };
  ContactRows& c = RowsOfContacts(step, batch);
  const V h = Splat(step.h);
  const V4 normal = load(&Contact::normal), forces = load(&Contact::forces), grip = load(&Contact::grip),
           roll = load(&Contact::roll);
  const V3& n = c.normal = normal.xyz;
  c.friction = normal.w;
  c.escape = Splat(2) * size.Get();
  // Duff and others 2017, "Building an orthonormal basis, revisited".
  const V sign = hn::CopySign(Splat(1), n.z), k = Splat(-1) / (sign + n.z), xy = n.x * n.y * k;
  c.u = {Splat(1) + sign * n.x * n.x * k, sign * xy, hn::Neg(sign * n.x)};
  c.v = {xy, sign + n.y * n.y * k, hn::Neg(n.y)};

  const SpatialLanes a = Gather(work.velocity, batch.a), b = Gather(work.velocity, batch.b);
  const SpatialLanes inertia_a = Gather(work.inertia, batch.a), inertia_b = Gather(work.inertia, batch.b);
  SpatialLanes warm_a = Gather(work.warm, batch.a), warm_b = Gather(work.warm, batch.b);
  const V give = a.extra + b.extra, closing = Dot(b.linear - a.linear, n);

  // Bodies of like size carry each other only if they spin alike.
  const V3 mean = Splat(0.5f) * (a.angular + b.angular), apart = b.angular - a.angular;
  const V is_carried = hn::IfThenElseZero(
      hn::Or(carrier.Get() != Splat(0), Dot(apart, apart) < Splat(0.04f) * Dot(mean, mean)), Splat(1));
  const V3 turning = is_carried * Cross(b.linear - a.linear, MulAdd(carrier.Get(), apart, mean));
  c.turning = {Dot(turning, n), Dot(turning, c.u), Dot(turning, c.v)};

  // Friction acts at the middle of the load that the points have, or are about to get.
  V3 center_a = Zero3(), center_b = Zero3();
  V weights = Splat(0), pushed = Splat(0);
  std::array<V3, 4> arms;
  for (size_t i = 0; i < batch.kind; ++i) {
    PointRows& p = c.points()[i];
    const V4 arm_a = LoadQuads([&](size_t lane) { return &contacts[lane]->arm_a[i].x; });
    arms[i] = LoadQuads([&](size_t lane) { return &contacts[lane]->arm_b[i].x; }).xyz;
    p.jacobian.Set(Cross(arm_a.xyz, n), Cross(arms[i], n), inertia_a, inertia_b);
    p.give = give + p.jacobian.InverseEffectiveMass(p.jacobian);
    p.mass = InverseOrZero(p.give);
    p.start = p.separation = arm_a.w;
    p.impulse = h * (i < 3 ? forces.xyz[static_cast<int>(i)] : forces.w);
    p.total = Splat(0);
    p.jacobian.Push(p.impulse, warm_a, warm_b);
    pushed = pushed + p.impulse;
    const V coming = Positive(hn::Neg(closing + p.jacobian.Rate(a, b) + Positive(p.start) * Splat(1 / dt)));
    const V weight = hn::IfThenElseZero(p.start < Splat(Contact::kFar),
                                        hn::MulAdd(p.impulse, give, coming + Splat(1e-9f)));
    center_a = MulAdd(weight, arm_a.xyz, center_a);
    center_b = MulAdd(weight, arms[i], center_b);
    weights = weights + weight;
  }
  if (batch.kind > 1) PrepareBlock(c, batch.kind, give);
  center_a = InverseOrZero(weights) * center_a;
  center_b = InverseOrZero(weights) * center_b;
  for (size_t i = 0; i < batch.kind; ++i) c.points()[i].radius = Length(Cross(arms[i] - center_b, n));

  c.along_u.Set(Cross(center_a, c.u), Cross(center_b, c.u), inertia_a, inertia_b);
  c.along_v.Set(Cross(center_a, c.v), Cross(center_b, c.v), inertia_a, inertia_b);
  const V uu = give + c.along_u.InverseEffectiveMass(c.along_u),
          uv = c.along_u.InverseEffectiveMass(c.along_v),
          vv = give + c.along_v.InverseEffectiveMass(c.along_v);
  c.safe_mass = InverseOrZero(hn::Max(uu, vv) + hn::Abs(uv));
  const V scale = c.safe_mass * InverseOrZero(c.safe_mass * uu * vv - c.safe_mass * uv * uv);
  c.mass_uu = scale * vv;
  c.mass_uv = hn::Neg(scale * uv);
  c.mass_vv = scale * uu;
  c.grip_u = h * Dot(grip.xyz, c.u);
  c.grip_v = h * Dot(grip.xyz, c.v);
  c.total_u = c.total_v = Splat(0);
  c.along_u.Push(c.grip_u, warm_a, warm_b);
  c.along_v.Push(c.grip_v, warm_a, warm_b);
  PushLinear(MulAdd(pushed, n, MulAdd(c.grip_u, c.u, c.grip_v * c.v)), a.extra, b.extra, warm_a, warm_b);

  c.rolling = roll.w;
  c.resists_rolling = !hn::AllTrue(kFloats, roll.w == Splat(0));
  c.twist_a = Times(inertia_a, n);
  c.twist_b = Times(inertia_b, n);
  c.twist_mass = InverseOrZero(Dot(n, c.twist_a + c.twist_b));
  c.twist = batch.kind > 1 || c.resists_rolling ? h * grip.w : Splat(0);
  warm_a.angular = MulAdd(hn::Neg(c.twist), c.twist_a, warm_a.angular);
  warm_b.angular = MulAdd(c.twist, c.twist_b, warm_b.angular);
  c.roll_u = h * Dot(roll.xyz, c.u);
  c.roll_v = h * Dot(roll.xyz, c.v);
  if (c.resists_rolling) {
    const V3 from_u = Times(inertia_a, c.u) + Times(inertia_b, c.u),
             from_v = Times(inertia_a, c.v) + Times(inertia_b, c.v);
    c.roll_mass = InverseOrZero(hn::Max(Dot(c.u, from_u), Dot(c.v, from_v)) + hn::Abs(Dot(c.u, from_v)));
    PushTorque(step, batch, MulAdd(c.roll_u, c.u, c.roll_v * c.v), warm_a, warm_b);
  }
  Scatter(warm_a, batch.a, work.dynamic, work.warm);
  Scatter(warm_b, batch.b, work.dynamic, work.warm);
}

inline void MeasureContacts(const SubstepContext& step, const rigid::Batch& batch) {
  ContactRows& c = RowsOfContacts(step, batch);
  const SpatialLanes a = Gather(step.work.shift, batch.a), b = Gather(step.work.shift, batch.b);
  const V moved =
      hn::MulAdd(Splat(step.time * step.time / 2), c.turning.x, Dot(b.linear - a.linear, c.normal));
  for (size_t i = 0; i < batch.kind; ++i)
    c.points()[i].separation = c.points()[i].start + moved + c.points()[i].jacobian.Rate(a, b);
}

HWY_INLINE void SolveTorques(const SubstepContext& step, const rigid::Batch& batch, V load, V twist_limit,
                             SpatialLanes& a, SpatialLanes& b) {
  ContactRows& c = RowsOfContacts(step, batch);
  const V twist = Clamp(c.twist - c.twist_mass * Dot(b.angular - a.angular, c.normal),
                        hn::MulAdd(c.rolling, load, c.friction * twist_limit));
  a.angular = MulAdd(c.twist - twist, c.twist_a, a.angular);
  b.angular = MulAdd(twist - c.twist, c.twist_b, b.angular);
  c.twist = twist;
  if (!c.resists_rolling) return;
  const V3 spin = b.angular - a.angular;
  const V u = c.roll_u - c.roll_mass * Dot(spin, c.u), v = c.roll_v - c.roll_mass * Dot(spin, c.v);
  const V scale = Shrink(u * u + v * v, c.rolling * load);
  PushTorque(step, batch, MulAdd(scale * u - c.roll_u, c.u, (scale * v - c.roll_v) * c.v), a, b);
  c.roll_u = scale * u;
  c.roll_v = scale * v;
}

// Before the move, gaps may just close and overlaps shrink. After it, `kRelaxes`, no velocity is left of
// that. Gives each point's change of impulse.
template <bool kRelaxes, size_t kCount>
HWY_INLINE std::array<V, kCount> SolvePoints(ContactRows& c, float h, V closing, const SpatialLanes& a,
                                             const SpatialLanes& b) {
  const V zero = Splat(0), inverse_h = Splat(1 / h);
  std::array<V, kCount> excess, change,
      keep;  // of speed over what is wanted; and the share of a step that is taken
#pragma GCC unroll 4
  for (size_t i = 0; i < kCount; ++i) {
    const PointRows& p = c.points()[i];
    const V allowed = p.separation * inverse_h;
    const auto is_apart = p.separation > zero;
    // When it relaxes, one that is yet to arrive keeps its speed for its impact.
    const V bias =
        kRelaxes
            ? hn::IfThenElseZero(is_apart, hn::IfThenElse(p.impulse == zero, Splat(1e9f), allowed))
            : hn::IfThenElse(
                  is_apart, allowed,
                  hn::MulAdd(
                      Splat(rigid::kTuning.contact_softness / (1 - rigid::kTuning.contact_softness)) * p.give,
                      p.impulse, hn::Max(Splat(rigid::kTuning.contact_bias) * allowed, hn::Neg(c.escape))));
    excess[i] = closing + p.jacobian.Rate(a, b) + bias;
    keep[i] =
        kRelaxes ? Splat(1) : hn::IfThenElse(is_apart, Splat(1), Splat(1 - rigid::kTuning.contact_softness));
    change[i] = zero;
  }
  if constexpr (kCount > 1) {
    const BlockRows& block = c.block(kCount);
#pragma GCC unroll 4
    for (size_t i = 0; i < kCount; ++i) {
      change[i] = hn::Neg(excess[i]);
      for (size_t j = 0; j < i; ++j)
        change[i] = hn::NegMulAdd(block.lower[Below(i, j)], change[j], change[i]);
    }
    V least = zero;
#pragma GCC unroll 4
    for (size_t back = 0; back < kCount; ++back) {
      const size_t i = kCount - 1 - back;
      change[i] = change[i] * block.inverse[i];
      for (size_t j = i + 1; j < kCount; ++j)
        change[i] = hn::NegMulAdd(block.lower[Below(j, i)], change[j], change[i]);
      least = hn::Min(least, c.points()[i].impulse + change[i]);
    }
    for (V& part : change) part = hn::IfThenZeroElse(least < zero, part);
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < kCount; ++i) {
    const PointRows& p = c.points()[i];
#pragma GCC unroll 4
    for (size_t j = 0; j < kCount; ++j) {
      if (j != i)
        excess[i] =
            hn::MulAdd(c.block(kCount).give[Below(std::max(i, j), std::min(i, j))], change[j], excess[i]);
    }
    change[i] = hn::Max(hn::Neg(keep[i] * p.mass * excess[i]), hn::Neg(p.impulse));
  }
  return change;
}

template <bool kRelaxes, size_t kCount>
void SolveContactsOf(const SubstepContext& step, const rigid::Batch& batch) {
  if (kRelaxes) MeasureContacts(step, batch);
  Workspace& work = step.work;
  ContactRows& c = RowsOfContacts(step, batch);
  SpatialLanes a = Gather(work.velocity, batch.a), b = Gather(work.velocity, batch.b);
  const V3 slip = b.linear - a.linear;
  const V time = Splat(kRelaxes ? step.time : step.time + step.h / 2);
  const std::array<V, kCount> changes =
      SolvePoints<kRelaxes, kCount>(c, step.h, hn::MulAdd(time, c.turning.x, Dot(slip, c.normal)), a, b);
  V pushed = Splat(0), load = pushed, twist_limit = pushed;
#pragma GCC unroll 4
  for (size_t i = 0; i < kCount; ++i) {
    PointRows& p = c.points()[i];
    p.impulse = p.impulse + changes[i];
    if (kRelaxes) p.total = p.total + p.impulse;
    p.jacobian.Push(changes[i], a, b);
    pushed = pushed + changes[i];
    load = load + p.impulse;
    twist_limit = hn::MulAdd(p.impulse, p.radius, twist_limit);
  }
  if (kCount > 1 || c.resists_rolling) SolveTorques(step, batch, load, twist_limit, a, b);

  // What would stop the slip, if friction can give that. Otherwise a step straight against the slip, so that
  // a sliding body does not veer.
  const V slip_u = hn::MulAdd(time, c.turning.y, Dot(slip, c.u)) + c.along_u.Rate(a, b),
          slip_v = hn::MulAdd(time, c.turning.z, Dot(slip, c.v)) + c.along_v.Rate(a, b),
          limit = c.friction * load;
  const V stop_u = c.grip_u - hn::MulAdd(c.mass_uu, slip_u, c.mass_uv * slip_v),
          stop_v = c.grip_v - hn::MulAdd(c.mass_uv, slip_u, c.mass_vv * slip_v);
  const auto sticks = hn::MulAdd(stop_u, stop_u, stop_v * stop_v) <= limit * limit;
  const V slide_u = c.grip_u - c.safe_mass * slip_u, slide_v = c.grip_v - c.safe_mass * slip_v;
  const V scale = Shrink(hn::MulAdd(slide_u, slide_u, slide_v * slide_v), limit);
  const V grip_u = hn::IfThenElse(sticks, stop_u, scale * slide_u),
          grip_v = hn::IfThenElse(sticks, stop_v, scale * slide_v);
  const V change_u = grip_u - c.grip_u, change_v = grip_v - c.grip_v;
  c.grip_u = grip_u;
  c.grip_v = grip_v;
  if (kRelaxes) {
    c.total_u = c.total_u + grip_u;
    c.total_v = c.total_v + grip_v;
  }
  c.along_u.Push(change_u, a, b);
  c.along_v.Push(change_v, a, b);
  PushLinear(MulAdd(pushed, c.normal, MulAdd(change_u, c.u, change_v * c.v)), a.extra, b.extra, a, b);
  Scatter(a, batch.a, work.dynamic, work.velocity);
  Scatter(b, batch.b, work.dynamic, work.velocity);
}

template <bool kRelaxes>
HWY_INLINE void SolveContacts(const SubstepContext& step, const rigid::Batch& batch) {
  static constexpr std::array kByCount = {SolveContactsOf<kRelaxes, 1>, SolveContactsOf<kRelaxes, 2>,
                                          SolveContactsOf<kRelaxes, 3>, SolveContactsOf<kRelaxes, 4>};
  kByCount[batch.kind - 1](step, batch);
}

inline void StoreContacts(const SubstepContext& step, const rigid::Batch& batch) {
  using rigid::Contact;
  ContactRows& c = RowsOfContacts(step, batch);
  FetchNext(step, batch, offsetof(Contact, forces), offsetof(Contact, place));
  Contact unused;
  std::array<Contact*, kLanes> contacts;
  for (size_t lane = 0; lane < kLanes; ++lane)
    contacts[lane] = batch.items[lane] == rigid::kNone ? &unused : &step.model.contacts[batch.items[lane]];
  const auto load = [&](Float4 Contact::*field) {
    return LoadQuads([&](size_t lane) { return &(contacts[lane]->*field).x; });
  };
  const auto store = [&](const V4& value, Float4 Contact::*field) {
    StoreQuads(value, [&](size_t lane) { return &(contacts[lane]->*field); });
  };
  const V inverse_h = Splat(1 / step.h);
  V4 forces{Zero3(), Splat(0)}, impulses = load(&Contact::impulses);
  for (int i = 0; i < static_cast<int>(batch.kind); ++i) {
    (i < 3 ? forces.xyz[i] : forces.w) = inverse_h * c.points()[i].impulse;
    V& total = i < 3 ? impulses.xyz[i] : impulses.w;
    total = total + c.points()[i].total;
  }
  const V4 grip_impulse = load(&Contact::grip_impulse);
  store(forces, &Contact::forces);
  store(impulses, &Contact::impulses);
  store({inverse_h * MulAdd(c.grip_u, c.u, c.grip_v * c.v), inverse_h * c.twist}, &Contact::grip);
  store({MulAdd(c.total_u, c.u, MulAdd(c.total_v, c.v, grip_impulse.xyz)), grip_impulse.w},
        &Contact::grip_impulse);
  if (c.resists_rolling)
    store({inverse_h * MulAdd(c.roll_u, c.u, c.roll_v * c.v), c.rolling}, &Contact::roll);

  const V give = Gather(&step.work.velocity[0].linear, batch.a.data()).w +
                 Gather(&step.work.velocity[0].linear, batch.b.data()).w;
  const Column strain((forces.xyz.x + forces.xyz.y + forces.xyz.z + forces.w) * give * Splat(2) / c.escape);
  for (size_t lane = 0; lane < kLanes; ++lane) {
    if (batch.items[lane] != rigid::kNone) step.model.pairs[batch.items[lane]].strain = strain.lanes[lane];
  }
}

}  // namespace orrery::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
