// The forces of other matter on single points, in one coupling step.
#pragma once

#include "server/physics/soft/load_substepping.h"

namespace orrery::soft {

class PointLoads {
 public:
  explicit PointLoads(Model& model) : model_(model) {}

  // As DeformableBoundary's methods. The first call after Finish starts anew.
  void Add(uint32_t point, const Vec3& force, const Mat3& damping);
  void Press(uint32_t point, const Vec3& force);
  Vec3 MeanVelocity(uint32_t point) const;

  // Before substeps, after any of those.
  void Prepare();

  // The damping is explicit, so no substep may be longer than the time in which it would stop a point, s.
  double longest_substep() const { return longest_; }

  // Adds to the shifts of a patch, after they have been predicted.
  void Apply(size_t patch, double h);

  // At the end of the coupling step, adds the sizes of the forces to each object's load.
  void Finish(double duration, std::span<Load> loads);

 private:
  static constexpr uint32_t kUnloaded = UINT32_MAX;

  struct Entry {
    Quad force = {}, pressing = {};
    std::array<Quad, 3> damping = {};
    Quad travel = {};  // The sum of the velocities times the substeps.
    uint32_t point;
  };

  Entry& EntryOf(uint32_t point);

  Model& model_;
  MeteredVector<Entry> entries_;
  MeteredVector<uint32_t> places_;  // For each point, the place of its entry.
  size_t sorted_ = 0;               // So many entries are in order of point.
  double longest_ = HUGE_VAL;
  double finished_ = 0;  // The length of the coupling step once it is over, or else 0.
};

}  // namespace orrery::soft
