#include "common/text/quote.h"

#include <array>
#include <bit>
#include <cstdint>

#include "absl/strings/str_format.h"

namespace orrery {
namespace {

struct Character {
  uint32_t code = 0;  // the code point, or the byte when it is not valid
  size_t bytes = 1;
  bool valid = false;
};

// UTF-8 as in RFC 3629: no overlong forms and no surrogates.
Character FirstOf(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return {lead, 1, true};
  const Character invalid = {lead, 1, false};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return invalid;
  uint32_t code = lead & (0x7fU >> bytes);
  for (size_t i = 1; i < bytes; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xc0U) != 0x80) return invalid;
    code = code << 6U | (next & 0x3fU);
  }
  constexpr std::array<uint32_t, 5> kSmallest = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kSmallest[bytes] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return invalid;
  return {code, bytes, true};
}

bool Prints(const Character& c) {
  const bool control = c.code < 0x20 || (c.code >= 0x7f && c.code < 0xa0);
  const bool breaks_or_reorders =
      (c.code >= 0x2028 && c.code <= 0x202e) || (c.code >= 0x2066 && c.code <= 0x2069);
  return c.valid && !control && !breaks_or_reorders && c.code != 0xfeff;
}

// Moves the first character of `text` to `out`.
void MoveEscaped(std::string_view& text, std::string& out) {
  const Character c = FirstOf(text);
  if (Prints(c)) {
    out += text.substr(0, c.bytes);
  } else if (c.code == '\n') {
    out += "\\n";
  } else if (c.code == '\t') {
    out += "\\t";
  } else if (c.bytes == 1) {
    absl::StrAppendFormat(&out, "\\x%02x", c.code);
  } else {
    absl::StrAppendFormat(&out, "\\u%04x", c.code);
  }
  text.remove_prefix(c.bytes);
}

}  // namespace

bool IsPrintable(std::string_view text) {
  while (!text.empty()) {
    const Character c = FirstOf(text);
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
  while (most_bytes > 0 && (text[most_bytes] & 0xc0) == 0x80) --most_bytes;
  return std::string(text.substr(0, most_bytes)) + "...";
}

}  // namespace orrery
