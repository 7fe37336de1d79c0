#include "server/world/snapshot/archives.h"

#include <cfloat>
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"

namespace orrery {

namespace {

// It starts a canonical block. The unit's name follows, and then the scales and the offsets if it has them.
struct ArrayHeader {
  NumberType type;
  uint8_t is_scaled;
  uint16_t unit_bytes;
  uint32_t columns;
};

bool HaveOneScale(const Units& a, const Units& b) {
  bool are_equal = true;
  for (int axis = 0; axis < 3; ++axis)
    are_equal &= a.scale[axis] == b.scale[axis] && a.offset[axis] == b.offset[axis];
  return are_equal;
}

bool IsFloat(NumberType type) { return type == NumberType::kFloat32 || type == NumberType::kFloat64; }

template <typename T>
void AppendBytes(const T& value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

double ReadNumber(NumberType type, const std::byte* from) {
  float narrow = 0;
  double wide = 0;
  std::memcpy(type == NumberType::kFloat32 ? static_cast<void*>(&narrow) : &wide, from, SizeOf(type));
  return type == NumberType::kFloat32 ? narrow : wide;
}

void WriteNumber(double value, NumberType type, std::byte* to) {
  const auto narrow = static_cast<float>(std::abs(value) > FLT_MAX ? value * HUGE_VAL : value);
  std::memcpy(to, type == NumberType::kFloat32 ? static_cast<const void*>(&narrow) : &value, SizeOf(type));
}

[[noreturn]] void RefuseBlock(const std::string& block, const std::string& fault) {
  throw ImpossibleState(absl::StrCat("its array ", Quote(block), " ", fault));
}

}  // namespace

void Saver::Open(const std::string& block, const ArrayFormat& format, size_t rows) {
  std::string start;
  if (!format.is_cache) {
    const Units& units = format.units;
    const bool is_scaled = !HaveOneScale(units, Units());
    AppendBytes(ArrayHeader{format.type, is_scaled, static_cast<uint16_t>(units.name.size()), format.columns},
                start);
    start.append(units.name);
    if (is_scaled) AppendBytes(std::array{units.scale, units.offset}, start);
  }
  SnapshotFailure::Check(writer_.Begin(block, start.size() + rows * format.row_bytes()));
  SnapshotFailure::Check(writer_.Append(std::as_bytes(std::span(start))));
}

void Saver::Continue(std::span<std::byte> rows) { SnapshotFailure::Check(writer_.Append(rows)); }

Restorer::Restorer(snapshot::Reader& reader, Executor& executor)
    : Archive(/*is_loading=*/true, executor), reader_(reader) {
  SnapshotFailure::Check(reader_.Index());
}

template <typename T>
void Restorer::Take(T& value) {
  SnapshotFailure::Check(reader_.Take(std::as_writable_bytes(std::span(&value, 1))));
}

// It leaves the reader at the block's first row.
std::optional<size_t> Restorer::RowsIn(const std::string& block, const ArrayFormat& format) {
  const absl::StatusOr<std::optional<size_t>> size = reader_.Seek(block);
  SnapshotFailure::Check(size.status());
  if (!*size) return std::nullopt;
  stored_ = wanted_ = format;
  size_t start = 0;
  if (!format.is_cache) {
    ArrayHeader header{};
    Take(header);
    std::string unit(header.unit_bytes, 0);
    SnapshotFailure::Check(reader_.Take(std::as_writable_bytes(std::span(unit))));
    std::array<Vec3, 2> scaling = {Vec3{1, 1, 1}, Vec3()};
    if (header.is_scaled != 0) Take(scaling);
    start = sizeof(header) + unit.size() + (header.is_scaled != 0 ? sizeof(scaling) : 0);
    stored_ = {header.type, header.columns, Units("", scaling[0], scaling[1])};
    if (header.columns != format.columns || unit != format.units.name)
      RefuseBlock(block, "has other columns or units than its name says");
  }
  converts_ = stored_.type != format.type || !HaveOneScale(stored_.units, format.units);
  if (converts_ && !(IsFloat(stored_.type) && IsFloat(format.type))) RefuseBlock(block, "has the wrong type");
  if (**size < start || (**size - start) % stored_.row_bytes() != 0) RefuseBlock(block, "ends within a row");
  return (**size - start) / stored_.row_bytes();
}

void Restorer::Open(const std::string& block, const ArrayFormat& format, size_t rows) {
  const std::optional<size_t> stored = RowsIn(block, format);
  if (!stored) RefuseBlock(block, "is missing");
  if (*stored != rows)
    RefuseBlock(block, absl::StrCat("has ", *stored, " rows, where its scene needs ", rows));
}

void Restorer::Continue(std::span<std::byte> rows) {
  if (converts_) return Convert(rows);
  SnapshotFailure::Check(reader_.Take(rows));
}

void Restorer::Convert(std::span<std::byte> rows) {
  const size_t from_size = SizeOf(stored_.type), to_size = SizeOf(wanted_.type);
  std::array<std::byte, sizeof(double)> number;
  for (size_t i = 0; i < rows.size() / to_size; ++i) {
    YieldPoint(50);
    SnapshotFailure::Check(reader_.Take(std::span(number).first(from_size)));
    const auto axis = static_cast<int>(i % wanted_.columns % 3);
    const double from_offset = stored_.units.scale[axis] * ReadNumber(stored_.type, number.data()) +
                               (stored_.units.offset[axis] - wanted_.units.offset[axis]);
    WriteNumber(from_offset / wanted_.units.scale[axis], wanted_.type, &rows[i * to_size]);
  }
}

}  // namespace orrery
