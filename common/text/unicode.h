// Encodings and code points, by ICU.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace orrery {

struct Character {
  char32_t code = 0;  // The code point, or the first byte if that starts no valid UTF-8.
  size_t bytes = 1;
  bool is_valid = false;
};

// Reads the first character of UTF-8 text, which must not be empty.
Character FirstCharacter(std::string_view text);

// Returns the longest start of UTF-8 text that has at most so many bytes and ends between two characters.
std::string_view WholeCharacters(std::string_view text, size_t most_bytes);

// Tells whether the bytes start with the byte order mark of UTF-16 or UTF-32.
bool HasWideByteOrderMark(std::string_view bytes);

struct DecodedText {
  std::string text;       // It is UTF-8 with no byte order mark, and ends before the first invalid byte.
  std::string encoding;   // This is what the bytes were taken for, such as "UTF-16LE".
  bool is_valid = false;  // This tells whether all the bytes were valid in that encoding.
};

// Converts UTF-8, UTF-16 or UTF-32, with or without a byte order mark. It works in pieces, and gives the size
// of each in bytes to `after_piece`, which may block or throw.
DecodedText DecodeText(std::string_view bytes, const std::function<void(size_t)>& after_piece = nullptr);

}  // namespace orrery
