// A limited amount of something, such as memory, that is set aside before it is used.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/error_info.h"

namespace orrery {

class Budget {
  struct GiveBack {
    int64_t amount;

    void operator()(Budget* budget) const {
      for (; budget != nullptr; budget = budget->parent_) budget->used_ -= amount;
    }
  };

 public:
  // Gives its amount back when it is reset or destroyed.
  using Reservation = std::unique_ptr<Budget, GiveBack>;

  // The same, for several owners.
  using Share = std::shared_ptr<Budget>;

  // `flag` and `kind` name the limit in errors. What is reserved of it is also reserved of its parent.
  Budget(int64_t limit, const char* flag, v1::Limit kind, Budget* parent = nullptr)
      : limit_(limit), flag_(flag), kind_(kind), parent_(parent) {}

  // RESOURCE_EXHAUSTED when too little is left. `purpose` is the subject of that message.
  absl::StatusOr<Reservation> Reserve(int64_t amount, const char* purpose);

  // Raises a reservation, which may be null, to `amount`.
  absl::Status Extend(Reservation& reservation, int64_t amount, const char* purpose);

  // Moves `amount` of a reservation to a new one.
  static Reservation Split(Reservation& whole, int64_t amount) {
    whole.get_deleter().amount -= amount;
    return {whole.get(), {amount}};
  }

  // Of itself and its parent: the one with less left, and the one with the lower limit.
  const Budget& Fullest() const { return parent_ != nullptr && parent_->left() <= left() ? *parent_ : *this; }
  const Budget& Smallest() const {
    return parent_ != nullptr && parent_->limit_ <= limit_ ? *parent_ : *this;
  }

  // RESOURCE_EXHAUSTED unless the parent has an eighth of what its other children hold left, for them to grow
  // into.
  absl::Status CheckRoomForOthers() const;

  int64_t limit() const { return limit_; }
  int64_t used() const { return used_; }
  int64_t left() const { return limit_ - used_; }
  const char* flag() const { return flag_; }
  v1::Limit kind() const { return kind_; }

 private:
  absl::Status Take(int64_t amount, const char* purpose);

  const int64_t limit_;
  const char* const flag_;
  const v1::Limit kind_;
  Budget* const parent_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace orrery
