#include "server/telemetry/metrics.h"

#include <algorithm>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace orrery {
namespace {

void Introduce(const char* name, const char* type, const char* help, std::string& out) {
  absl::StrAppend(&out, "# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
}

// The number after a key of /proc/self/status.
int64_t OfProcess(const std::string& key) {
  std::ifstream file("/proc/self/status");
  std::string word;
  while (file >> word && word != key) {
  }
  int64_t value = 0;
  file >> value;
  return value;
}

}  // namespace

void Metrics::CountCall(std::string_view method, absl::StatusCode code, double seconds) {
  const std::lock_guard lock(mutex_);
  Calls& calls = calls_[method];
  ++calls.by_code[code];
  ++calls.by_time[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  calls.seconds += seconds;
}

std::string Metrics::Text(std::span<const Gauge> gauges) const {
  std::string out;
  const auto add = [&](const char* type, const char* name, const char* help, const absl::AlphaNum& value) {
    Introduce(name, type, help, out);
    absl::StrAppend(&out, name, " ", value, "\n");
  };
  for (const Gauge& gauge : gauges) add("gauge", gauge.name, gauge.help, gauge.value);
  add("gauge", "process_resident_memory_bytes", "Memory that the process holds.", 1024 * OfProcess("VmRSS:"));
  add("gauge", "process_threads", "Threads of the process.", OfProcess("Threads:"));
  add("counter", "orrery_steps_total", "Steps taken.", steps.load());
  add("counter", "orrery_compute_seconds_total", "Wall time that sessions have spent on steps.",
      absl::StrFormat("%.6f", 1e-9 * static_cast<double>(compute_nanoseconds)));
  add("counter", "orrery_failed_sessions_total", "Simulations that have failed.", failures.load());
  add("counter", "orrery_expired_sessions_total", "Sessions deleted for being idle.", expiries.load());
  add("counter", "orrery_checkpoints_total", "Checkpoints written.", checkpoints.load());
  add("counter", "orrery_failed_checkpoints_total", "Checkpoints that could not be written.",
      failed_checkpoints.load());
  add("counter", "orrery_unreadable_checkpoints_total", "Checkpoints that could not be opened at the start.",
      unreadable_checkpoints.load());

  const std::lock_guard lock(mutex_);
  Introduce("orrery_calls_total", "counter", "Calls that have ended.", out);
  for (const auto& [method, calls] : calls_) {
    for (const auto& [code, count] : calls.by_code)
      absl::StrAppendFormat(&out, "orrery_calls_total{method=\"%s\",code=\"%s\"} %d\n", std::string(method),
                            absl::StatusCodeToString(code), count);
  }
  Introduce("orrery_call_seconds", "histogram", "From the start of a call to its end.", out);
  for (const auto& [method, calls] : calls_) {
    const std::string label = absl::StrCat("{method=\"", std::string(method), "\"");
    int64_t count = 0;
    for (size_t i = 0; i < calls.by_time.size(); ++i) {
      count += calls.by_time[i];
      absl::StrAppend(&out, "orrery_call_seconds_bucket", label, ",le=\"",
                      i < kBounds.size() ? absl::StrCat(kBounds[i]) : "+Inf", "\"} ", count, "\n");
    }
    absl::StrAppendFormat(&out, "orrery_call_seconds_sum%s} %.6f\norrery_call_seconds_count%s} %d\n", label,
                          calls.seconds, label, count);
  }
  return out;
}

}  // namespace orrery
