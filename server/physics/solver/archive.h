// Saves a solver's state to a snapshot, or loads it from one. One function, VisitState, lists the state for
// both directions.
//
// The state has two tiers.
// - Canonical state is named arrays in SI units, with rows in order of id. It does not depend on how the
//   solver keeps its data, so every later release can go on from it. An array never changes its meaning.
// - Caches are whatever else it takes to go on with the same bits: sort orders, contact pairs, warm starts.
//   They are raw records under a layout tag. If the tag is not the solver's own, it rebuilds them.
//
// The checks also run on saving, so that nothing is written that could not be opened.
#pragma once

#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/parallel/executor.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/solver/sanity.h"

namespace orrery {

// Thrown for a state that no simulation of the scene could have. If it was being loaded, the solver must be
// discarded.
class ImpossibleState : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Snapshots hold these values, so they never change.
enum class NumberType : uint8_t { kByte = 0, kUint32 = 1, kInt64 = 2, kFloat32 = 3, kFloat64 = 4 };

constexpr size_t SizeOf(NumberType type) {
  constexpr std::array<size_t, 5> kSizes = {1, 4, 8, 4, 8};
  return kSizes[static_cast<size_t>(type)];
}

// How an array's numbers stand for SI values: one in column c means scale[c % 3] * number + offset[c % 3]. So
// a solver saves numbers in its own units with no rounding, and one with other units has them converted.
struct Units {
  Units(const char* name = "") : name(name) {}  // NOLINT(google-explicit-constructor)
  Units(const char* name, const Vec3& scale, const Vec3& offset = {})
      : name(name), scale(scale), offset(offset) {}
  Units(const char* name, double scale, const Vec3& offset = {})
      : Units(name, {scale, scale, scale}, offset) {}

  // For an array in which infinity or NaN has a meaning. In others they are refused.
  Units AllowingNonFinite() const {
    Units lenient = *this;
    lenient.must_be_finite = false;
    return lenient;
  }

  std::string_view name;
  Vec3 scale = {1, 1, 1}, offset;
  bool must_be_finite = true;
};

// In the place of units, this marks an array as a cache, whose rows may be any record with no padding.
struct Cache {};
inline constexpr Cache kCache;

struct ArrayFormat {
  size_t row_bytes() const { return columns * SizeOf(type); }

  NumberType type = NumberType::kByte;
  uint32_t columns = 1;
  Units units;
  bool is_cache = false;
};

namespace archive_internal {

// A canonical row is a number, a vector, a quaternion or an array of those.
constexpr NumberType TypeOf(const char*) { return NumberType::kByte; }
constexpr NumberType TypeOf(const uint32_t*) { return NumberType::kUint32; }
constexpr NumberType TypeOf(const int64_t*) { return NumberType::kInt64; }
constexpr NumberType TypeOf(const float*) { return NumberType::kFloat32; }
constexpr NumberType TypeOf(const Float3*) { return NumberType::kFloat32; }
constexpr NumberType TypeOf(const double*) { return NumberType::kFloat64; }
constexpr NumberType TypeOf(const Vec3*) { return NumberType::kFloat64; }
constexpr NumberType TypeOf(const Quat*) { return NumberType::kFloat64; }
template <typename T, size_t kSize>
constexpr NumberType TypeOf(const std::array<T, kSize>*) {
  return TypeOf(static_cast<const T*>(nullptr));
}

template <typename T>
ArrayFormat FormatOf(const Units& units) {
  constexpr NumberType kType = TypeOf(static_cast<const T*>(nullptr));
  return {kType, sizeof(T) / SizeOf(kType), units};
}

template <typename T>
ArrayFormat FormatOf(Cache /*cache*/) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {.columns = sizeof(T), .is_cache = true};
}

}  // namespace archive_internal

// Below, `tier` is the Units of a canonical array, or kCache.
class Archive {
 public:
  Archive(bool is_loading, Executor& executor) : is_loading_(is_loading), executor_(executor) {}
  virtual ~Archive() = default;

  bool is_loading() const { return is_loading_; }
  Executor& executor() const { return executor_; }

  // The arrays that follow belong to this group. What a solver's groups share goes with the first.
  void EnterGroup(std::string_view group) { group_ = group; }

  // Whether the solver's caches are to be listed. On saving they always are. On loading, that is whether they
  // were saved under this tag. A solver changes its tag whenever its caches change their layout or their
  // meaning.
  bool HasCaches(std::string_view tag);

