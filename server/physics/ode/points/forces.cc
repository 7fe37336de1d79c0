#include "server/physics/ode/points/forces.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/ode/points/forces.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::ode::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// The field of the sources at `here`. One that is just there, as the point itself is, has none.
void Field(const double* rows, size_t count, const Vec3& here, Vec3& field, double& potential) {
  const hn::CappedTag<double, 4> tag;
  auto x = hn::Zero(tag), y = x, z = x, depth = x;
  for (size_t j = 0; j < count; j += hn::Lanes(tag)) {
    const auto dx = hn::Load(tag, rows + j) - hn::Set(tag, here.x);
    const auto dy = hn::Load(tag, rows + count + j) - hn::Set(tag, here.y);
    const auto dz = hn::Load(tag, rows + 2 * count + j) - hn::Set(tag, here.z);
    const auto square = dx * dx + dy * dy + dz * dz;
    const auto strength = hn::IfThenZeroElse(
        square == hn::Zero(tag), hn::Load(tag, rows + 3 * count + j) / (square * hn::Sqrt(square)));
    x = x + strength * dx;
    y = y + strength * dy;
    z = z + strength * dz;
    depth = depth + strength * square;
  }
  field = {hn::GetLane(hn::SumOfLanes(tag, x)), hn::GetLane(hn::SumOfLanes(tag, y)),
           hn::GetLane(hn::SumOfLanes(tag, z))};
  potential = -hn::GetLane(hn::SumOfLanes(tag, depth));
}

}  // namespace orrery::ode::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::ode {

HWY_EXPORT(Field);

namespace {

constexpr size_t kGrain = 2048;

// Points in a chunk, when each meets so many sources.
size_t GrainFor(size_t sources) { return std::max<size_t>(kGrain / (1 + sources / 16), 1); }

struct Sum {
  double value = 0;

  void Add(const Sum& part) { value += part.value; }
};

}  // namespace

double Tension(const Link& spring, const Vec3& across, const Vec3& parting) {
  const double length = Norm(across);
  const double damping =
      spring.damping != 0 && length > 0 ? spring.damping * Dot(across, parting) / length : 0;
  return spring.stiffness * (length - spring.length) + damping;
}

Forces::Forces(const PointMassesDef& def)
    : def_(def),
      springs_(def.points, def.springs),
      padded_(def.gravitation == 0 ? 0 : (def.points.size() + 3) / 4 * 4),
      pulls_(3 * def.springs.size()) {}

void Forces::Gather(const double* y, Numbers& rows) const {
  rows.resize(4 * padded_);
  for (size_t i = 0; i < padded_; ++i) {
    // The padding has no mass, and sits on the first point, so that it is no nearer to any than that is.
    const bool real = i < def_.points.size();
    for (size_t axis = 0; axis < 3; ++axis) rows[axis * padded_ + i] = y[(real ? 3 * i : 0) + axis];
    rows[3 * padded_ + i] = real ? def_.gravitation * def_.points[i].mass : 0;
  }
}

void Forces::Accelerate(const double* y, const double* pushes, double* out, Executor& executor) {
  const double* const u = y + 3 * def_.points.size();
  executor.ForRanges(def_.springs.size(), kGrain, [&](size_t begin, size_t end) {
    for (size_t k = begin; k < end; ++k) {
      const Link& spring = def_.springs[k];
      const Vec3 across = Across(y, spring);
      const double length = Norm(across);
      Put(pulls_.data(), k, (length > 0 ? Tension(spring, across, Across(u, spring)) / length : 0) * across);
    }
  });
  Gather(y, sources_);
  executor.ForRanges(def_.points.size(), GrainFor(padded_), [&](size_t begin, size_t end) {
    std::vector<Vec3> places, driven(def_.force_fields.empty() ? 0 : end - begin);
    for (size_t i = 0; i < driven.size(); ++i) places.push_back(At(y, begin + i));
    for (const auto& field : def_.force_fields) field->add(places, time_, driven);
    for (size_t i = begin; i < end; ++i) {
      const PointDef& point = def_.points[i];
      Vec3 force = At(pushes, i), field;
      for (const auto [k, sign] : springs_[i]) force += sign * At(pulls_.data(), k);
      double potential = 0;
      if (padded_ > 0 && !point.fixed)
        HWY_DYNAMIC_DISPATCH(Field)(sources_.data(), padded_, At(y, i), field, potential);
      if (!driven.empty()) field += driven[i - begin];
      Put(out, i, point.fixed ? Vec3() : def_.gravity + field + point.weight() * force);
    }
  });
}

double Forces::PotentialEnergy(const double* y, Executor& executor) const {
  Numbers sources;
  Gather(y, sources);
  const Sum stored = executor.Reduce(def_.springs.size(), kGrain, Sum(), [&](size_t begin, size_t end) {
    Sum part;
    for (const Link& spring : std::span(def_.springs).subspan(begin, end - begin)) {
      const double stretch = Norm(Across(y, spring)) - spring.length;
      part.value += spring.stiffness * stretch * stretch / 2;
    }
    return part;
  });
  const auto of_points = [&](size_t begin, size_t end) {
    Sum part;
    for (size_t i = begin; i < end; ++i) {
      Vec3 field;
      double potential = 0;
      if (padded_ > 0) HWY_DYNAMIC_DISPATCH(Field)(sources.data(), padded_, At(y, i), field, potential);
      const double height = def_.points[i].fixed ? 0 : -Dot(def_.gravity, At(y, i));
      part.value += def_.points[i].mass * (potential / 2 + height);
    }
    return part;
  };
  return executor.Reduce(def_.points.size(), GrainFor(padded_), stored, of_points).value;
}

}  // namespace orrery::ode
#endif
