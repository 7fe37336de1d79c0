// Lengths of time as people write them.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace orrery {

// Reads "90", "250ms", "45s", "10m", "1h30m", "7d" or "forever", as seconds.
absl::StatusOr<double> ParseSeconds(const std::string& text);

}  // namespace orrery
