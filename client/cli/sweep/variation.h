// The cases that --vary asks for.
#pragma once

#include <cstdint>

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace orrery::cli {

class Variation {
 public:
  static constexpr int64_t kMostCases = 100'000;

  // Each flag is PATH=VALUES. 0 samples stands for none given.
  static absl::StatusOr<Variation> Parse(const std::vector<std::string>& flags, int64_t samples,
                                         uint64_t seed);

  int64_t count() const { return count_; }
  size_t width() const { return axes_.size(); }
  const std::string& path(size_t axis) const { return axes_[axis].path; }
  bool is_sampled(size_t axis) const { return axes_[axis].is_sampled; }

  // As --set takes it. Lists and ranges give every combination, the last fastest, and each of those has all
  // the samples.
  const std::string& Value(int64_t index, size_t axis) const {
    const Axis& own = axes_[axis];
    return own.values[index / own.period % own.values.size()];
  }

 private:
  struct Axis {
    std::string path;
    std::vector<std::string> values;
    bool is_sampled = false;
    int64_t period = 1;
  };

  std::vector<Axis> axes_;
  int64_t count_ = 1;
};

}  // namespace orrery::cli
