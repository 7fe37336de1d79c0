// A line on the terminal that shows how far a run is, and how long it will take.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <thread>

namespace orrery::cli {

// Draws on standard error until it is destroyed, and then wipes its line.
class ProgressBar {
 public:
  // Asked a few times a second for the steps done, on another thread.
  using Probe = std::function<std::optional<int64_t>(const std::stop_token&)>;

  ProgressBar(int64_t steps, Probe probe, const char* unit = "step");

 private:
  std::jthread drawer_;
};

}  // namespace orrery::cli
