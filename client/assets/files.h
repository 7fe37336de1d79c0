// Reading files that may be broken.
#pragma once

#include <exception>
#include <filesystem>
#include <string>

#include "absl/functional/function_ref.h"

namespace orrery::assets {

// Everything in this folder but EmbedFiles throws it.
struct Failure : std::exception {
  explicit Failure(std::string cause, std::string field = "file")
      : cause(std::move(cause)), field(std::move(field)) {}
  const char* what() const noexcept override { return cause.c_str(); }

  std::string cause;
  std::string field;  // of the mesh or the robot
};

std::string ReadBytes(const std::filesystem::path& path);

// Without a byte order mark, and with "\n" at the ends of lines. Comments and names may be in any 8-bit
// encoding.
std::string AsText(std::string bytes);

// Runs a library's parser in a child process, because some files make them crash or spin.
std::string Isolated(absl::FunctionRef<std::string()> parse, size_t input_bytes);

}  // namespace orrery::assets
