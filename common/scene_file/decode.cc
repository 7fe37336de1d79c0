#include <algorithm>

#include "absl/strings/str_cat.h"
#include "common/scene_file/node.h"
#include "common/text/unicode.h"

namespace orrery::scene_file {
namespace {

// "\r\n" and "\r" become "\n".
void UnifyLineEnds(std::string& text, Pacer& pacer) {
  size_t kept = std::min(text.find('\r'), text.size());
  for (size_t i = kept; i < text.size(); ++i) {
    pacer.Spend(2);
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    text[kept++] = text[i] == '\r' ? '\n' : text[i];
  }
  text.resize(kept);
}

int LineAt(std::string_view text, size_t offset) {
  return static_cast<int>(std::ranges::count(text.substr(0, offset), '\n')) + 1;
}

}  // namespace

std::string Decode(const std::string& bytes, Pacer pacer) {
  DecodedText decoded = DecodeText(bytes, [&](size_t piece_bytes) { pacer.Spend(10 * piece_bytes); });
  std::string text = std::move(decoded.text);
  UnifyLineEnds(text, pacer);
  if (const size_t zero = text.find('\0'); zero != std::string::npos) {
    throw Mistake(LineAt(text, zero), "", "has a zero byte, so it is not text. A scene is JSON or YAML");
  }
  if (!decoded.is_valid)
    throw Mistake(LineAt(text, text.size()), "",
                  absl::StrCat("is not valid ", decoded.encoding, " text. Save the file as UTF-8"));
  return text;
}

}  // namespace orrery::scene_file
