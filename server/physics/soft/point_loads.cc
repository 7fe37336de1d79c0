#include "server/physics/soft/point_loads.h"

#include <algorithm>

namespace orrery::soft {

PointLoads::Entry& PointLoads::EntryOf(uint32_t point) {
  if (places_.empty()) places_.assign(model_.place.size(), kUnloaded);
  if (finished_ > 0) Prepare();
  if (places_[point] == kUnloaded) {
    places_[point] = static_cast<uint32_t>(entries_.size());
    entries_.push_back({.point = point});
  }
  return entries_[places_[point]];
}

void PointLoads::Add(uint32_t point, const Vec3& force, const Mat3& damping) {
  YieldPoint(20);
  Entry& entry = EntryOf(point);
  entry.force += AsQuad(ToFloat4(force));
  float most = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const Quad column = entry.damping[axis] += AsQuad(ToFloat4(damping[axis]));
    most = std::max(most, std::abs(column[0]) + std::abs(column[1]) + std::abs(column[2]));
  }
  longest_ = std::min<double>(longest_, 1 / (most * model_.InverseMass(point) + 1e-30));
}

void PointLoads::Press(uint32_t point, const Vec3& force) {
  EntryOf(point).pressing = AsQuad(ToFloat4(force));
}

Vec3 PointLoads::MeanVelocity(uint32_t point) const {
  ORRERY_DCHECK(finished_ > 0 && places_[point] != kUnloaded);
  return AsFloat4(entries_[places_[point]].travel).xyz() / finished_;
}

void PointLoads::Prepare() {
  if (std::exchange(finished_, 0) > 0) {
    for (const Entry& entry : entries_) places_[entry.point] = kUnloaded;
    entries_.clear();
    sorted_ = 0;
  }
  if (std::exchange(sorted_, entries_.size()) == entries_.size()) return;
  std::ranges::sort(entries_, Yielding(), &Entry::point);
  for (uint32_t place = 0; place < entries_.size(); ++place) {
    places_[entries_[place].point] = place;
    model_.Touch(entries_[place].point);
  }
}

void PointLoads::Apply(size_t patch, double h) {
  const auto span = static_cast<float>(h);
  const Patch& own = model_.patches[patch];
  for (auto entry = std::ranges::lower_bound(entries_, own.begin, {}, &Entry::point);
       entry != entries_.end() && entry->point < own.end; ++entry) {
    const Quad velocity = AsQuad(model_.velocity[entry->point]);
    const Quad force = entry->force + entry->pressing - velocity[0] * entry->damping[0] -
                       velocity[1] * entry->damping[1] - velocity[2] * entry->damping[2];
    Float4& shift = model_.shift[entry->point];
    shift = AsFloat4(AsQuad(shift) + span * span * model_.InverseMass(entry->point) * force);
    entry->travel += span * velocity;
  }
}

void PointLoads::Finish(double duration, std::span<Load> loads) {
  YieldPoint(20 * entries_.size());
  for (const Entry& entry : entries_) {
    const Quad mean = entry.travel / static_cast<float>(duration);
    const Quad force = entry.force + entry.pressing - mean[0] * entry.damping[0] -
                       mean[1] * entry.damping[1] - mean[2] * entry.damping[2];
    loads[model_.patches[model_.patch_of[entry.point]].object].of_matter += std::sqrt(Dot3(force, force));
  }
  finished_ = duration;
  longest_ = HUGE_VAL;
}

}  // namespace orrery::soft
