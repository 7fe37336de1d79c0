// The memory of a frame's arrays.
#pragma once

#include <span>
#include <string>

#include "server/physics/parallel/executor.h"

namespace orrery {

// Makes an empty string `bytes` zeros long. Touching fresh memory is slow, so all cores share that.
std::span<std::byte> Allocate(std::string& data, size_t bytes, Executor& executor);

}  // namespace orrery
