#include "server/session/budget.h"

#include "absl/strings/str_cat.h"
#include "common/text/byte_size.h"

namespace orrery {

absl::Status Budget::Take(int64_t amount, const char* purpose) {
  int64_t used = used_;
  while (amount <= limit_ - used) {
    if (!used_.compare_exchange_weak(used, used + amount)) continue;
    absl::Status status = parent_ != nullptr ? parent_->Take(amount, purpose) : absl::OkStatus();
    if (!status.ok()) used_ -= amount;
    return status;
  }
  if (kind_ != v1::LIMIT_MEMORY && kind_ != v1::LIMIT_TENANT_MEMORY)
    return OverLimit(kind_, absl::StrCat(purpose, " would be over the server's ", flag_, " of ", limit_,
                                         ". End one, or try later"));
  const auto shown = [](int64_t bytes) { return FormatByteSize(static_cast<double>(bytes)); };
  return OverLimit(kind_, absl::StrCat(purpose, " needs ", shown(amount), " of memory, and only ",
                                       shown(limit_ - used), " of the server's ", flag_, " of ",
                                       shown(limit_), " is free. Delete a session, or try later"));
}

absl::StatusOr<Budget::Reservation> Budget::Reserve(int64_t amount, const char* purpose) {
  if (absl::Status status = Take(amount, purpose); !status.ok()) return status;
  return Reservation(this, {amount});
}

absl::Status Budget::CheckRoomForOthers() const {
  if (parent_ == nullptr || parent_->left() >= (parent_->used() - used()) / 8) return absl::OkStatus();
  return OverLimit(
      parent_->kind_,
      absl::StrCat(
          "what is left of the server's ", parent_->flag_,
          " is kept for the sessions of other tenants to grow into. Delete a session, or try later"));
}

absl::Status Budget::Extend(Reservation& reservation, int64_t amount, const char* purpose) {
  if (!reservation) reservation = Reservation(this, {0});
  int64_t& held = reservation.get_deleter().amount;
  if (amount <= held) return absl::OkStatus();
  absl::Status status = Take(amount - held, purpose);
  if (status.ok()) held = amount;
  return status;
}

}  // namespace orrery
