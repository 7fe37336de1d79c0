// A limited amount of something, such as memory, that is set aside before it is used.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace orrery {

class Budget {
  struct GiveBack {
    int64_t amount;

    void operator()(Budget* budget) const { budget->used_ -= amount; }
  };

 public:
  // Gives its amount back when it is reset or destroyed.
  using Reservation = std::unique_ptr<Budget, GiveBack>;

  // The same, for several owners.
  using Share = std::shared_ptr<Budget>;

  explicit Budget(int64_t limit) : limit_(limit) {}

  // Null when too little is left.
  Reservation Reserve(int64_t amount) {
    int64_t used = used_;
    do {
      if (amount > limit_ - used) return {nullptr, {0}};
    } while (!used_.compare_exchange_weak(used, used + amount));
    return {this, {amount}};
  }

  // Moves `amount` of a reservation to a new one.
  static Reservation Split(Reservation& whole, int64_t amount) {
    whole.get_deleter().amount -= amount;
    return {whole.get(), {amount}};
  }

  int64_t limit() const { return limit_; }
  int64_t used() const { return used_; }

 private:
  const int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace orrery
