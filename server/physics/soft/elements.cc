#include "server/physics/soft/elements.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/soft/elements.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::soft::HWY_NAMESPACE {

using namespace orrery::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

namespace {

HWY_INLINE void Scatter(const V3& value, Float4* records, const uint32_t* offsets) {
  char* const bytes = reinterpret_cast<char*>(records);
  StoreQuads({value, Splat(0)},
             [&](size_t lane) { return reinterpret_cast<Float4*>(bytes + offsets[lane]); });
}

HWY_INLINE V3 Normalized(const V3& a) { return (Splat(1) / hn::Sqrt(Dot(a, a) + Splat(1e-36f))) * a; }

// The points of some elements. `values` are their shifts or their velocities.
template <size_t kPoints, size_t kNumbers>
struct Points {
  HWY_INLINE Points(const Batch<kPoints, kNumbers>& batch, size_t lane, const Float4* places,
                    const Float4* from)
      : batch(batch), lane(lane) {
    for (size_t i = 0; i < kPoints; ++i) {
      const V4 point = Gather(places, batch.offsets[i] + lane);
      place[i] = point.xyz;
      weight[i] = point.w;
      values[i] = Gather(from, batch.offsets[i] + lane).xyz;
    }
  }

  HWY_INLINE V Number(size_t index) const { return Load(batch.numbers[index] + lane); }
  HWY_INLINE V3 Vector(size_t first) const { return {Number(first), Number(first + 1), Number(first + 2)}; }

  // From the first point to another.
  template <bool kWithShift>
  HWY_INLINE V3 Arm(size_t i) const {
    return kWithShift ? (place[i] - place[0]) + Rate(i) : place[i] - place[0];
  }
  HWY_INLINE V3 Rate(size_t i) const { return values[i] - values[0]; }

  HWY_INLINE void Push(size_t i, V factor, const V3& direction, Float4* to) const {
    Scatter(MulAdd(factor * weight[i], direction, values[i]), to, batch.offsets[i] + lane);
  }

  const Batch<kPoints, kNumbers>& batch;
  size_t lane;
  V3 place[kPoints], values[kPoints];
  V weight[kPoints];
};

enum class Job { kSolve, kDamp, kMeasure };

template <Job kJob>
class Kernels {
 public:
  // `span` is h^2 for solving and measuring, and h times the damping for damping.
  HWY_INLINE Kernels(const Float4* places, const Float4* from, Float4* to, double span, double least_span = 0,
                     double firmness = 1)
      : places_(places),
        from_(from),
        to_(to),
        span_(Splat(static_cast<float>(span))),
        limit_span_(Splat(static_cast<float>(std::max(span, least_span)))),
        firmness_(Splat(static_cast<float>(firmness))) {}

  HWY_INLINE double Run(const Task& task) {
    for (const TetrahedronBatch& batch : task.tetrahedra) {
      for (size_t lane = 0; lane < kMaxLanes; lane += kLanes) Tetrahedra({batch, lane, places_, from_});
    }
    for (const HexahedronBatch& batch : task.hexahedra) {
      for (size_t lane = 0; lane < kMaxLanes; lane += kLanes) Hexahedra({batch, lane, places_, from_});
    }
    for (const HingeBatch& batch : task.hinges) {
      for (size_t lane = 0; lane < kMaxLanes; lane += kLanes)
        Hinges({batch, lane, places_, from_}, task.is_curved);
    }
    for (const KinkBatch& batch : task.kinks) {
      for (size_t lane = 0; lane < kMaxLanes; lane += kLanes) Kinks({batch, lane, places_, from_});
    }
    for (const SpringBatch& batch : task.springs) {
      for (size_t lane = 0; lane < kMaxLanes; lane += kLanes) Springs({batch, lane, places_, from_});
    }
    return energy_;
  }

 private:
  static constexpr bool kAtShift = kJob != Job::kDamp;

  // The multiplier for each unit of a constraint's error. XPBD has 1 + s below the line. But in one pass,
  // each constraint finds half of the others' corrections made, and that makes all of them softer by s / 2.
  HWY_INLINE V Gain(V stiffness, V weight) const {
    const V k = stiffness * span_, s = stiffness * limit_span_ * weight;
    return k / (kJob == Job::kDamp ? Splat(1) + s : hn::Max(hn::MulAdd(Splat(0.5f), s, Splat(1)), s));
  }

