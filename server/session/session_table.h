// The sessions that exist, and who may touch them.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "server/session/session.h"

namespace orrery {

class SessionTable {
 public:
  using Sessions = std::vector<std::shared_ptr<Session>>;

  // Takes all of them, or none once it is closed.
  [[nodiscard]] bool Insert(const Sessions& sessions);

  // True for the one caller that has taken it out.
  bool Remove(const Session& session);

  // Another tenant's session is NOT_FOUND, just as one that does not exist.
  enum class Use { kWatch, kOwn };
  absl::StatusOr<std::shared_ptr<Session>> Find(const Caller& caller, const std::string& id,
                                                Use use = Use::kOwn) const;

  // The guest with this watch token.
  absl::StatusOr<Caller> Guest(std::string_view token) const;

  // Of a tenant, or of all; oldest first.
  Sessions List(const Tenant* tenant = nullptr) const;

  // From now on it finds and takes none. Returns those that it had.
  Sessions Close();
  bool is_closed() const { return closed_; }

 private:
  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<Session>> sessions_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> closed_ = false;
};

// PERMISSION_DENIED for a guest.
absl::Status CheckIsTenant(const Caller& caller);

}  // namespace orrery
