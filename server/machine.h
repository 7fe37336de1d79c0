// What this process may use of the machine, inside a container too. `root` is where /proc and /sys are.
#pragma once

#include <cstdint>
#include <string>

namespace orrery {

// Cores, by the affinity mask and the control group's CPU quota.
int UsableCores(const std::string& root = "");

// Bytes, by the installed memory and the control group's limit.
int64_t UsableMemory(const std::string& root = "");

}  // namespace orrery