  template <typename T, typename Tier>
  void Value(std::string_view name, const Tier& tier, T& value) {
    Array(name, tier, std::span(&value, 1));
  }

  // Saves or loads an array whose length is known.
  template <typename T, size_t kExtent, typename Tier>
  void Array(std::string_view name, const Tier& tier, std::span<T, kExtent> rows) {
    Transfer(name, archive_internal::FormatOf<T>(tier), std::as_writable_bytes(std::span<T>(rows)));
  }

  // Saves or loads an array of any length up to `most`. A load replaces the container.
  template <typename Container, typename Tier>
  void List(std::string_view name, const Tier& tier, Container& rows, size_t most) {
    const size_t count = CountRows<typename Container::value_type>(name, tier, rows.size(), most);
    if (is_loading()) {
      rows = Container();
      rows.reserve(SizeClass(count));
      Resize(rows, count);
    }
    Array(name, tier, std::span(rows));
  }

  // The length of an array that is about to be listed. On saving, that is `own`.
  template <typename T, typename Tier>
  size_t CountRows(std::string_view name, const Tier& tier, size_t own, size_t most) {
    return Count(name, archive_internal::FormatOf<T>(tier), own, most);
  }

  // An array that the solver keeps in another form. It calls copy(first, rows) for consecutive pieces, which
  // must fill `rows` on saving, and take them on loading.
  template <typename T, typename Tier, typename Copy>
  void Pieces(std::string_view name, const Tier& tier, size_t count, const Copy& copy) {
    TransferPieces(name, archive_internal::FormatOf<T>(tier), count,
                   [&](size_t first, std::span<std::byte> bytes) {
                     copy(first, std::span(reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)));
                   });
  }

  // As Pieces, but row by row and in parallel: it calls get(row) on saving, and set(row, value) on loading.
  template <typename Tier, typename Get, typename Set>
  void Rows(std::string_view name, const Tier& tier, size_t count, const Get& get, const Set& set) {
    using T = std::remove_cvref_t<decltype(get(size_t{0}))>;
    Pieces<T>(name, tier, count, [&](size_t first, std::span<T> rows) {
      executor_.ForRanges(rows.size(), 1 + kChunkBytes / sizeof(T), [&](size_t begin, size_t end) {
        for (size_t i = begin; i < end && is_loading_; ++i) set(first + i, rows[i]);
        for (size_t i = begin; i < end && !is_loading_; ++i) rows[i] = get(first + i);
      });
    });
  }

  // As above, where at(row) returns a reference to the value.
  template <typename Tier, typename At>
  void Rows(std::string_view name, const Tier& tier, size_t count, const At& at) {
    Rows(name, tier, count, at, [&](size_t row, const auto& value) { at(row) = value; });
  }

  // Throws ImpossibleState unless the condition holds. `name` is that of the array with the fault.
  void Require(bool holds, std::string_view name) const {
    if (!holds) Refuse(name);
  }

  // Calls Require with holds(row) for each row.
  template <typename Rows, typename Holds>
  void RequireEach(const Rows& rows, std::string_view name, const Holds& holds) const {
    for (const auto& row : rows) {
      YieldPoint(sizeof(row));
      Require(holds(row), name);
    }
  }

 private:
  static constexpr size_t kChunkBytes = 32 << 10;

  // On saving, these begin a block and append to it. On loading, they find a block, which must have so many
  // rows, and read on in it.
  virtual void Open(const std::string& block, const ArrayFormat& format, size_t rows) = 0;
  virtual void Continue(std::span<std::byte> rows) = 0;

  // On loading, the rows of a block, if it exists.
  virtual std::optional<size_t> RowsIn(const std::string& /*block*/, const ArrayFormat& /*format*/) {
    return {};
  }

  [[noreturn]] void Refuse(std::string_view name) const;
  const std::string& BlockName(std::string_view name, const ArrayFormat& format);
  size_t Count(std::string_view name, const ArrayFormat& format, size_t own, size_t most);
  void Move(std::string_view name, const ArrayFormat& format, std::span<std::byte> rows);
  void Transfer(std::string_view name, const ArrayFormat& format, std::span<std::byte> rows);
  void TransferPieces(std::string_view name, const ArrayFormat& format, size_t count,
                      absl::FunctionRef<void(size_t, std::span<std::byte>)> copy);

  const bool is_loading_;
  Executor& executor_;
  std::string group_, block_;
  std::vector<std::byte> piece_;
};

// The step and the time of the world whose state is being saved or loaded.
struct StepTime {
  int64_t step = 0;
  double time = 0;  // s
};

}  // namespace orrery
