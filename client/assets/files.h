// Reading files that may be broken.
#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <string>

namespace orrery::assets {

// Everything in this folder but EmbedFiles throws it.
struct Failure : std::exception {
  explicit Failure(std::string cause, std::string field = "file")
      : cause(std::move(cause)), field(std::move(field)) {}
  const char* what() const noexcept override { return cause.c_str(); }

  std::string cause;
  std::string field;  // of the mesh or the robot
};

// Gives errno as the cause.
Failure SystemFailure();

std::string ReadBytes(const std::filesystem::path& path);

// Reads the number at `offset`, all four bytes of which must be there.
uint32_t LittleEndian32(const std::string& bytes, size_t offset);

// Without a byte order mark, and with "\n" at the ends of lines. Comments and names may be in any 8-bit
// encoding.
std::string AsText(std::string bytes);

}  // namespace orrery::assets
