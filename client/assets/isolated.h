// Parsers that may not survive their input.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "orrery/v1/rigid.pb.h"

namespace orrery::assets {

struct Parser {
  std::function<v1::Body()> parse;  // A file gives a shape, and perhaps keyframes.
  size_t input_bytes = 0;           // Its limits of time and memory grow with this.
};

// Runs each parser in a child process, because some files make a library crash or spin. Several run at once.
// The message of an error is the cause, as that of a Failure is.
std::vector<absl::StatusOr<v1::Body>> RunIsolated(std::span<const Parser> parsers);

}  // namespace orrery::assets
