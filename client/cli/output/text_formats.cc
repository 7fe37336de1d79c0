#include "client/cli/output/text_formats.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/array_view.h"

namespace orrery::cli {
namespace {

// Counts keep all their digits: 100000, not 1e+05.
template <typename T>
void AppendNumber(T value, std::string& out, const char* not_finite = "null") {
  std::array<char, 32> digits;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  if (!std::isfinite(value)) {
    out += not_finite;
  } else if (value == 0 && std::signbit(value)) {
    out += "-0.0";
  } else if (std::abs(value) < 1e15 && value == std::floor(value)) {
    out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), static_cast<int64_t>(value)).ptr);
  } else {
    out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  }
}

void AppendString(const std::string& text, std::string& out) {
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += static_cast<unsigned char>(c) < ' ' ? absl::StrFormat("\\u%04x", c) : std::string(1, c);
  }
  out += '"';
}

void AppendKey(const std::string& name, std::string& out) {
  if (out.back() != '{') out += ", ";
  AppendString(name, out);
  out += ": ";
}

// Nested lists along the axes from `axis` on, starting at element `next`.
void AppendArray(const v1::Array& array, const ArrayView& view, int axis, size_t& next, std::string& out) {
  if (axis == array.shape_size()) {
    const double value = view[next++];
    return view.type() == v1::ELEMENT_TYPE_FLOAT32 ? AppendNumber(static_cast<float>(value), out)
                                                   : AppendNumber(value, out);
  }
  out += '[';
  for (int64_t i = 0; i < array.shape(axis); ++i) {
    if (i > 0) out += ", ";
    AppendArray(array, view, axis + 1, next, out);
  }
  out += ']';
}

double DiagnosticOf(const v1::Frame& frame, const std::string& group, const std::string& name) {
  const auto found = frame.groups().find(group);
  if (found == frame.groups().end() || !found->second.diagnostics().contains(name))
    return std::numeric_limits<double>::quiet_NaN();
  return found->second.diagnostics().at(name);
}

}  // namespace

absl::StatusOr<std::string> JsonLine(const v1::Layout& layout, const v1::Frame& frame,
                                     const std::vector<std::string>& arrays) {
  std::string out = absl::StrCat("{\"step\": ", frame.step(), ", \"time\": ");
  AppendNumber(frame.time(), out);
  AppendKey("hash", out);
  AppendString(frame.hash(), out);
  AppendKey("compute_seconds", out);
  AppendNumber(frame.compute_seconds(), out);
  out += ", \"groups\": {";
  for (const v1::GroupLayout& group : layout.groups()) {
    AppendKey(group.name(), out);
    out += '{';
    for (const v1::ArrayLayout& array : group.arrays()) {
      if (std::ranges::count(arrays, absl::StrCat(group.name(), ".", array.name())) == 0) continue;
      const absl::StatusOr<ArrayView> view = ArrayView::Of(frame, group.name(), array.name());
      if (!view.ok()) return view.status();
      AppendKey(array.name(), out);
      size_t next = 0;
      AppendArray(frame.groups().at(group.name()).arrays().at(array.name()), *view, 0, next, out);
    }
    out += '}';
  }
  out += "}, \"diagnostics\": {";
  for (const v1::GroupLayout& group : layout.groups()) {
    AppendKey(group.name(), out);
    out += '{';
    for (const v1::DiagnosticLayout& diagnostic : group.diagnostics()) {
      AppendKey(diagnostic.name(), out);
      AppendNumber(DiagnosticOf(frame, group.name(), diagnostic.name()), out);
    }
    out += '}';
  }
  out += "}}\n";
  return out;
}

bool IsSeries(const v1::ArrayLayout& array) {
  return array.sent_by_default() && array.shape_size() == 1 && array.type() == v1::ELEMENT_TYPE_FLOAT64;
}

std::string CsvCell(std::string text) {
  const size_t first = text.find_first_not_of(' ');
  if (first != std::string::npos && text.find_first_of("=+-@\t\r", first) == first) text.insert(0, "'");
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

std::vector<std::pair<std::string, std::string>> CsvColumns(const v1::Layout& layout,
                                                            const v1::Frame& frame) {
  std::vector<std::pair<std::string, std::string>> columns = {{"step", absl::StrCat(frame.step())}};
  const auto add = [&](std::string name, double value) {
    AppendNumber(value, columns.emplace_back(std::move(name), "").second, "");
  };
  add("time", frame.time());
  for (const v1::GroupLayout& group : layout.groups()) {
    for (const v1::ArrayLayout& array : group.arrays()) {
      if (!IsSeries(array)) continue;
      const auto view = ArrayView::Of(frame, group.name(), array.name());
      add(absl::StrCat(group.name(), ".", array.name()), view.ok() && view->rows() > 0 ? (*view)[0] : NAN);
    }
    for (const v1::DiagnosticLayout& diagnostic : group.diagnostics())
      add(absl::StrCat(group.name(), ".", diagnostic.name()),
          DiagnosticOf(frame, group.name(), diagnostic.name()));
  }
  return columns;
}

std::string CsvHeader(const v1::Layout& layout) {
  return absl::StrJoin(CsvColumns(layout, {}), ",",
                       [](std::string* out, const auto& column) { *out += CsvCell(column.first); }) +
         '\n';
}

std::string CsvRow(const v1::Layout& layout, const v1::Frame& frame) {
  return absl::StrJoin(CsvColumns(layout, frame), ",",
                       [](std::string* out, const auto& column) { *out += column.second; }) +
         '\n';
}

}  // namespace orrery::cli
