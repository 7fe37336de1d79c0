#include "client/cli/fit/measurements.h"

#include <csv.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <regex>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/files.h"
#include "common/text/quote.h"
#include "common/text/unicode.h"

namespace orrery::cli {
namespace {

constexpr size_t kMaxTableBytes = 32 << 20, kMaxTableRows = 100'000, kLongestNumber = 100;

struct Record {
  size_t line;
  std::vector<std::string> cells;
  bool is_comment = false;

  std::string Cell(size_t column) const { return column < cells.size() ? cells[column] : ""; }
};

// Leaves out the records that are empty.
std::vector<Record> Records(std::string_view text, char delimiter) {
  struct Reader {
    std::vector<Record> records;
    Record next = {1, {}};
    size_t line = 1;
  } reader;
  const auto on_cell = [](void* data, size_t size, void* context) {
    Reader& own = *static_cast<Reader*>(context);
    const std::string cell = size > 0 ? std::string(static_cast<const char*>(data), size) : "";
    own.line += std::ranges::count(cell, '\n');
    own.next.cells.emplace_back(absl::StripAsciiWhitespace(cell));
  };
  const auto on_end = [](int /*terminator*/, void* context) {
    Reader& own = *static_cast<Reader*>(context);
    if (!std::ranges::all_of(own.next.cells, &std::string::empty)) own.records.push_back(std::move(own.next));
    own.next = {++own.line, {}};
  };
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, delimiter);
  csv_parse(&parser, text.data(), text.size(), on_cell, on_end, &reader);
  csv_fini(&parser, on_cell, on_end, &reader);
  csv_free(&parser);
  return std::move(reader.records);
}

// A heading may have a unit in brackets after it, or a group's name before it, as `run` writes one.
std::optional<size_t> FindColumn(const Record& header, const std::string& name) {
  for (size_t i = 0; i < header.cells.size(); ++i) {
    if (header.cells[i] == name) return i;
  }
  for (size_t i = 0; i < header.cells.size(); ++i) {
    const std::string bare(
        absl::StripAsciiWhitespace(header.cells[i].substr(0, header.cells[i].find_first_of("(["))));
    if (bare == name || bare.ends_with("." + name)) return i;
  }
  return std::nullopt;
}

// Another case is a match too, unless that tells two of the names apart.
std::optional<size_t> FindColumn(Record header, const std::string& name,
                                 const std::vector<std::string>& names) {
  if (const std::optional<size_t> exact = FindColumn(header, name)) return exact;
  if (std::ranges::any_of(names, [&](const std::string& other) {
        return other != name && absl::EqualsIgnoreCase(other, name);
      }))
    return std::nullopt;
  for (std::string& cell : header.cells) absl::AsciiStrToLower(&cell);
  return FindColumn(header, absl::AsciiStrToLower(name));
}

// The header and the rows under it, or none. The header is the first record that has a wanted heading beside
// another.
std::vector<Record> FindTable(std::string_view text, const std::vector<std::string>& headings) {
  std::vector<Record> best;
  for (const char delimiter : {',', ';', '\t', '|'}) {
    std::vector<Record> records = Records(text, delimiter);
    // A header may be written as a comment.
    for (Record& record : records) {
      record.is_comment =
          record.cells[0].starts_with("# ") || (record.cells[0].starts_with('#') && record.cells.size() == 1);
      if (record.is_comment) record.cells[0].erase(0, 2);
    }
    const auto is_header = [&](const Record& record) {
      return std::ssize(record.cells) - std::ranges::count(record.cells, "") > 1 &&
             std::ranges::any_of(headings, [&](const std::string& name) {
               return FindColumn(record, name, headings).has_value();
             });
    };
    const auto last = records.begin() + std::min<ptrdiff_t>(std::ssize(records), 100);
    auto header = std::find_if(records.begin(), last, is_header);
    while (last - header > 1 && is_header(header[1])) ++header;
    if (header == last || (!best.empty() && header->cells.size() <= best[0].cells.size())) continue;
    best.assign(std::make_move_iterator(header), std::make_move_iterator(records.end()));
  }
  return best;
}

class NumberReader {
 public:
  explicit NumberReader(std::string mark) : mark_(std::move(mark)) {}

