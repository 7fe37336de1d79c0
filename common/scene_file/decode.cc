#include <iconv.h>

#include <algorithm>

#include "absl/strings/str_cat.h"

#include "absl/cleanup/cleanup.h"
#include "common/scene_file/node.h"

namespace orrery::scene_file {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// By the byte order mark, or else by the zeros beside the first character, as in YAML 1.2, section 5.2.
const char* EncodingOf(std::string_view bytes) {
  if (bytes.starts_with("\0\0"sv)) return "UTF-32BE";
  if (bytes.size() >= 4 && bytes.substr(2, 2) == "\0\0"sv) return "UTF-32LE";
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) return "UTF-16BE";
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() >= 2 && bytes[1] == '\0')) return "UTF-16LE";
  return "UTF-8";
}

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
  const char* const encoding = EncodingOf(bytes);
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    throw Mistake(0, "", absl::StrCat("this system cannot read ", encoding));
  const absl::Cleanup closer = [converter] { iconv_close(converter); };
  std::string text(2 * bytes.size(), '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  // Each piece but the last may end within a character, which the next one then starts with.
  constexpr size_t kPiece = 1 << 16;
  for (bool goes_on = true; goes_on && in_left > 0;) {
    pacer.Spend(10 * kPiece);
    const size_t piece = std::min(in_left, kPiece);
    size_t piece_left = piece;
    iconv(converter, &in, &piece_left, &out, &out_left);
    in_left -= piece - piece_left;
    goes_on = piece_left < piece;
  }
  text.resize(text.size() - out_left);

  size_t start = 0;
  while (std::string_view(text).substr(start).starts_with(kByteOrderMark)) start += kByteOrderMark.size();
  text.erase(0, start);
  UnifyLineEnds(text, pacer);
  if (const size_t zero = text.find('\0'); zero != std::string::npos) {
    throw Mistake(LineAt(text, zero), "", "has a zero byte, so it is not text. A scene is JSON or YAML");
  }
  if (in_left > 0)
    throw Mistake(LineAt(text, text.size()), "",
                  absl::StrCat("is not valid ", encoding, " text. Save the file as UTF-8"));
  return text;
}

}  // namespace orrery::scene_file
