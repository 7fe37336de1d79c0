// Takes an island through a step with the direct solver. It chooses the substeps, ends one at each impact,
// and takes back one that went wrong.
#pragma once

#include "server/physics/rigid/direct/island.h"

namespace orrery::rigid {

class Stepper {
 public:
  // `least_substeps` may be 0.
  void Start(Model& model, const Members& members, std::vector<uint32_t>& places, double dt,
             int least_substeps);

  // Goes on until the step is over, and then returns null. Or it returns the free motion of an island that is
  // one tree, which the caller must advance before the next call, perhaps together with others.
  articulation::FlowTask* Continue();

  int64_t substeps() const { return substeps_; }

 private:
  bool StartSubstep();
  void FinishSubstep();
  void Finish();

  const Members* members_ = nullptr;
  DirectIsland island_;
  articulation::FlowTask task_;
  bool is_waiting_ = false, is_done_ = false;
  double dt_ = 0, longest_ = 0, horizon_ = 0, h_ = 0;
  double retry_ = HUGE_VAL;  // The longest substep after one was taken back, s.
  double projected_ = 0;     // The largest move of a projection, as a share of the body's reach.
  int64_t substeps_ = 0, tries_ = 0;
  int retries_ = 0;  // In a row.
};

// Steps islands on the calling thread. Those that are like trees advance together in SIMD lanes.
class StepperTeam {
 public:
  // Returns the most substeps that one took.
  int64_t Run(Model& model, std::span<const Members> islands, std::vector<uint32_t>& places, double dt,
              int least_substeps);

 private:
  std::array<Stepper, articulation::kMaxTreesAtOnce> steppers_;
  articulation::Flow flow_;
};

}  // namespace orrery::rigid
