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

  // An impact is located in three kicks. The first drifts up to it. The second brings the velocities level
  // with the positions, under the old contacts. The third is the impact alone, and takes no time.
  enum class Kick : uint8_t { kPlain, kApproach, kLevel, kImpact };
  Kick kick() const { return kick_; }

  void PlanKick(double longest) {
    if (kick_ == Kick::kApproach) return;
    step_ = left_ > 0 && kick_ == Kick::kPlain
                ? left_ / Parts(left_, std::min(longest, parameters_->longest_kick))
                : 0;
  }

  // Drops the plain kick under way, for an impact that comes within its drift.
  void Locate(double until_impact) {
    kick_ = until_impact > 0 ? Kick::kApproach : last_drift_ > 0 ? Kick::kLevel : Kick::kImpact;
    if (until_impact < 0.999 * step_) step_ = until_impact;
    ++passes_;
  }

  void FinishKick(bool has_failed, bool is_loaded) {
    progress_.calm_time = is_loaded ? 0 : progress_.calm_time + last_drift_;
    const bool ends = left_ <= 0;
    kick_ = kick_ == Kick::kApproach         ? Kick::kLevel
            : kick_ == Kick::kLevel && !ends ? Kick::kImpact
                                             : Kick::kPlain;
    last_drift_ = step_;
    left_ -= step_;
    if (step_ > 0) ++progress_.substeps;
    if (ends && segments_left_ > 0) {
      StartSegment();
    } else if (ends) {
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
  Kick kick_ = Kick::kPlain;
  LaneState::Progress progress_;
  const Parameters* parameters_ = nullptr;
  int segments_left_ = 0, passes_ = 0;
  double segment_ = 0, longest_free_ = 0;
  double left_ = 0, step_ = 0, last_drift_ = 0;
};

}  // namespace orrery::rigid