  HWY_INLINE void Springs(const Points<2, 2>& p) {
    const V3 arm = p.template Arm<kAtShift>(1);
    const V length = hn::Sqrt(Dot(arm, arm) + Splat(1e-36f)), inverse = Splat(1) / length;
    const V error = kAtShift ? length - p.Number(0) : inverse * Dot(arm, p.Rate(1));
    if constexpr (kJob == Job::kMeasure) {
      const V most = Splat(2) / hn::MulAdd(span_, p.weight[0] + p.weight[1], Splat(1e-30f));
      energy_ += Sum(hn::Min(p.Number(1), most) * error * error) / 2;
    } else {
      const V pull = firmness_ * error * inverse * Gain(p.Number(1), p.weight[0] + p.weight[1]);
      p.Push(0, pull, arm, to_);
      p.Push(1, hn::Neg(pull), arm, to_);
    }
  }

  HWY_INLINE void Kinks(const Points<3, 1>& p) {
    const V3 error = kAtShift ? p.template Arm<true>(1) + p.template Arm<true>(2) : p.Rate(1) + p.Rate(2);
    if constexpr (kJob == Job::kMeasure) {
      energy_ += Sum(p.Number(0) * Dot(error, error)) / 2;
    } else {
      const V gain = Gain(p.Number(0), hn::MulAdd(Splat(4), p.weight[0], p.weight[1] + p.weight[2]));
      p.Push(0, gain + gain, error, to_);
      p.Push(1, hn::Neg(gain), error, to_);
      p.Push(2, hn::Neg(gain), error, to_);
    }
  }

  HWY_INLINE void Hinges(const Points<4, 6>& p, bool is_curved) {
    V3 error = Zero3();
    V weight = p.Number(0) * p.Number(0) * p.weight[0];
    for (size_t i = 1; i < 4; ++i) {
      error = MulAdd(p.Number(i), kAtShift ? p.template Arm<true>(i) : p.Rate(i), error);
      weight = hn::MulAdd(p.Number(i) * p.Number(i), p.weight[i], weight);
    }
    if (is_curved && kAtShift) {
      const V3 edge = p.template Arm<true>(1);
      const V3 normal = Normalized(
          Cross(edge, p.Number(2) * p.template Arm<true>(2) - p.Number(3) * p.template Arm<true>(3)));
      error = MulAdd(hn::Neg(p.Number(5)), normal, error);
    }
    if constexpr (kJob == Job::kMeasure) {
      energy_ += Sum(p.Number(4) * Dot(error, error)) / 2;
    } else {
      const V gain = hn::Neg(Gain(p.Number(4), weight));
      for (size_t i = 0; i < 4; ++i) p.Push(i, gain * p.Number(i), error, to_);
    }
  }

  struct M3 {
    HWY_INLINE V3 operator*(const V3& a) const {
      return MulAdd(a.x, column[0], MulAdd(a.y, column[1], a.z * column[2]));
    }
    HWY_INLINE V Inner(const M3& b) const {
      return Dot(column[0], b.column[0]) + Dot(column[1], b.column[1]) + Dot(column[2], b.column[2]);
    }

    V3 column[3];
  };

  // Of the field that has these differences from the first corner.
  template <typename Element>
  HWY_INLINE static M3 Gradient(const Element& p, const V3& a, const V3& b, const V3& c) {
    M3 gradient;
    for (size_t axis = 0; axis < 3; ++axis)
      gradient.column[axis] =
          MulAdd(p.Number(axis), a, MulAdd(p.Number(3 + axis), b, p.Number(6 + axis) * c));
    return gradient;
  }

  // A stress's forces on the corners, and the weight that they meet.
  HWY_INLINE static V Forces(const Points<4, 11>& p, const M3& stress, V3* forces) {
    for (size_t i = 1; i < 4; ++i) forces[i] = stress * p.Vector(3 * i - 3);
    forces[0] = Zero3() - (forces[1] + forces[2] + forces[3]);
    V weight = Splat(0);
    for (size_t i = 0; i < 4; ++i) weight = hn::MulAdd(p.weight[i], Dot(forces[i], forces[i]), weight);
    return weight;
  }

