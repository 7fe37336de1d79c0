// A state as a list of named blocks. The one list serves to hash it, to save it and to load it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "server/physics/base/memory_meter.h"
#include "server/physics/math/float4.h"
#include "server/physics/math/rotation.h"
#include "server/physics/parallel/yield.h"

namespace orrery {

// Thrown for a state that no simulation of the scene could have. If it was being loaded, the solver must be
// discarded.
class ImpossibleState : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Blocks are the bytes of their records, so a record must have no padding, and its layout is part of the
// snapshot format. The checks also run on saving, so that nothing is written that could not be opened.
class Archive {
 public:
  enum class Purpose { kHash, kSave, kLoad };

  explicit Archive(Purpose purpose) : purpose_(purpose) {}
  virtual ~Archive() = default;

  // A hash needs no checks, and nothing that follows from what it has.
  bool is_hashing() const { return purpose_ == Purpose::kHash; }
  bool is_loading() const { return purpose_ == Purpose::kLoad; }

  // Of a size that is known.
  template <typename T, size_t kExtent>
  void Block(std::string_view name, std::span<T, kExtent> values) {
    static_assert(std::is_trivially_copyable_v<T>);
    Bytes(name, std::as_writable_bytes(std::span<T>(values)));
  }
  template <typename T>
  void Value(std::string_view name, T& value) {
    Block(name, std::span(&value, 1));
  }

  // Of any length up to `most`.
  template <typename Container>
  void List(std::string_view name, Container& values, size_t most) {
    if (is_loading()) {
      const size_t count = CountOf(name, sizeof(values[0]), most);
      values = Container();
      values.reserve(SizeClass(count));
      Resize(values, count);
    }
    Block(name, std::span(values));
  }

  // Of a known number. `take` copies what can change from the first to the second, and says if it is
  // possible.
  template <typename T, typename Take>
  void Records(std::string_view name, std::vector<T>& own, const Take& take) {
    std::vector<T> loaded = is_loading() ? CopyOf(own) : std::vector<T>();
    std::vector<T>& stored = is_loading() ? loaded : own;
    Block(name, std::span(stored));
    for (size_t i = 0; i < own.size() && !is_hashing(); ++i) {
      YieldPoint(sizeof(T));
      Require(take(stored[i], own[i]), name);
    }
  }

  // Each of them must pass IsSane.
  template <typename T, size_t kExtent>
  void Numbers(std::string_view name, std::span<T, kExtent> values);

  // `name` is that of the block with the fault. The first lets anything be hashed.
  void Require(bool holds, std::string_view name) const { Insist(holds || is_hashing(), name); }
  static void Insist(bool holds, std::string_view name) {
    if (!holds) Refuse(name);
  }

 private:
  [[noreturn]] static void Refuse(std::string_view name) {
    throw ImpossibleState("its block \"" + std::string(name) + "\" holds what no run of its scene can");
  }

  size_t CountOf(std::string_view name, size_t each, size_t most) {
    const size_t count = NextSize(name) / each;
    Require(count <= most, name);
    return count;
  }

  virtual void Bytes(std::string_view name, std::span<std::byte> bytes) = 0;
  // Of the next block, on loading.
  virtual size_t NextSize(std::string_view /*name*/) { return 0; }

  const Purpose purpose_;
};

// Whether a number is finite, or a count is one that a run can reach, or a rotation has unit length.
inline bool IsSane(double value) { return std::isfinite(value); }
inline bool IsSane(float value) { return std::isfinite(value); }
inline bool IsSane(int64_t count) { return count >= 0 && count < int64_t{1} << 62; }
inline bool IsSane(const Vec3& v) { return std::isfinite(Square(v)); }
inline bool IsSane(const Float4& v) { return IsSane(v.xyz()) && IsSane(v.w); }
inline bool IsSane(const Quat& q) { return std::abs(q.w * q.w + Square(q.v) - 1) < 1e-3; }
inline bool IsSane(const Pose& pose) { return Square(pose.position) < 1e40 && IsSane(pose.rotation); }
template <typename T, size_t kSize>
bool IsSane(const std::array<T, kSize>& values) {
  return std::all_of(values.begin(), values.end(), [](const T& value) { return IsSane(value); });
}
template <typename... Values>
bool AreSane(const Values&... values) {
  return (IsSane(values) && ...);
}

inline bool IsWithin(double value, double low, double high) { return value >= low && value <= high; }
inline bool IsWithin(const Vec3& point, const Vec3& high) {
  return IsWithin(point.x, 0, high.x) && IsWithin(point.y, 0, high.y) && IsWithin(point.z, 0, high.z);
}

template <typename T, size_t kExtent>
void Archive::Numbers(std::string_view name, std::span<T, kExtent> values) {
  Block(name, values);
  constexpr size_t kPiece = 4096;
  for (size_t first = 0; first < values.size() && !is_hashing(); first += kPiece) {
    const std::span<T> piece = values.subspan(first, std::min(kPiece, values.size() - first));
    YieldPoint(piece.size_bytes());
    Require(std::all_of(piece.begin(), piece.end(), [](const T& value) { return IsSane(value); }), name);
  }
}

}  // namespace orrery
