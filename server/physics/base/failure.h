// The errors of solvers. What a program needs to know about one travels beside its message, as payloads.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace orrery {

// Returns `status` with another message. It keeps its code and its payloads.
absl::Status Reworded(const absl::Status& status, const std::string& message);

// Returns `status` with `subject` in front of its message.
inline absl::Status Prefixed(const std::string& subject, const absl::Status& status) {
  return Reworded(status, subject + std::string(status.message()));
}

// Returns the phrase "more than ..." for a message, with the name and value of the limit on substeps.
inline std::string MoreSubstepsThan(int64_t limit) {
  return "more than the server's --max-substeps of " + std::to_string(limit) + " in a step";
}

// RESOURCE_EXHAUSTED, for a step that needs more substeps than the server allows.
absl::Status TooManySubsteps(const std::string& message);
bool IsTooManySubsteps(const absl::Status& status);

// Attaches the names of the groups that failed to `status`. GroupsOf reads them back.
absl::Status InGroups(absl::Status status, std::span<const std::string> groups);
std::vector<std::string> GroupsOf(const absl::Status& status);

}  // namespace orrery
