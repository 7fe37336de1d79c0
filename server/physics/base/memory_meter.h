// Counts the memory that a plan cannot foresee, such as lists of contacts, and asks for it before it is
// taken.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace orrery {

// Grants or refuses memory. It is called with the total bytes needed beyond the plan, whenever that may have
// grown. Any thread may call it, but only one at a time.
using MemorySource = std::function<absl::Status(int64_t bytes)>;

// Thrown where memory is refused. A solver that it unwinds must be discarded.
class NoRoom : public std::runtime_error {
 public:
  explicit NoRoom(absl::Status refusal)
      : std::runtime_error(std::string(refusal.message())), refusal_(std::move(refusal)) {}

  const absl::Status& refusal() const { return refusal_; }

 private:
  absl::Status refusal_;
};

// Returns the status of `work`. If that throws NoRoom, returns the refusal with `subject` in front, such as
// "its contacts need ".
absl::Status CatchNoRoom(const char* subject, absl::FunctionRef<absl::Status()> work);

// Sums the MemoryClaims made under its MeterScopes. Any thread may use it. Claims may outlive its source.
class MemoryMeter {
 public:
  explicit MemoryMeter(MemorySource source) : source_(std::move(source)) {}

  int64_t used() const { return used_; }

  // Asks the source for all bytes in use. Call it when other memory that the source counts has grown.
  absl::Status Ask();

  // While this is set, claims are counted but not asked for, so none is refused.
  void AllowOverdraft(bool allows) { allows_overdraft_ = allows; }

  // Add throws NoRoom if the source refuses the new total.
  void Add(int64_t bytes);
  void Remove(int64_t bytes) { used_ -= bytes; }

 private:
  std::mutex mutex_;  // Lets one thread at a time call the source.
  const MemorySource source_;
  std::atomic<int64_t> used_ = 0;
  std::atomic<int64_t> granted_ = 0;
  std::atomic<bool> allows_overdraft_ = false;
};

// While it lives, claims go to `meter`: those of this thread, and those of the workers in its parallel loops.
// With a null meter, or with no scope, claims are not counted.
class MeterScope {
 public:
  explicit MeterScope(const std::shared_ptr<MemoryMeter>& meter);
  explicit MeterScope(std::shared_ptr<MemoryMeter>&& meter) = delete;
  ~MeterScope();
  MeterScope(const MeterScope&) = delete;
  MeterScope& operator=(const MeterScope&) = delete;

  static const std::shared_ptr<MemoryMeter>& Current();

 private:
  const std::shared_ptr<MemoryMeter>* const outer_;
};

// While it lives, the meter of this thread's scope refuses no claim.
class OverdraftScope {
 public:
  OverdraftScope() { Allow(true); }
  ~OverdraftScope() { Allow(false); }
  OverdraftScope(const OverdraftScope&) = delete;
  OverdraftScope& operator=(const OverdraftScope&) = delete;

 private:
  static void Allow(bool allows) {
    if (MeterScope::Current() != nullptr) MeterScope::Current()->AllowOverdraft(allows);
  }
};

// Counts bytes on the current meter for as long as it lives. Making or enlarging a claim may throw NoRoom.
class MemoryClaim {
 public:
  MemoryClaim() = default;
  explicit MemoryClaim(size_t bytes) { Resize(bytes); }
  MemoryClaim(MemoryClaim&& other) noexcept : meter_(std::move(other.meter_)), bytes_(other.bytes_) {}
  MemoryClaim& operator=(MemoryClaim&&) = delete;
  ~MemoryClaim() { Release(); }

  void Resize(size_t bytes);

 private:
  void Release();

  std::shared_ptr<MemoryMeter> meter_;
  int64_t bytes_ = 0;
};

// Throws NoRoom unless so many more bytes could be claimed now.
inline void RequireRoom(size_t bytes) { const MemoryClaim claim(bytes); }

// Claims each block before it allocates it, and keeps the claim in front of the block.
template <typename T>
class MeteredAllocator {
 public:
  using value_type = T;

  MeteredAllocator() = default;
  template <typename Other>
  MeteredAllocator(const MeteredAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    static_assert(alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
    const size_t bytes = sizeof(Header) + count * sizeof(std::array<T, 1>);
    MemoryClaim claim(bytes);
    return reinterpret_cast<T*>(new (::operator new(bytes)) Header{std::move(claim)} + 1);
  }

  void deallocate(T* data, size_t /*count*/) {
    Header* const header = reinterpret_cast<Header*>(data) - 1;
    header->~Header();
    ::operator delete(header);
  }

  bool operator==(const MeteredAllocator&) const = default;

 private:
  struct alignas(__STDCPP_DEFAULT_NEW_ALIGNMENT__) Header {
    MemoryClaim claim;
  };
};

// For every list whose length a plan cannot foresee. Growing it may throw NoRoom.
template <typename T>
using MeteredVector = std::vector<T, MeteredAllocator<T>>;

// Rounds `size` up by at most an eighth. A list whose capacities are size classes takes the same memory
// whether it has grown or has been loaded from a snapshot.
inline size_t SizeClass(size_t size) {
  const size_t step = std::bit_floor(size / 8 | 1U);
  return (size + step - 1) / step * step;
}

}  // namespace orrery
