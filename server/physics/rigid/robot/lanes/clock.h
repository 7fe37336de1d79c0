// Where one lane is in its step, and what it does with the next pass.
#pragma once

#include "server/physics/rigid/robot/lanes/stepper.h"
#include "server/physics/rigid/robot/tuning.h"

namespace orrery::rigid {

class LaneClock {
 public:
  enum class Stage : uint8_t {
    kStart,  // The first stage of a free step.
    kSecond,
    kThird,
    kFourth,
    kEnd,  // At the end of a free step. It checks that step, and is the first stage of the next.
    kKick,
    kDone,
    kFailed
  };

  // How a pass that is no kick changes a lane. With the rates k of its positions and velocities:
  //
  //   sums = keep sums + weight k,   next point = base + by_stage k + by_sums sums.
  struct Update {
    bool rebases = false;  // Whether the point of this pass first becomes the base.
    double keep = 0, weight = 0, by_stage = 0, by_sums = 0;
  };

  LaneClock() = default;
  LaneClock(const LaneModel& model, const Parameters& parameters, const LaneState::Progress& progress)
      : progress_(progress),
        parameters_(&parameters),
        segments_left_(static_cast<int>(Parts(model.dt, kLaneTuning.longest_segment))),
        segment_(model.dt / segments_left_),
        longest_free_(model.pairs.empty() ? model.dt / model.least_substeps : 4 * parameters.longest_kick) {
    StartSegment();
  }

  Stage stage() const { return stage_; }
  bool is_running() const { return stage_ < Stage::kDone; }
  bool looks() const { return stage_ == Stage::kStart || stage_ == Stage::kEnd || stage_ == Stage::kKick; }
  const LaneState::Progress& progress() const { return progress_; }

  // The length of the free step under way or of the next drift, and that of the last drift, s.
  double step() const { return step_; }
  double last_drift() const { return last_drift_; }

  // How far ahead it looks for contacts, and over what time it first lets the accelerations act, s.
  double horizon() const { return stage_ == Stage::kKick ? step_ : std::min(longest_free_, segment_); }
  double lead() const { return parameters_->longest_kick; }

  void PlanKick(double longest) {
    step_ =
        left_ > 0 ? left_ / Parts(left_, std::min({longest, parameters_->longest_kick, until_contact_})) : 0;
  }

  // Asks for a kick to be planned anew, with a drift of no more than this. Returns false if it has been
  // before.
  bool Shorten(double until_contact) {
    if (until_contact_ < HUGE_VAL) return false;
    until_contact_ = until_contact;
    return true;
  }

  void GiveUp() { stage_ = Stage::kFailed; }

  void FinishKick(bool has_failed, bool is_loaded) {
    progress_.calm_time = is_loaded ? 0 : progress_.calm_time + last_drift_;
    until_contact_ = HUGE_VAL;
    if (step_ > 0) {
      ++progress_.substeps;
      last_drift_ = step_;
      left_ -= step_;
    } else if (segments_left_ > 0) {
      StartSegment();
    } else {
      stage_ = Stage::kDone;
    }
    if (has_failed || ++passes_ > kMostPasses) stage_ = Stage::kFailed;
  }

  // For the second, third and fourth stages.
  Update PassStage() {
    const Stage stage = stage_;
    stage_ = static_cast<Stage>(static_cast<int>(stage) + 1);
    if (stage == Stage::kFourth) return {.keep = 1, .weight = 1, .by_sums = step_ / 6};
    return {.keep = 1, .weight = 2, .by_stage = stage == Stage::kSecond ? step_ / 2 : step_};
  }

  // For the start and the end of a free step. `root_error` is the fourth root of the error of the step that
  // ends, in tolerances.
  [[gnu::always_inline]] Update PassNode(double root_error, double spin, double until_contact,
                                         bool has_overlap) {
    passes_ += 4;
    if (passes_ > kMostPasses) return Stay(Stage::kFailed, false);
    if (stage_ == Stage::kEnd) {
      const double factor = 0.9 / root_error;
      const bool is_accurate = root_error <= 1;
      if (is_accurate && has_overlap) return Stay(Stage::kKick, false);
      progress_.free_step = step_ * (factor > 0.2 ? std::min(factor, 4.0) : 0.2);
      if (!is_accurate) return Stay(Stage::kStart, false);
      ++progress_.substeps;
      left_ -= step_;
      if (left_ <= 0 && segments_left_ == 0) return Stay(Stage::kDone, true);
      if (left_ <= 0) StartSegment();
    }
    if (has_overlap || until_contact < std::min(parameters_->longest_kick, left_))
      return Stay(Stage::kKick, true);
    constexpr double kMostTurn = 0.7;  // rad
    step_ =
        left_ / Parts(left_, std::min({progress_.free_step, longest_free_, until_contact, kMostTurn / spin}));
    stage_ = Stage::kSecond;
    return {.rebases = true, .weight = 1, .by_stage = step_ / 2};
  }

 private:
  // It bounds the time for which a batch holds its sessions.
  static constexpr int kMostPasses = 8000;

  static double Parts(double time, double longest) {
    if (time <= longest) return 1;
    return std::max(std::ceil(time / longest - 1e-6), 1.0);
  }

  void StartSegment() {
    --segments_left_;
    left_ = segment_;
    last_drift_ = 0;
    stage_ = progress_.calm_time < kLaneTuning.calm_time || parameters_->is_always_kicked ? Stage::kKick
                                                                                          : Stage::kStart;
  }

  Update Stay(Stage stage, bool rebases) {
    stage_ = stage;
    return {.rebases = rebases};
  }

  Stage stage_ = Stage::kDone;
  LaneState::Progress progress_;
  const Parameters* parameters_ = nullptr;
  int segments_left_ = 0, passes_ = 0;
  double segment_ = 0, longest_free_ = 0;
  double left_ = 0, step_ = 0, last_drift_ = 0, until_contact_ = HUGE_VAL;
};

}  // namespace orrery::rigid
