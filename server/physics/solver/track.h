// The course of a body that follows keyframes.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "server/physics/base/memory_meter.h"
#include "server/physics/math/rotation.h"

namespace orrery {

struct Keyframe {
  double time = 0;
  Pose pose;  // That of the frame in which the shape was given.

  // A deforming mesh's vertices in that frame, or else null.
  std::shared_ptr<const MeteredVector<Vec3>> vertices;
};

// Between two keyframes, it moves, turns and deforms at an even rate. Beyond its ends it stands still.
class Track {
 public:
  static constexpr size_t kMostKeyframes = 100'000;

  // There must be at least one, in order of time. Either all or none have vertices.
  explicit Track(MeteredVector<Keyframe> keyframes) : keyframes_(std::move(keyframes)) {}

  std::span<const Keyframe> keyframes() const { return keyframes_; }
  size_t vertex_count() const { return keyframes_[0].vertices ? keyframes_[0].vertices->size() : 0; }

  Pose PoseAt(double time) const;
  Keyframe At(double time) const;

  // The time of the first keyframe after `time`. It is infinite if there is none.
  double NextAfter(double time) const;

  // Its state at `now`, and then its keyframes from there up to `end`, which is left out.
  MeteredVector<Keyframe> Between(double now, double end) const;

 private:
  // The keyframes around a time, and the share of the way from the first to the second.
  struct Span {
    const Keyframe &from, &to;
    double share;
  };

  Span SpanAt(double time) const;

  MeteredVector<Keyframe> keyframes_;
};

}  // namespace orrery
