#include "server/physics/solver/archive.h"

#include <algorithm>

#include "server/physics/base/check.h"

namespace orrery {

namespace {

// Large enough to be compressed on several cores, and small beside any limit on memory.
constexpr size_t kPieceBytes = size_t{2} << 20U;

template <typename Number>
bool AreFinite(std::span<const std::byte> bytes) {
  bool are_finite = true;
  for (size_t at = 0; at < bytes.size(); at += sizeof(Number)) {
    Number number;
    std::memcpy(&number, &bytes[at], sizeof(number));
    are_finite &= std::isfinite(number);
  }
  return are_finite;
}

}  // namespace

bool Archive::HasCaches(std::string_view tag) {
  const ArrayFormat format{.is_cache = true};
  if (is_loading() && RowsIn(BlockName("layout", format), format) != tag.size()) return false;
  std::string stored(tag);
  Array("layout", kCache, std::span(stored));
  return stored == tag;
}

void Archive::Refuse(std::string_view name) const {
  throw ImpossibleState("its array \"" + group_ + "/" + std::string(name) +
                        "\" holds what no run of its scene can");
}

const std::string& Archive::BlockName(std::string_view name, const ArrayFormat& format) {
  return block_.assign(group_).append(format.is_cache ? "/~" : "/").append(name);
}

size_t Archive::Count(std::string_view name, const ArrayFormat& format, size_t own, size_t most) {
  const size_t count = is_loading() ? RowsIn(BlockName(name, format), format).value_or(0) : own;
  Require(count <= most, name);
  return count;
}

void Archive::Move(std::string_view name, const ArrayFormat& format, std::span<std::byte> rows) {
  Continue(rows);
  if (format.is_cache || !format.units.must_be_finite) return;
  for (size_t first = 0; first < rows.size(); first += kChunkBytes) {
    const std::span<std::byte> part = rows.subspan(first, std::min(kChunkBytes, rows.size() - first));
    YieldPoint(part.size() / 4);
    if (format.type == NumberType::kFloat32) Require(AreFinite<float>(part), name);
    if (format.type == NumberType::kFloat64) Require(AreFinite<double>(part), name);
  }
}

void Archive::Transfer(std::string_view name, const ArrayFormat& format, std::span<std::byte> rows) {
  ORRERY_DCHECK(rows.size() % format.row_bytes() == 0);
  Open(BlockName(name, format), format, rows.size() / format.row_bytes());
  Move(name, format, rows);
}

void Archive::TransferPieces(std::string_view name, const ArrayFormat& format, size_t count,
                             absl::FunctionRef<void(size_t, std::span<std::byte>)> copy) {
  Open(BlockName(name, format), format, count);
  const size_t row_bytes = format.row_bytes(), rows_at_once = 1 + kPieceBytes / row_bytes;
  for (size_t first = 0; first < count; first += rows_at_once) {
    const size_t bytes = std::min(rows_at_once, count - first) * row_bytes;
    if (piece_.size() < bytes) piece_ = std::vector<std::byte>(bytes);
    const std::span<std::byte> rows(piece_.data(), bytes);
    if (!is_loading()) copy(first, rows);
    Move(name, format, rows);
    if (is_loading()) copy(first, rows);
  }
}

}  // namespace orrery
