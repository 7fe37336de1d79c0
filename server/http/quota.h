// An amount that tenants share, and of which no one tenant can take all. It is for one thread.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "server/http/limits.h"

namespace orrery::http {

class Quota {
 public:
  explicit Quota(Limits::Shares limit) : limit_(limit) {}

  // False, with nothing taken, if it does not fit.
  bool Take(const std::string& tenant, int64_t amount) {
    const auto found = held_.find(tenant);
    const int64_t held = found == held_.end() ? 0 : found->second;
    if (used_ + amount > limit_.all || held + amount > limit_.tenant) return false;
    held_[tenant] += amount;
    used_ += amount;
    return true;
  }

  void Return(const std::string& tenant, int64_t amount) {
    used_ -= amount;
    held_[tenant] -= amount;
    if (held_[tenant] == 0) held_.erase(tenant);
  }

 private:
  const Limits::Shares limit_;
  int64_t used_ = 0;
  std::map<std::string, int64_t> held_;
};

}  // namespace orrery::http
