// The motion of a tree that no constraint acts on: M(q) dv/dt + c(q, v) = f.
//
// Accelerations come from the articulated-body algorithm, in linear time. They are integrated by the
// classical Runge-Kutta method, with steps that an embedded third-order estimate controls. Rotations advance
// in the exponential coordinates of each step (Munthe-Kaas 1999), so they stay rotations and keep the order.
#pragma once

#include <span>

#include "server/physics/articulation/tree.h"
#include "server/physics/base/buffer.h"
#include "server/physics/base/memory_meter.h"

namespace orrery::articulation {

// A force along a joint of `stiffness` (position - x) + `damping` (speed - dx/dt), of at most `limit`.
struct Spring {
  double stiffness = 0, position = 0, damping = 0, speed = 0, limit = HUGE_VAL;
};

// What acts on a link. Of the joint's part, a ball has only its spring's damping.
struct LinkLoad {
  Vec3 force, torque;  // At the centre of mass.
  double effort = 0;
  Spring spring, actuator;
};

struct LinkResponse {
  Vec3 force, torque;  // What the joint passes to the link, about the link's anchor.
  double inertia = 0;  // The link's articulated inertia along the joint; for a ball, about its easiest axis.
};

struct FlowTask {
  std::span<const Link> links;
  std::span<LinkState> states;
  Base base;  // At the start.
  double duration = 0;

  // With no loads and no gravity the tree coasts, and a small turn is taken in one step of second order.
  std::span<const LinkLoad> loads;
  Vec3 gravity;
  std::span<LinkResponse> responses;  // If there are loads, these are set for the end.

  double step = HUGE_VAL;  // The first step to try, s. It is set to the one to try next.
  int64_t steps = 0;       // It is set to the number taken.
};

// The most trees that advance together, each in a SIMD lane.
inline constexpr size_t kMaxTreesAtOnce = 8;

// Whether two trees have the same joints in the same order, so that they can advance together.
bool HaveSameTopology(std::span<const Link> a, std::span<const Link> b);

class Flow {
 public:
  void Advance(FlowTask& task);

  // The trees have the same topology, and all have loads.
  void Advance(std::span<FlowTask* const> tasks);

  // Returns scratch memory for the kernels, aligned for any vector.
  std::byte* Scratch(size_t bytes);

 private:
  Buffer<std::byte> scratch_;
  MemoryClaim claim_;
};

}  // namespace orrery::articulation
