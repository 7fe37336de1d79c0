#include "server/physics/soft/motion.h"
#include "server/physics/math/elementary.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/soft/motion.cc"
#include "hwy/foreach_target.h"
#include "server/physics/math/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::soft::HWY_NAMESPACE {

using namespace orrery::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

namespace {

// A patch's records as plain floats. A vector may reach into the spare point, but no further.
template <typename Visit>
HWY_INLINE void ForFloats(const Patch& patch, const Visit& visit) {
  for (size_t i = size_t{4} * patch.begin, end = size_t{4} * patch.end; i < end; i += kLanes) visit(i);
}

// Of every record in a vector that starts at a float.
HWY_INLINE V Repeated(const Float4& value, size_t first) {
  const float twice[] = {value.x, value.y, value.z, value.w, value.x, value.y, value.z, value.w};
  return Load(twice + (kLanes == 1 ? first % 4 : 0));
}

}  // namespace

void LaunchPoints(const Patch& patch, double kick, double h, Model& model) {
  const V kept = Splat(static_cast<float>(math::Exp(-kick * model.objects[patch.object].def.drag))),
          span = Splat(static_cast<float>(h));
  const Float4 gain = ToFloat4(kick * model.gravity);
  const float *const velocity = &model.velocity[0].x, *const remainder = &model.remainder[0].x;
  float* const shift = &model.shift[0].x;
  const V gains = Repeated(gain, 0);
  ForFloats(patch, [&](size_t i) HWY_ATTR {
    Store(hn::MulAdd(span, hn::MulAdd(kept, Load(velocity + i), kLanes == 1 ? Repeated(gain, i) : gains),
                     Load(remainder + i)),
          shift + i);
  });
  model.shift[patch.end] = {};
}

Landing LandPoints(const Patch& patch, double h, const Courses& courses, double age, Model& model) {
  float *const place = &model.place[0].x, *const shift = &model.shift[0].x;
  float *const velocity = &model.velocity[0].x, *const remainder = &model.remainder[0].x;
  const V span = Splat(static_cast<float>(h));
  V speed = Splat(0), sum = speed, stray = speed;
  ForFloats(patch, [&](size_t i) HWY_ATTR {
    const V before = Load(place + i), by = Load(shift + i), after = before + by, left = by - (after - before);
    const V rate = (by - Load(remainder + i)) / span;
    Store(rate, velocity + i);
    Store(after, place + i);
    Store(left, shift + i);
    Store(left, remainder + i);
    speed = hn::Max(speed, hn::Abs(rate));
    sum = sum + rate;
  });
  if (!courses.place.empty()) {
    const float *const start = &courses.place[0].x, *const course = &courses.velocity[0].x;
    const V time = Splat(static_cast<float>(age));
    ForFloats(patch, [&](size_t i) HWY_ATTR {
      stray = hn::Max(stray, hn::Abs(Load(place + i) - hn::MulAdd(time, Load(course + i), Load(start + i))));
    });
  }
  // Along an axis, things mostly go nearly as far as in all.
  constexpr double kAllAxes = 1.5;
  return {std::isfinite(Sum(sum)) ? kAllAxes * Largest(speed) : HUGE_VAL, kAllAxes * Largest(stray)};
}

}  // namespace orrery::soft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::soft {

HWY_EXPORT(LaunchPoints);
HWY_EXPORT(LandPoints);

void PredictPositions(const Patch& patch, double kick, double h, double share, Model& model) {
  HWY_DYNAMIC_DISPATCH(LaunchPoints)(patch, kick, h, model);
  auto pin = std::partition_point(model.pins.begin(), model.pins.end(),
                                  [&](const Pin& p) { return p.point < patch.begin; });
  for (; pin != model.pins.end() && pin->point < patch.end; ++pin) {
    const Vec3 left = model.remainder[pin->point].xyz();
    model.shift[pin->point] = ToFloat4(left + share * (pin->target - model.place[pin->point].xyz() - left));
  }
}

Landing UpdateVelocities(const Patch& patch, double h, const Courses& courses, double age, Model& model) {
  return HWY_DYNAMIC_DISPATCH(LandPoints)(patch, h, courses, age, model);
}

}  // namespace orrery::soft
#endif
