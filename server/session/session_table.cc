#include "server/session/session_table.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "common/text/quote.h"
#include "server/session/errors.h"

namespace orrery {

absl::Status CheckIsTenant(const Caller& caller) {
  return caller.is_guest()
             ? absl::PermissionDeniedError("this token only allows GetSession and Watch on one session")
             : absl::OkStatus();
}

bool SessionTable::Insert(const Sessions& sessions) {
  const MutexLock lock(mutex_);
  if (closed_) return false;
  for (const auto& session : sessions) sessions_.emplace(session->id(), session);
  return true;
}

bool SessionTable::Remove(const Session& session) {
  const MutexLock lock(mutex_);
  return sessions_.erase(session.id()) > 0;
}

absl::StatusOr<std::shared_ptr<Session>> SessionTable::Find(const Caller& caller, const std::string& id,
                                                            Use use) const {
  if (use == Use::kOwn && caller.is_guest()) return CheckIsTenant(caller);
  if (id.empty()) return absl::InvalidArgumentError("session_id: is required");
  const MutexLock lock(mutex_);
  if (closed_) return ShuttingDown();
  const auto found = sessions_.find(id);
  if (found == sessions_.end() || &found->second->tenant() != caller.tenant ||
      (caller.is_guest() && id != caller.watched_id))
    return absl::NotFoundError(absl::StrCat("session_id: there is no session ", Quote(id)));
  return found->second;
}

absl::StatusOr<Caller> SessionTable::Guest(std::string_view token) const {
  const std::vector<std::string> parts = absl::StrSplit(std::string(token), absl::MaxSplits('-', 2));
  if (parts.size() != 3) return UnknownToken();
  std::shared_ptr<Session> session;
  {
    const MutexLock lock(mutex_);
    if (closed_) return ShuttingDown();
    if (const auto found = sessions_.find(parts[1]); found != sessions_.end()) session = found->second;
  }
  if (!session || !session->Admits(Digest(parts[2]))) return UnknownToken();
  return Caller{&session->tenant(), parts[1], parts[2]};
}

SessionTable::Sessions SessionTable::List(const Tenant* tenant) const {
  Sessions sessions;
  {
    const MutexLock lock(mutex_);
    for (const auto& [id, session] : sessions_) {
      if (tenant == nullptr || &session->tenant() == tenant) sessions.push_back(session);
    }
  }
  std::ranges::sort(sessions, {}, &Session::serial);
  return sessions;
}

SessionTable::Sessions SessionTable::Close() {
  Sessions sessions;
  const MutexLock lock(mutex_);
  closed_ = true;
  for (auto& [id, session] : std::exchange(sessions_, {})) sessions.push_back(std::move(session));
  return sessions;
}

}  // namespace orrery