  // Neo-Hookean, with the energy shear (|F|^2 - 3 J^(2/3)) / 2 + bulk (J - 1)^2 / 2. Below a J of 0.1 the
  // root goes on as a line, so a flat or inverted element is pushed back.
  struct Deformation {
    HWY_INLINE explicit Deformation(const M3& f)
        : f(f),
          cofactors({{Cross(f.column[1], f.column[2]), Cross(f.column[2], f.column[0]),
                      Cross(f.column[0], f.column[1])}}),
          volume(Dot(f.column[0], cofactors.column[0])),
          bounded(hn::Max(volume, Splat(0.1f))),
          root(Splat(3) / (Splat(2) + bounded)) {
      for (int i = 0; i < 3; ++i)
        root = root * hn::NegMulAdd(Splat(1.0f / 3) * bounded * root, root * root, Splat(4.0f / 3));
    }

    HWY_INLINE V Distortion() const { return Positive(f.Inner(f) - root * (bounded + volume + volume)); }

    HWY_INLINE M3 ShearStress() const {
      M3 stress;
      for (size_t axis = 0; axis < 3; ++axis)
        stress.column[axis] = MulAdd(hn::Neg(root), cofactors.column[axis], f.column[axis]);
      return stress;
    }

    // F times the rate of F^T F, without its trace, is blind to turning.
    HWY_INLINE M3 ViscousStress(const M3& rate) const {
      const V mean = Splat(2.0f / 3) * f.Inner(rate), scale = Splat(3) / hn::Max(f.Inner(f), Splat(3));
      M3 stress;
      for (int i = 0; i < 3; ++i) {
        V3 strain;
        for (int j = 0; j < 3; ++j)
          strain[j] = Dot(f.column[i], rate.column[j]) + Dot(rate.column[i], f.column[j]);
        strain[i] = strain[i] - mean;
        stress.column[i] = scale * (f * strain);
      }
      return stress;
    }

    M3 f, cofactors;
    V volume, bounded;
    V root;  // The cube root of 1 / J, by Newton's method.
  };

  HWY_INLINE V ShearGain(V modulus, V weight, const M3& stress) const {
    return Splat(-0.5f) * Gain(modulus + modulus, weight / (stress.Inner(stress) + Splat(1e-30f)));
  }

  HWY_INLINE void Tetrahedra(const Points<4, 11>& p) {
    const Deformation own(
        Gradient(p, p.template Arm<kAtShift>(1), p.template Arm<kAtShift>(2), p.template Arm<kAtShift>(3)));
    const V growth = kAtShift ? own.volume - Splat(1) : Splat(0);
    if constexpr (kJob == Job::kMeasure) {
      energy_ += Sum(p.Number(9) * own.Distortion() + p.Number(10) * growth * growth) / 2;
      return;
    }
    const M3 stress =
        kAtShift ? own.ShearStress() : own.ViscousStress(Gradient(p, p.Rate(1), p.Rate(2), p.Rate(3)));
    V3 of_shear[4], of_bulk[4];
    const V shear = ShearGain(p.Number(9), Forces(p, stress, of_shear), stress);
    const V bulk = hn::Neg(growth) * Gain(p.Number(10), Forces(p, own.cofactors, of_bulk));
    for (size_t i = 0; i < 4; ++i) p.Push(i, Splat(1), MulAdd(shear, of_shear[i], bulk * of_bulk[i]), to_);
  }

  static constexpr float SideOf(size_t corner, unsigned axis) {
    return (corner >> axis & 1U) != 0 ? 1.0f : -1.0f;
  }

