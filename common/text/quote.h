// Users' text in messages: it must not move a terminal's cursor, break a line or be invalid UTF-8.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace orrery {

// Whether the text is valid UTF-8 with no control character, line separator or mark that reorders text.
bool IsPrintable(std::string_view text);

// The text with everything unprintable escaped, as in \n, \x1b or \u202e.
std::string Printable(std::string_view text);

// The same in double quotes, with quotes and backslashes escaped too, and cut with "..." after
// `max_characters`.
std::string Quote(std::string_view text, size_t max_characters = 64);

// Valid UTF-8 of at most so many bytes, followed by "..." if that is not all of it.
std::string Shortened(std::string_view text, size_t most_bytes);

}  // namespace orrery
