// Ids and tokens that cannot be guessed.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace orrery {

// 128 bits from the system, as 32 hexadecimal digits.
std::string RandomSecret();
bool IsRandomSecret(std::string_view text);

// Secrets are compared by their SHA-256, in a time that tells nothing of where they differ.
class Digest {
 public:
  explicit Digest(std::string_view secret);

  bool Matches(const Digest& other) const;
  std::string Hex() const;

 private:
  std::array<unsigned char, 32> bytes_ = {};
};

}  // namespace orrery
