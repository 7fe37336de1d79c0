// Frames as lines of JSON and of CSV. Every number is the shortest that reads back as the same value of its
// type.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "orrery/v1/layout.pb.h"

namespace orrery::cli {

// One line with its newline, groups in the layout's order. `arrays` lists those to show, as "group.array".
absl::StatusOr<std::string> JsonLine(const v1::Layout& layout, const v1::Frame& frame,
                                     const std::vector<std::string>& arrays);

// Whether an array has one number for each copy of a system. Tables and plots follow the first.
bool IsSeries(const v1::ArrayLayout& array);

// The columns are step, time, and "group.name" for each series and diagnostic.
std::vector<std::pair<std::string, std::string>> CsvColumns(const v1::Layout& layout, const v1::Frame& frame);
std::string CsvHeader(const v1::Layout& layout);
std::string CsvRow(const v1::Layout& layout, const v1::Frame& frame);

// Text, quoted as it needs. What a spreadsheet would take for a formula gets an apostrophe.
std::string CsvCell(std::string text);

}  // namespace orrery::cli
