// Parsers that may not survive their input.
#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "client/assets/mesh_file.h"

namespace orrery::assets {

// Runs a library's parser in a child process, because some files make them crash or spin.
Mesh Isolated(absl::FunctionRef<Mesh()> parse, size_t input_bytes);

}  // namespace orrery::assets
