// The sessions that exist, and who may touch them.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "server/session/session.h"

namespace orrery {

inline constexpr int kMostSessionsInBatch = 100'000;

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

  // The sessions of a StepMany. One that is not found is null, and has an error.
  struct Roster {
    Sessions sessions;
    std::vector<std::pair<int, absl::Status>> errors;
  };

  // An error is about the request as a whole.
  absl::StatusOr<std::shared_ptr<const Roster>> FindMany(const Caller& caller,
                                                         const v1::StepManyRequest& request) const;

  // The guest with this watch token.
  absl::StatusOr<Caller> Guest(std::string_view token) const;

  // Of a tenant, or of all; oldest first.
  Sessions List(const Tenant* tenant = nullptr) const;

  // From now on it finds and takes none. Returns those that it had.
  Sessions Close();
  bool is_closed() const { return closed_; }

 private:
  // A batch names the same sessions at each step, and looking them up would be a large part of its time.
  struct KnownList {
    const Tenant* tenant;
    std::string list;
    std::shared_ptr<const Roster> roster;
  };

  static constexpr size_t kMostKnownLists = 16;

  template <typename Ids>
  absl::StatusOr<std::shared_ptr<const Roster>> MakeRoster(const Caller& caller, const char* field,
                                                           const Ids& ids) const;

  mutable Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<Session>> sessions_ ABSL_GUARDED_BY(mutex_);
  mutable std::vector<KnownList> known_lists_ ABSL_GUARDED_BY(mutex_);  // The oldest is first.
  int64_t removals_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<bool> closed_ = false;
};

// PERMISSION_DENIED for a guest.
absl::Status CheckIsTenant(const Caller& caller);

}  // namespace orrery
