#include "server/session/secrets.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <sys/random.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "absl/strings/escaping.h"

namespace orrery {

std::string RandomSecret() {
  std::array<char, 16> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0)
    throw std::system_error(errno, std::generic_category(), "getentropy");
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

bool IsRandomSecret(std::string_view text) {
  return text.size() == 32 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Digest::Digest(std::string_view secret) {
  // Two digests that were left as zeros would match.
  if (SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), bytes_.data()) == nullptr)
    std::abort();
}

bool Digest::Matches(const Digest& other) const {
  return CRYPTO_memcmp(bytes_.data(), other.bytes_.data(), bytes_.size()) == 0;
}

std::string Digest::Hex() const {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes_.data()), bytes_.size()});
}

}  // namespace orrery