  // Its shear is that of the trilinear map at its centre. Its volume is that within its twelve triangles, of
  // which each odd corner has three.
  HWY_INLINE void Hexahedra(const Points<8, 12>& p) {
    V3 slopes[3] = {Zero3(), Zero3(), Zero3()}, rates[3] = {Zero3(), Zero3(), Zero3()}, arms[8], of_bulk[8];
    for (size_t i = 0; i < 8; ++i) {
      arms[i] = p.template Arm<kAtShift>(i);
      of_bulk[i] = Zero3();
      for (unsigned k = 0; k < 3; ++k) {
        slopes[k] = MulAdd(Splat(SideOf(i, k) / 4), arms[i], slopes[k]);
        rates[k] = MulAdd(Splat(SideOf(i, k) / 4), p.Rate(i), rates[k]);
      }
    }
    V volume = Splat(0);
    for (const unsigned odd : {1U, 2U, 4U, 7U}) {
      const V3 &a = arms[odd ^ 1U], &b = arms[odd ^ 2U], &c = arms[odd ^ 4U], tip = p.Number(11) * arms[odd];
      of_bulk[odd] = p.Number(11) * Cross(b - a, c - a);
      volume = volume + Dot(arms[odd], of_bulk[odd]);
      of_bulk[odd ^ 1U] = of_bulk[odd ^ 1U] + Cross(b - c, tip);
      of_bulk[odd ^ 2U] = of_bulk[odd ^ 2U] + Cross(c - a, tip);
      of_bulk[odd ^ 4U] = of_bulk[odd ^ 4U] + Cross(a - b, tip);
    }
    const Deformation own(Gradient(p, slopes[0], slopes[1], slopes[2]));
    const V growth = kAtShift ? volume - Splat(1) : Splat(0);
    if constexpr (kJob == Job::kMeasure) {
      energy_ += Sum(p.Number(9) * own.Distortion() + p.Number(10) * growth * growth) / 2;
      return;
    }
    const M3 stress =
        kAtShift ? own.ShearStress() : own.ViscousStress(Gradient(p, rates[0], rates[1], rates[2]));
    const V3 on_slopes[3] = {stress * p.Vector(0), stress * p.Vector(3), stress * p.Vector(6)};
    V3 of_shear[8];
    V shear_weight = Splat(0), bulk_weight = Splat(0);
    for (size_t i = 0; i < 8; ++i) {
      of_shear[i] = Zero3();
      for (unsigned k = 0; k < 3; ++k)
        of_shear[i] = MulAdd(Splat(SideOf(i, k) / 4), on_slopes[k], of_shear[i]);
      shear_weight = hn::MulAdd(p.weight[i], Dot(of_shear[i], of_shear[i]), shear_weight);
      bulk_weight = hn::MulAdd(p.weight[i], Dot(of_bulk[i], of_bulk[i]), bulk_weight);
    }
    const V shear = ShearGain(p.Number(9), shear_weight, stress),
            bulk = hn::Neg(growth) * Gain(p.Number(10), bulk_weight);
    for (size_t i = 0; i < 8; ++i) p.Push(i, Splat(1), MulAdd(shear, of_shear[i], bulk * of_bulk[i]), to_);
  }

  const Float4 *const places_, *const from_;
  Float4* const to_;
  const V span_, limit_span_, firmness_;
  double energy_ = 0;
};

}  // namespace

void SolveTask(const Task& task, Model& model, double h) {
  const Object& object = model.objects[task.object];
  Kernels<Job::kSolve>(model.place.data(), model.shift.data(), model.shift.data(), h * h,
                       object.pace * object.pace, object.firmness)
      .Run(task);
}

void DampTask(const Task& task, Model& model, double h) {
  Kernels<Job::kDamp>(model.place.data(), model.velocity.data(), model.velocity.data(), h * task.damping)
      .Run(task);
}

double MeasureTask(const Task& task, const Model& model, double h) {
  return Kernels<Job::kMeasure>(model.place.data(), model.shift.data(), nullptr, h * h).Run(task);
}

}  // namespace orrery::soft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::soft {

HWY_EXPORT(SolveTask);
HWY_EXPORT(DampTask);
HWY_EXPORT(MeasureTask);

void Solve(const Task& task, Model& model, double h) { HWY_DYNAMIC_DISPATCH(SolveTask)(task, model, h); }

void Damp(const Task& task, Model& model, double h) {
  if (task.damping > 0) HWY_DYNAMIC_DISPATCH(DampTask)(task, model, h);
}

double EnergyOf(const Task& task, const Model& model, double h) {
  return HWY_DYNAMIC_DISPATCH(MeasureTask)(task, model, h);
}

}  // namespace orrery::soft
#endif
