// Times the parallel loops of work that runs on one thread, and what lies between them.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

#include "server/physics/parallel/executor.h"

namespace orrery::bench {

// An executor calls Acquire before each loop and ShouldYield after each chunk, so their clocks tell all.
class LoopProbe final : public CoreSource {
 public:
  static constexpr std::array<size_t, 3> kTeams = {2, 16, 64};

  struct Totals {
    double seconds = 0;
    double serial = 0;  // outside loops, or in loops that are too short for a second thread
    int64_t barriers = 0;
    // The time that each of kTeams would take if chunks kept their speed, and barriers were free.
    std::array<double, kTeams.size()> ideal = {};
  };

  int Acquire(int wanted) override {
    EndLoop();
    AddSerial(Lap());
    wanted_ = wanted;
    return 1;
  }

  bool ShouldYield() const override {
    chunks_.push_back(Lap());
    return false;
  }

  // Since the last call.
  Totals Take() {
    Acquire(1);
    return std::exchange(totals_, {});
  }

 private:
  using Clock = std::chrono::steady_clock;

  double Lap() const {
    const Clock::time_point before = std::exchange(last_, Clock::now());
    return std::chrono::duration<double>(last_ - before).count();
  }

  void AddSerial(double seconds) {
    totals_.seconds += seconds;
    totals_.serial += seconds;
    for (double& ideal : totals_.ideal) ideal += seconds;
  }

  void EndLoop() {
    const Clock::time_point start = Clock::now();
    if (wanted_ == 1) {
      for (const double chunk : chunks_) AddSerial(chunk);
    } else if (!chunks_.empty()) {
      ++totals_.barriers;
      for (const double chunk : chunks_) totals_.seconds += chunk;
      for (size_t team = 0; team < kTeams.size(); ++team) {
        std::vector<double> busy(std::min(kTeams[team], wanted_));
        for (const double chunk : chunks_) *std::ranges::min_element(busy) += chunk;
        totals_.ideal[team] += std::ranges::max(busy);
      }
    }
    chunks_.clear();
    last_ += Clock::now() - start;  // The probe's own time does not count.
  }

  Totals totals_;
  size_t wanted_ = 1;
  mutable Clock::time_point last_ = Clock::now();
  mutable std::vector<double> chunks_;
};

}  // namespace orrery::bench
