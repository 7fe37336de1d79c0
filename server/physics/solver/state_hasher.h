// The hash of a state, which frames carry.
#pragma once

#include <cstddef>
#include <ranges>
#include <span>
#include <type_traits>

namespace orrery {

// Hashes raw bytes, so a record must have no padding. A hash is only compared within a release.
class StateHasher {
 public:
  template <std::ranges::contiguous_range Range>
  void Add(const Range& values) {
    static_assert(std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>);
    AddBytes(std::as_bytes(std::span(values)));
  }

  template <typename T>
  void AddValue(const T& value) {
    Add(std::span(&value, 1));
  }

 protected:
  ~StateHasher() = default;

 private:
  virtual void AddBytes(std::span<const std::byte> bytes) = 0;
};

}  // namespace orrery
