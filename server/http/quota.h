// An amount that tenants share, and of which no one tenant can take all. It is for one thread.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "server/http/limits.h"

namespace orrery::http {

// Whose share a call draws on.
struct Payer {
  std::string tenant;
  bool is_guest = false;
};

class Quota {
 public:
  explicit Quota(Limits::Shares limit) : limit_(limit) {}

  // False, with nothing taken, if it does not fit. Guests may take half of their tenant's share.
  bool Take(const Payer& payer, int64_t amount) {
    const auto found = held_.find(payer.tenant);
    const Held held = found == held_.end() ? Held() : found->second;
    if (used_ + amount > limit_.all || held.in_all + amount > limit_.tenant) return false;
    if (payer.is_guest && held.by_guests + amount > limit_.tenant / 2) return false;
    Change(payer, amount);
    return true;
  }

  void Return(const Payer& payer, int64_t amount) { Change(payer, -amount); }

 private:
  struct Held {
    int64_t in_all = 0, by_guests = 0;
  };

  void Change(const Payer& payer, int64_t amount) {
    Held& held = held_[payer.tenant];
    used_ += amount;
    held.in_all += amount;
    if (payer.is_guest) held.by_guests += amount;
    if (held.in_all == 0) held_.erase(payer.tenant);
  }

  const Limits::Shares limit_;
  int64_t used_ = 0;
  std::map<std::string, Held> held_;
};

}  // namespace orrery::http
