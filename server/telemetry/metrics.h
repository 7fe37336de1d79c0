// What the server counts, in Prometheus's text format. They name no tenant and no session, so anyone may read
// them.
//
// The format is written here because Debian's prometheus-cpp-dev installs and starts a web server of its own.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace orrery {

class Metrics {
 public:
  struct Gauge {
    const char *name, *help;
    int64_t value;
  };

  // `method` must be a literal.
  void CountCall(std::string_view method, absl::StatusCode code, double seconds);

  // With the process's own memory and threads.
  std::string Text(std::span<const Gauge> gauges) const;

  std::atomic<int64_t> steps = 0, compute_nanoseconds = 0, failures = 0, expiries = 0;
  std::atomic<int64_t> checkpoints = 0, failed_checkpoints = 0, unreadable_checkpoints = 0;

 private:
  static constexpr std::array kBounds = {0.0005, 0.002, 0.01, 0.05, 0.25, 1.0, 5.0, 30.0, 300.0};

  struct Calls {
    std::map<absl::StatusCode, int64_t> by_code;
    std::array<int64_t, kBounds.size() + 1> by_time = {};
    double seconds = 0;
  };

  mutable std::mutex mutex_;
  std::map<std::string_view, Calls> calls_;
};

}  // namespace orrery
