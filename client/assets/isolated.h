// Parsers that may not survive their input.
#pragma once

#include <cstddef>
#include <string>

#include "absl/functional/function_ref.h"

namespace orrery::assets {

// Runs a library's parser in a child process, because some files make them crash or spin.
std::string Isolated(absl::FunctionRef<std::string()> parse, size_t input_bytes);

}  // namespace orrery::assets
