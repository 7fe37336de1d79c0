#include "client/cli/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <iostream>
#include <mutex>

#include "absl/strings/str_format.h"
#include "client/cli/wording.h"

namespace orrery::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawEvery{150};
constexpr const char* kWipe = "\r\x1b[K";

int TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string Line(int64_t done, int64_t steps, double seconds, const char* unit) {
  const double share =
      std::clamp(static_cast<double>(done) / static_cast<double>(std::max<int64_t>(steps, 1)), 0.0, 1.0);
  std::string text = absl::StrFormat("%3d%%  %s %d/%d", static_cast<int>(100 * share), unit, done, steps);
  if (done > 0) text += "  " + Duration(std::ceil(seconds * (1 - share) / share)) + " left";
  // The bar's length must not follow the text's, or it would jitter.
  const int room = TerminalWidth() - 1;
  const int length = std::min(room - 34 - 2 * static_cast<int>(std::to_string(steps).size()), 40);
  if (length < 8) return text.substr(0, room);
  const auto filled = static_cast<int>(share * length);
  return "[" + std::string(filled, '#') + std::string(length - filled, '.') + "] " + text;
}

}  // namespace

ProgressBar::ProgressBar(int64_t steps, Probe probe, const char* unit)
    : drawer_([steps, unit, probe = std::move(probe)](const std::stop_token& stop) {
        const auto start = std::chrono::steady_clock::now();
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any pause;
        while (!stop.stop_requested()) {
          if (const std::optional<int64_t> done = probe(stop)) {
            const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
            std::cerr << "\r" + Line(*done, steps, elapsed.count(), unit) + "\x1b[K";
          }
          pause.wait_for(lock, stop, kRedrawEvery, [] { return false; });
        }
        std::cerr << kWipe;
      }) {}

}  // namespace orrery::cli
