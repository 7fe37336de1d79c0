#include "server/session/session_table.h"

#include "absl/container/flat_hash_set.h"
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
  std::vector<KnownList> forgotten;  // They are freed once the mutex is free.
  const MutexLock lock(mutex_);
  ++removals_;
  forgotten.swap(known_lists_);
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

template <typename Ids>
absl::StatusOr<std::shared_ptr<const SessionTable::Roster>> SessionTable::MakeRoster(const Caller& caller,
                                                                                     const char* field,
                                                                                     const Ids& ids) const {
  const auto roster = std::make_shared<Roster>();
  absl::flat_hash_set<const Session*> seen;
  for (const auto& id : ids) {
    const auto index = static_cast<int>(roster->sessions.size());
    absl::StatusOr<std::shared_ptr<Session>> session = Find(caller, std::string(id));
    if (absl::IsUnavailable(session.status())) return session.status();
    if (!session.ok()) roster->errors.emplace_back(index, session.status());
    if (session.ok() && !seen.insert(session->get()).second)
      return absl::InvalidArgumentError(absl::StrCat(field, "[", index, "]: is named twice"));
    roster->sessions.push_back(std::move(session).value_or(nullptr));
  }
  return roster;
}

absl::StatusOr<std::shared_ptr<const SessionTable::Roster>> SessionTable::FindMany(
    const Caller& caller, const v1::StepManyRequest& request) const {
  const std::string& list = request.session_list();
  if (!list.empty() && !request.session_ids().empty())
    return absl::InvalidArgumentError("session_list: is not allowed beside session_ids");
  int64_t removals = 0;
  if (!list.empty()) {
    const MutexLock lock(mutex_);
    removals = removals_;
    for (const KnownList& known : known_lists_) {
      if (known.tenant == caller.tenant && known.list == list) return known.roster;
    }
  }
  const char* const field = list.empty() ? "session_ids" : "session_list";
  const int64_t count = list.empty() ? request.session_ids_size() : std::ranges::count(list, ',') + 1;
  if (count < 1 || count > kMostSessionsInBatch) {
    return absl::InvalidArgumentError(
        absl::StrCat(field, ": must have from 1 to ", kMostSessionsInBatch, " entries, not ", count));
  }
  if (list.empty()) return MakeRoster(caller, field, request.session_ids());

  absl::StatusOr<std::shared_ptr<const Roster>> roster = MakeRoster(caller, field, absl::StrSplit(list, ','));
  if (!roster.ok() || !(*roster)->errors.empty()) return roster;
  const MutexLock lock(mutex_);
  if (removals != removals_) return roster;
  if (known_lists_.size() == kMostKnownLists) known_lists_.erase(known_lists_.begin());
  known_lists_.push_back({caller.tenant, list, *roster});
  return roster;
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
  ++removals_;
  known_lists_.clear();
  for (auto& [id, session] : std::exchange(sessions_, {})) sessions.push_back(std::move(session));
  return sessions;
}

}  // namespace orrery