  // A number that can be read in only one way decides the decimal mark for the file.
  void Look(const std::string& cell) {
    const std::optional<double> with_point = Parse(cell, true), with_comma = Parse(cell, false);
    if (mark_.empty() && with_point.has_value() != with_comma.has_value()) mark_ = with_point ? "." : ",";
  }

  // `is_point_usual` settles "1.234" where nothing in the file does.
  absl::StatusOr<double> Read(const std::string& cell, bool is_point_usual) const {
    for (const char* missing : {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}) {
      if (absl::EqualsIgnoreCase(cell, missing)) return NAN;
    }
    const std::optional<double> value = Parse(cell, mark_ != ",");
    if (!value)
      return absl::InvalidArgumentError(absl::StrCat(
          Quote(cell), " is not a number",
          Parse(cell, mark_ == ",") ? absl::StrCat(" with the decimal mark of the others, \"", mark_, "\"")
                                    : ""));
    if (mark_.empty() && value != Parse(cell, false) && !(is_point_usual && !absl::StrContains(cell, ',')))
      return absl::InvalidArgumentError(
          absl::StrCat(Quote(cell), " can be read in two ways. Give --decimal-mark . or --decimal-mark ,"));
    return *value;
  }

 private:
  std::optional<double> Parse(const std::string& cell, bool has_point) const {
    if (cell.size() > kLongestNumber) return std::nullopt;
    std::string text = cell;
    for (char& c : text) c = has_point ? c : c == ',' ? '.' : c == '.' ? ',' : c;
    double value = 0;
    if (text.find_first_of(", '") != std::string::npos && std::regex_match(text, grouped_))
      absl::StrReplaceAll({{",", ""}, {" ", ""}, {"'", ""}}, &text);
    return absl::SimpleAtod(text, &value) && std::isfinite(value) ? std::optional(value) : std::nullopt;
  }

