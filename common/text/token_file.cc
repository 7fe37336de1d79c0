#include "common/text/token_file.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace orrery {

std::vector<TokenLine> TokenLines(const std::string& text) {
  std::vector<TokenLine> lines;
  int64_t number = 0;
  for (const absl::string_view line : absl::StrSplit(absl::StripPrefix(text, "\xef\xbb\xbf"), '\n')) {
    ++number;
    std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    words.erase(std::ranges::find_if(words, [](const std::string& word) { return word[0] == '#'; }),
                words.end());
    if (!words.empty()) lines.push_back({number, std::move(words)});
  }
  return lines;
}

bool IsWellFormedToken(const std::string& token) {
  return token.size() <= kMaxTokenBytes && std::ranges::all_of(token, absl::ascii_isgraph);
}

}  // namespace orrery
