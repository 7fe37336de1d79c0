// Reads a table of measurements against time from a CSV file, as people save one.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace orrery::cli {

// The values of one quantity, with an entry for each time. A value that is missing is NaN.
struct Measured {
  std::string heading;
  std::vector<double> values;
  std::vector<double> sigmas;  // Their standard deviations. It is empty if the file has none.
};

struct Measurements {
  std::vector<double> times;  // In the file's order.
  std::vector<Measured> columns;
  std::vector<std::string> unused;  // The other headings.
};

struct TableForm {
  std::vector<std::string> headings;  // Those that are wanted, wherever the file has them.
  std::string time;                   // If it is empty, the column is "t", "time" or else the first.
  std::string decimal_mark;           // If it is empty, the file's numbers decide.
};

// The heading of a column of `measurements` is one of the form's. An error names the file and the line.
absl::StatusOr<Measurements> ReadMeasurements(const std::string& path, const TableForm& form);

}  // namespace orrery::cli
