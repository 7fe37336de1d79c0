#include "server/physics/solver/track.h"

#include <algorithm>

#include "server/physics/parallel/yield.h"

namespace orrery {

Track::Span Track::SpanAt(double time) const {
  const auto next = std::ranges::upper_bound(keyframes_, time, {}, &Keyframe::time);
  if (next == keyframes_.begin()) return {*next, *next, 0};
  const Keyframe& from = *(next - 1);
  if (next == keyframes_.end()) return {from, from, 0};
  return {from, *next, (time - from.time) / (next->time - from.time)};
}

Pose Track::PoseAt(double time) const {
  const auto [from, to, share] = SpanAt(time);
  return {from.pose.position + share * (to.pose.position - from.pose.position),
          Quat::Turn(share * TurnBetween(from.pose.rotation, to.pose.rotation)) * from.pose.rotation};
}

Keyframe Track::At(double time) const {
  const auto [from, to, share] = SpanAt(time);
  if (from.vertices == to.vertices) return {time, PoseAt(time), from.vertices};
  const auto vertices = std::make_shared<MeteredVector<Vec3>>(*from.vertices);
  YieldPoint(5 * vertices->size());
  for (size_t i = 0; i < vertices->size(); ++i)
    (*vertices)[i] += share * ((*to.vertices)[i] - (*vertices)[i]);
  return {time, PoseAt(time), vertices};
}

double Track::NextAfter(double time) const {
  const auto next = std::ranges::upper_bound(keyframes_, time, {}, &Keyframe::time);
  return next == keyframes_.end() ? HUGE_VAL : next->time;
}

MeteredVector<Keyframe> Track::Between(double now, double end) const {
  MeteredVector<Keyframe> kept = {At(now)};
  YieldPoint(20 * keyframes_.size());
  std::ranges::copy_if(keyframes_, std::back_inserter(kept),
                       [&](const Keyframe& keyframe) { return keyframe.time > now && keyframe.time < end; });
  return kept;
}

}  // namespace orrery
