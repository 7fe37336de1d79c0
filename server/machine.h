// What this process may use of the machine, inside a container too.
#pragma once

#include <cstdint>

namespace orrery {

// Cores, by the affinity mask and the control group's CPU quota.
int UsableCores();

// Bytes, by the installed memory and the control group's limit.
int64_t UsableMemory();

}  // namespace orrery
