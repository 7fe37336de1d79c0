#include "server/session/checkpointer.h"

#include <future>

#include "absl/container/flat_hash_set.h"
#include "common/files.h"
#include "server/session/between_steps.h"
#include "server/session/errors.h"
#include "server/session/recovery.h"
#include "server/telemetry/log.h"

namespace orrery {
namespace {

// Each takes a thread, so many sessions that are due at once go a few at a time. Those that take longer than
// this may be waiting for long steps, and do not hold the others up.
constexpr int kCheckpointsAtOnce = 8;
constexpr std::chrono::milliseconds kPatience{20};

// A start reads the journal into memory, so it is held to this size, and to a share of --max-memory.
constexpr int64_t kJournalBytes = 256 << 20, kMemoryPerJournalByte = 8;

// While the journal is in trouble, sessions are checkpointed at least this often, s.
constexpr double kSecondsInTrouble = 1;

// The files of a session up to this size are removed faster than the store's thread could be woken.
constexpr int64_t kSmallCheckpointBytes = 256 << 10;

constexpr double kSecondsBetweenTrims = 0.25;

}  // namespace

absl::Status Checkpointer::Start(SessionFactory& factory, Tenants& tenants) {
  const ServiceOptions& options = context_.options;
  if (!options.data_dir.empty()) {
    absl::StatusOr<std::unique_ptr<Store>> store = Store::Open(options.data_dir);
    if (!store.ok()) return store.status();
    if (absl::Status status = RecoverSessions(**store, context_, factory, tenants, table_); !status.ok())
      return status;
    store_ = *std::move(store);
  }
  if (store_ || std::isfinite(options.idle_seconds)) thread_ = std::thread(&Checkpointer::Tend, this);
  return absl::OkStatus();
}

absl::Status Checkpointer::Adopt(const SessionTable::Sessions& sessions) {
  absl::Status status;
  std::vector<std::future<absl::Status>> checkpoints;
  for (size_t i = 0; store_ && i < sessions.size() && !table_.is_closed(); ++i) {
    const auto written = std::make_shared<std::promise<absl::Status>>();
    checkpoints.push_back(written->get_future());
    sessions[i]->BeginCheckpoint({});
    Checkpoint(sessions[i], [written](const absl::Status& own) { written->set_value(own); });
  }
  for (std::future<absl::Status>& checkpoint : checkpoints) status.Update(checkpoint.get());
  if (status.ok() && !table_.Insert(sessions)) status = ShuttingDown();
  if (status.ok()) return status;

  // The caller may count on their places and their memory being free again.
  std::vector<std::future<void>> discards;
  for (const auto& session : sessions) {
    const auto gone = std::make_shared<std::promise<void>>();
    discards.push_back(gone->get_future());
    Discard(session, [gone](const absl::Status& /*status*/) { gone->set_value(); });
  }
  for (const std::future<void>& discard : discards) discard.wait();
  const bool is_disks_fault = !absl::IsUnavailable(status) && !IsFailedSimulation(status) &&
                              InfoOf(status).limit() == v1::LIMIT_UNSPECIFIED;
  return is_disks_fault ? NotKept("no session was made", status) : status;
}

bool Checkpointer::Delete(const std::shared_ptr<Session>& session, const char* why, Done done) {
  // Other calls can tell that it is gone long before its files are.
  context_.journal.NoteDeletion(journal::KeyOf(session->id()));
  if (!table_.Remove(*session)) return false;
  Log(LogLevel::kInfo, "session_deleted", {{"session", session->id()}, {"cause", why}});
  Discard(
      session, done ? std::move(done) : [](const absl::Status& /*status*/) {});
  return true;
}

void Checkpointer::Discard(const std::shared_ptr<Session>& session, Done done) {
  const auto removed = [this, id = session->id(), done](const absl::Status& status) {
    if (status.ok()) {
      context_.journal.folder().Forget(journal::KeyOf(id));
      return done(status);
    }
    Log(LogLevel::kError, "checkpoint_not_removed",
        {{"session", id}, {"cause", std::string(status.message())}});
    done(NotKept("the session is gone, but a restart may bring it back", status));
  };
  // By the time that it is freed, any checkpoint that it has written is ahead in the store's queue.
  const bool syncs = context_.options.syncs_replies;
  const auto freed = [this, id = session->id(),
                      is_quick = !syncs && session->planned_bytes() <= kSmallCheckpointBytes, syncs, removed,
                      done] {
    if (!store_) return done(absl::OkStatus());
    if (const auto status = is_quick ? store_->TryToRemoveNow(id) : std::nullopt) return removed(*status);
    store_->Remove(id, syncs, removed);
  };
  session->Close(absl::NotFoundError("the session was deleted"), absl::OkStatus(), freed);
}

std::vector<std::string> Checkpointer::CheckpointsOf(const Session& session) const {
  if (!store_) return {};
  return {store_->PathOf(session.id(), Store::File::kNewest),
          store_->PathOf(session.id(), Store::File::kPrevious)};
}

// Starts a checkpoint, after a short wait if many are being written. Those that outlast the wait stop
// counting.
void Checkpointer::Checkpoint(const std::shared_ptr<Session>& session, Done done) {
  {
    const MutexLock lock(mutex_);
    for (const auto deadline = Clock::now() + kPatience; writing_ >= kCheckpointsAtOnce;) {
      if (!changed_.WaitUntil(mutex_, deadline)) writing_ = 0;
    }
    ++writing_;
    ++under_way_;
  }
  const auto mark = std::make_shared<CheckpointMark>();
  const auto write = [mark,
                      path = store_->PathOf(session->id(), Store::File::kDraft)](const BetweenSteps& state) {
    Draft draft(path, 0600);
    const absl::StatusOr<CheckpointMark> saved = state.SaveCheckpoint(std::bind_front(&Draft::Write, &draft));
    if (!saved.ok()) return saved.status();
    *mark = *saved;
    return draft.Close();
  };
  const auto end = [this, session, mark, done = std::move(done)](const absl::Status& status) {
    session->EndCheckpoint(status.ok() ? absl::StatusOr<CheckpointMark>(*mark) : status);
    if (status.ok()) {
      context_.journal.folder().Cover(journal::KeyOf(session->id()), mark->journal_entry);
      ++context_.metrics.checkpoints;
      Log(LogLevel::kDebug, "checkpoint", {{"session", session->id()}, {"step", mark->step}});
    } else if (!absl::IsNotFound(status) && !absl::IsUnavailable(status)) {
      ++context_.metrics.failed_checkpoints;
      Log(LogLevel::kError, "checkpoint_failed",
          {{"session", session->id()}, {"cause", std::string(status.message())}});
    }
    if (done) done(status);
    const MutexLock lock(mutex_);
    if (--under_way_ == 0) changed_.NotifyAll();
  };
  const auto written = [this, id = session->id(), mark, end](const absl::Status& status) {
    {
      const MutexLock lock(mutex_);
      writing_ = std::max(writing_ - 1, 0);
      // Waking the thread that waits for each one would cost as much as a small checkpoint.
      if (writing_ <= kCheckpointsAtOnce / 2) changed_.NotifyAll();
    }
    if (!status.ok()) return end(status);
    store_->Commit(id, mark->new_record, end);
  };
  session->Submit({write, written});
}

void Checkpointer::Tend() {
  const ServiceOptions& options = context_.options;
  const Clock::duration tick =
      Lasting(std::clamp(std::min(options.checkpoint_seconds, options.idle_seconds) / 4, 0.002, 0.5));
  Clock::time_point trimmed = Clock::now();
  const MutexLock lock(mutex_);
  // The first round is at once, since it starts the replays.
  for (Clock::time_point next = Clock::now(); !is_stopping_;) {
    if (changed_.WaitUntil(mutex_, next)) continue;
    const MutexUnlock unlock(mutex_);
    TendSessions();
    if (store_ && SecondsSince(trimmed) >= kSecondsBetweenTrims) {
      context_.journal.Trim();
      trimmed = Clock::now();
    }
    next = Clock::now() + tick;
  }
}

void Checkpointer::TendSessions() {
  const ServiceOptions& options = context_.options;
  const SessionTable::Sessions sessions = table_.List();
  const double seconds = context_.journal.is_in_trouble()
                             ? std::min(options.checkpoint_seconds, kSecondsInTrouble)
                             : options.checkpoint_seconds;
  const int64_t share = std::min(kJournalBytes, options.all.memory_bytes / kMemoryPerJournalByte) /
                        std::max<int64_t>(std::ssize(sessions), 1);
  for (const auto& session : sessions) {
    if (table_.is_closed()) return;
    // A large session's checkpoint would cost far more than the few entries that are its share.
    const int64_t journal_bytes = std::max(share, session->planned_bytes() / kMemoryPerJournalByte);
    if (session->HasExpired()) {
      if (Delete(session, "it was idle for too long")) ++context_.metrics.expiries;
    } else if (store_ && session->BeginCheckpoint({seconds, journal_bytes})) {
      Checkpoint(session);
    }
  }
}

void Checkpointer::StopTending() {
  {
    const MutexLock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.NotifyAll();
  if (thread_.joinable()) thread_.join();
}

absl::Status Checkpointer::Stop() {
  if (stopped_) return *stopped_;
  const Clock::time_point deadline = Clock::now() + Lasting(context_.options.stop_seconds);
  const SessionTable::Sessions sessions = table_.Close();
  StopTending();
  for (const auto& session : sessions) session->Halt(ShuttingDown());
  if (store_) {
    // After this nothing is lost, even if the process is killed for taking too long.
    context_.journal.Sync().IgnoreError();
    CheckpointForStop(sessions, deadline);
    const auto needs_replay = [&](const auto& session) { return session->HasChangedSinceCheckpoint(); };
    Log(LogLevel::kInfo, "stopped",
        {{"sessions", std::ssize(sessions)},
         {"to_replay", int64_t{std::ranges::count_if(sessions, needs_replay)}}});
  }
  for (const auto& session : sessions) session->Close(ShuttingDown(), ShuttingDown(), [] {});
  stopped_ = store_ ? CheckAllIsKept(sessions) : absl::OkStatus();
  return *stopped_;
}

// One that is being saved already may have changed since, so each is asked until it has been saved once more.
void Checkpointer::CheckpointForStop(SessionTable::Sessions sessions, Clock::time_point deadline) {
  for (bool was_idle = false; Clock::now() < deadline;) {
    const size_t begun = std::erase_if(sessions, [&](const std::shared_ptr<Session>& session) {
      if (Clock::now() >= deadline || !session->BeginCheckpoint({})) return false;
      Checkpoint(session);
      return true;
    });
    if (was_idle && begun == 0) return;
    const MutexLock lock(mutex_);
    if (under_way_ > 0) changed_.WaitUntil(mutex_, std::min(deadline, Clock::now() + kPatience));
    was_idle = under_way_ == 0;
  }
}

absl::Status Checkpointer::CheckAllIsKept(const SessionTable::Sessions& sessions) {
  const absl::Status synced = context_.journal.Sync();
  context_.journal.Trim();
  const std::vector<uint64_t> keys = context_.journal.SessionsAtRisk();
  const absl::flat_hash_set<uint64_t> at_risk(keys.begin(), keys.end());
  int64_t count = 0;
  for (const auto& session : sessions) {
    if (!at_risk.contains(journal::KeyOf(session->id()))) continue;
    ++count;
    Log(LogLevel::kError, "session_not_kept",
        {{"session", session->id()}, {"step", session->Describe().step()}});
  }
  if (count == 0) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("the last changes of ", count,
                                          count == 1 ? " session" : " sessions",
                                          " were not kept: ", synced.message()));
}

}  // namespace orrery
