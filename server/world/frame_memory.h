// The memory of a frame's arrays.
#pragma once

#include <span>
#include <string>

#include "server/physics/parallel/executor.h"

namespace orrery {

// Resizes an empty string to `bytes` zeros, and returns them. Page faults are slow, so all cores share the
// first touch.
std::span<std::byte> Allocate(std::string& data, size_t bytes, Executor& executor);

}  // namespace orrery
