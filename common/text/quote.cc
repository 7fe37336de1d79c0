#include "common/text/quote.h"

#include <cstdint>

#include "absl/strings/str_format.h"
#include "common/text/unicode.h"

namespace orrery {
namespace {

bool Prints(const Character& c) {
  const bool control = c.code < 0x20 || (c.code >= 0x7f && c.code < 0xa0);
  const bool breaks_or_reorders =
      (c.code >= 0x2028 && c.code <= 0x202e) || (c.code >= 0x2066 && c.code <= 0x2069);
  return c.is_valid && !control && !breaks_or_reorders && c.code != 0xfeff;
}

// Moves the first character of `text` to `out`.
void MoveEscaped(std::string_view& text, std::string& out) {
  const Character c = FirstCharacter(text);
  if (Prints(c)) {
    out += text.substr(0, c.bytes);
  } else if (c.code == '\n') {
    out += "\\n";
  } else if (c.code == '\t') {
    out += "\\t";
  } else if (c.bytes == 1) {
    absl::StrAppendFormat(&out, "\\x%02x", uint32_t{c.code});
  } else {
    absl::StrAppendFormat(&out, "\\u%04x", uint32_t{c.code});
  }
  text.remove_prefix(c.bytes);
}

}  // namespace

bool IsPrintable(std::string_view text) {
  while (!text.empty()) {
    const Character c = FirstCharacter(text);
    if (!Prints(c)) return false;
    text.remove_prefix(c.bytes);
  }
  return true;
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) MoveEscaped(text, out);
  return out;
}

std::string Quote(std::string_view text, size_t max_characters) {
  std::string out = "\"";
  for (size_t count = 0; count < max_characters && !text.empty(); ++count) {
    if (text.front() == '"' || text.front() == '\\') out += '\\';
    MoveEscaped(text, out);
  }
  return out + (text.empty() ? "\"" : "...\"");
}

std::string Shortened(std::string_view text, size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  return std::string(WholeCharacters(text, most_bytes)) + "...";
}

}  // namespace orrery
