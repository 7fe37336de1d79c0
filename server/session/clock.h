// The clock by which sessions are paced, expired and checkpointed.
#pragma once

#include <algorithm>
#include <chrono>

namespace orrery {

using Clock = std::chrono::steady_clock;

inline double SecondsSince(Clock::time_point then) {
  return std::chrono::duration<double>(Clock::now() - then).count();
}

// Times of more than three years are cut to that, so that adding one to the present cannot overflow.
inline Clock::duration Lasting(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(std::min(seconds, 1e8)));
}

}  // namespace orrery
