// The text of a token file, which the server and the command line must read alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace orrery {

inline constexpr size_t kMaxTokenFileBytes = 4 << 20, kMaxTokenBytes = 4000;

struct TokenLine {
  int64_t number = 0;              // from 1
  std::vector<std::string> words;  // the token, and what follows it
};

// The lines that have a token. A word that starts with "#" begins a comment.
std::vector<TokenLine> TokenLines(const std::string& text);

// Whether it is plain ASCII with no spaces, and no longer than kMaxTokenBytes.
bool IsWellFormedToken(const std::string& token);

}  // namespace orrery
