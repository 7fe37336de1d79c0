// Which instruction set the kernels run on. It is chosen once for the whole process, at run time.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace orrery {

// The targets that this build has and this CPU runs, best first: "avx512", "avx2", "sse4", "neon", "scalar".
std::vector<std::string> AvailableSimdTargets();

// The target in use: the best, unless one was pinned.
std::string CurrentSimdTarget();

// Pins a target by name, or goes back to the best with "auto". No kernel may be running.
absl::Status PinSimdTarget(const std::string& name);

}  // namespace orrery