  std::string mark_;
  const std::regex grouped_{R"([-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?)"};
};

absl::StatusOr<std::string> ReadTableText(const std::string& path) {
  const absl::StatusOr<std::string> bytes = ReadFile(path, kMaxTableBytes + 1);
  if (!bytes.ok()) return absl::InvalidArgumentError(bytes.status().message());
  if (bytes->size() > kMaxTableBytes)
    return absl::InvalidArgumentError(path + ": a table has at most 32 MiB");
  const DecodedText decoded = DecodeText(*bytes);
  if (!decoded.is_valid) {
    return absl::InvalidArgumentError(absl::StrCat(path, ":", 1 + std::ranges::count(decoded.text, '\n'),
                                                   ": this is not ", decoded.encoding,
                                                   " text. Save the table as CSV in UTF-8"));
  }
  return absl::StrReplaceAll(
      decoded.text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\u2212", "-"}, {"\u00A0", " "}, {"\u202F", " "}});
}

// Where the numbers of a column of the file go.
struct Target {
  size_t column;
  std::vector<double>* values;
};

absl::StatusOr<std::vector<Target>> ChooseColumns(const Record& header, const TableForm& form,
                                                  Measurements& out) {
  std::optional<size_t> time;
  for (const std::string& name :
       form.time.empty() ? std::vector<std::string>{"time", "t"} : std::vector{form.time}) {
    // "T" is mostly a temperature.
    if (!time) time = name == "t" ? FindColumn(header, name) : FindColumn(header, name, form.headings);
  }
  if (!time && !form.time.empty())
    return absl::InvalidArgumentError(absl::StrCat("--time: no column is called ", Quote(form.time)));
  // Times with another heading come first, or are all that the system does not name.
  std::vector<size_t> named, others;
  for (size_t i = 0; i < header.cells.size(); ++i) {
    if (header.cells[i].empty()) continue;
    named.push_back(i);
    if (std::ranges::none_of(form.headings, [&](const std::string& name) {
          return FindColumn(header, name, form.headings) == i;
        }))
      others.push_back(i);
  }
  std::vector<Target> targets = {{time.value_or(others.size() == 1 ? others[0] : named[0]), &out.times}};
  out.columns.reserve(form.headings.size());
  for (const std::string& name : form.headings) {
    const std::optional<size_t> column = FindColumn(header, name, form.headings);
    if (!column) continue;
    if (*column == targets[0].column)
      return absl::InvalidArgumentError("no column is called t or time. Name the times' column with --time");
    if (std::ranges::count(header.cells, header.cells[*column]) > 1)
      return absl::InvalidArgumentError(absl::StrCat("two columns are called ", Quote(name),
                                                     ". Put repeated measurements in rows of their own"));
    Measured& measured = out.columns.emplace_back(Measured{name});
    targets.push_back({*column, &measured.values});
    if (const std::optional<size_t> sigma = FindColumn(header, name + "_sigma", {}))
      targets.push_back({*sigma, &measured.sigmas});
  }
  for (size_t i = 0; i < header.cells.size(); ++i) {
    if (!header.cells[i].empty() && std::ranges::count(targets, i, &Target::column) == 0)
      out.unused.push_back(header.cells[i]);
  }
  return targets;
}

absl::Status ReadRow(const Record& header, const Record& row, const std::vector<Target>& targets,
                     const NumberReader& numbers, bool is_point_usual, Measurements& out) {
  for (size_t i = header.cells.size(); i < row.cells.size(); ++i) {
    if (!row.cells[i].empty())
      return absl::InvalidArgumentError(
          "the row has more cells than the header. A number with a comma in it needs quotes");
  }
  for (const Target& target : targets) {
    const absl::StatusOr<double> value = numbers.Read(row.Cell(target.column), is_point_usual);
    if (!value.ok())
      return absl::InvalidArgumentError(
          absl::StrCat("column ", Quote(header.cells[target.column]), ": ", value.status().message()));
    target.values->push_back(*value);
  }
  if (!(out.times.back() >= 0))
    return absl::InvalidArgumentError(absl::StrCat("column ", Quote(header.cells[targets[0].column]),
                                                   ": each row needs a time, of 0 or more"));
  for (const Measured& measured : out.columns) {
    if (!measured.sigmas.empty() && !std::isnan(measured.values.back()) && !(measured.sigmas.back() > 0))
      return absl::InvalidArgumentError(absl::StrCat("column ", Quote(measured.heading + "_sigma"),
                                                     ": each value needs a standard deviation above 0"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Measurements> ReadMeasurements(const std::string& path, const TableForm& form) {
  const absl::StatusOr<std::string> text = ReadTableText(path);
  if (!text.ok()) return text.status();
  std::vector<Record> rows = FindTable(*text, form.headings);
  if (rows.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        path, ": no header has a column of times and one of these: ", absl::StrJoin(form.headings, ", "),
        ". Rename a column, or give --column HEADING=FORMULA"));
  }
  const Record header = rows[0];
  std::erase_if(rows, [&](const Record& row) { return row.cells == header.cells || row.is_comment; });
  const auto is_unit = [](const std::string& cell) { return cell.find_first_of("0123456789") > 0; };
  if (!rows.empty() && std::ranges::all_of(rows[0].cells, is_unit)) rows.erase(rows.begin());
  const auto at = [&](const Record& record, const absl::Status& status) {
    return absl::InvalidArgumentError(absl::StrCat(path, ":", record.line, ": ", status.message()));
  };
  if (rows.empty() || rows.size() > kMaxTableRows)
    return at(header, absl::InvalidArgumentError("a table needs from 1 to 100,000 rows under its header"));

  Measurements out;
  const absl::StatusOr<std::vector<Target>> targets = ChooseColumns(header, form, out);
  if (!targets.ok()) return at(header, targets.status());
  NumberReader numbers(form.decimal_mark);
  for (const Record& row : rows) {
    for (const Target& target : *targets) numbers.Look(row.Cell(target.column));
  }
  // Semicolons are for the lands where a point groups thousands.
  const bool is_point_usual = std::ranges::count(*text, ';') < std::ssize(rows);
  for (const Record& row : rows) {
    if (const absl::Status status = ReadRow(header, row, *targets, numbers, is_point_usual, out);
        !status.ok())
      return at(row, status);
  }
  return out;
}

}  // namespace orrery::cli
