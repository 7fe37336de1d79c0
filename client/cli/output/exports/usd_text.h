// Values as a .usda file spells them.
#pragma once

#include <charconv>
#include <string>

#include "absl/strings/str_replace.h"
#include "client/cli/render/geometry.h"
#include "common/array_view.h"
#include "common/text/quote.h"

namespace orrery::cli::usd {

template <typename T>
void AppendNumber(T value, std::string& out) {
  std::array<char, 32> digits{};
  if (value != value) return void(out += "nan");  // NOLINT(misc-redundant-expression)
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

// `count` tuples of `columns` numbers, where value(i) is the i-th of all.
template <typename Value>
std::string List(size_t count, size_t columns, const Value& value) {
  std::string out = "[";
  for (size_t i = 0; i < count * columns; ++i) {
    if (i > 0) out += ',';
    if (columns > 1 && i % columns == 0) out += '(';
    AppendNumber(value(i), out);
    if (columns > 1 && i % columns == columns - 1) out += ')';
  }
  return out += ']';
}

inline std::string Floats(const ArrayView& array, size_t columns) {
  return List(array.size() / columns, columns, [&](size_t i) { return static_cast<float>(array[i]); });
}
inline std::string Floats(const std::vector<render::Vec>& vectors) {
  return List(vectors.size(), 3,
              [&](size_t i) { return static_cast<float>(vectors[i / 3][static_cast<int>(i % 3)]); });
}
inline std::string Integers(const ArrayView& array) {
  return List(array.size(), 1, [&](size_t i) { return static_cast<int64_t>(array[i]); });
}
inline std::string Integers(const std::vector<uint32_t>& values) {
  return List(values.size(), 1, [&](size_t i) { return values[i]; });
}
inline std::string Repeated(size_t count, int value) {
  return List(count, 1, [&](size_t /*i*/) { return value; });
}

template <typename T>
std::string Tuple(std::initializer_list<T> values) {
  const std::string list = List(1, values.size(), [&](size_t i) { return values.begin()[i]; });
  return list.substr(1, list.size() - 2);
}

inline std::string Text(const std::string& text) {
  return "\"" + absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}}) + "\"";
}

}  // namespace orrery::cli::usd
