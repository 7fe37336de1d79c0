// What this process may use of the machine, inside a container too. `root` is where /proc and /sys are.
#pragma once

#include <cstdint>
#include <string>

namespace orrery {

// Cores, by the affinity mask and the tightest CPU quota of its control groups, of version 1 or 2.
int UsableCores(const std::string& root = "");

// Bytes, by the installed memory and the tightest limit of its control groups.
int64_t UsableMemory(const std::string& root = "");

}  // namespace orrery
