#include "server/session/keeper.h"

#include <unistd.h>

#include <filesystem>
#include <latch>

#include "common/files.h"
#include "server/session/guards.h"
#include "server/telemetry/log.h"

namespace orrery {
namespace {

// Each takes a thread, so many sessions that are due at once go a few at a time.
constexpr int kCheckpointsAtOnce = 8;

absl::Status CheckRecord(const v1::SessionRecord& record, const std::string& id) {
  const bool is_good = record.id() == id && IsRandomSecret(record.watch_secret()) &&
                       record.keep_seconds() >= 0 && record.playing().speed() >= 0;
  return is_good ? absl::OkStatus()
                 : snapshot::Impossible("it is no checkpoint of the session that its name says");
}

}  // namespace

absl::Status Keeper::Start(Workshop& workshop, Tenants& tenants) {
  const ServiceOptions& options = commons_.options;
  if (!options.data_dir.empty()) {
    absl::StatusOr<std::unique_ptr<Store>> store = Store::Open(options.data_dir);
    if (!store.ok()) return store.status();
    store_ = *std::move(store);
    for (const std::string& id : store_->Survey()) Recover(id, workshop, tenants);
    for (const auto& session : table_.List()) session->Recovered();
  }
  if (store_ || std::isfinite(options.idle_seconds)) thread_ = std::thread(&Keeper::Tend, this);
  return absl::OkStatus();
}

absl::Status Keeper::Load(const std::string& id, Store::File file, Workshop& workshop, Tenants& tenants) {
  const std::string path = store_->PathOf(id, file);
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    return absl::NotFoundError("there is no such file");
  const absl::StatusOr<std::string> bytes = ReadFile(path, tenants.all().memory.limit());
  if (!bytes.ok()) return absl::UnavailableError(bytes.status().message());
  FixedCores cores(commons_.scheduler.cores());
  Executor executor(cores);
  absl::StatusOr<Workshop::Opened> opened = workshop.Open(*bytes, Workshop::Source::kServer, executor);
  if (!opened.ok()) return opened.status();
  v1::SessionRecord record = opened->opening.header.record();
  if (absl::Status status = CheckRecord(record, id); !status.ok()) return status;
  Amend(id, record);
  Tenant& tenant = tenants.Named(record.owner());
  const auto product = workshop.FromSnapshot(*opened, tenant, record, executor);
  if (!product.ok()) return product.status();
  for (const v1::Problem& warning : product->warnings)
    Log(LogLevel::kWarning, "session_differs", {{"session", id}, {"cause", warning.message()}});
  Log(LogLevel::kInfo, "session_recovered",
      {{"session", id}, {"tenant", tenant.name()}, {"step", opened->opening.header.step()}});
  return table_.Insert(product->sessions[0]) ? absl::OkStatus() : ShuttingDown();
}

void Keeper::Amend(const std::string& id, v1::SessionRecord& record) const {
  const absl::StatusOr<std::string> bytes = ReadFile(store_->PathOf(id, Store::File::kRecord), 1 << 16);
  v1::SessionRecord later;
  if (!bytes.ok() || !later.ParseFromString(*bytes) || !CheckRecord(later, id).ok()) return;
  record.set_keep_seconds(later.keep_seconds());
  record.set_watch_secret(later.watch_secret());
}

void Keeper::SaveRecord(const std::shared_ptr<Session>& session, std::function<void()> done) {
  if (!store_) return done();
  const auto write = [session, path = store_->PathOf(session->id(), Store::File::kRecord)] {
    const std::optional<v1::SessionRecord> record = session->Record();
    absl::Status status = record ? ReplaceFile(path, record->SerializeAsString(), 0600) : absl::OkStatus();
    if (!status.ok()) unlink(path.c_str());  // or it would undo what a later checkpoint has
    return status;
  };
  store_->Enqueue({write, [id = session->id(), done = std::move(done)](const absl::Status& status) {
                     if (!status.ok())
                       Log(LogLevel::kError, "record_not_saved",
                           {{"session", id}, {"cause", std::string(status.message())}});
                     done();
                   }});
}

// A checkpoint that is too new, out of reach, or over a limit, is as good as ever, so the one before it must
// not take its place.
void Keeper::Recover(const std::string& id, Workshop& workshop, Tenants& tenants) {
  const auto load = [&](Store::File file) {
    absl::Status status;
    try {
      status = Load(id, file, workshop, tenants);
    } catch (const std::exception& error) {
      status = StatusOf(error);
    }
    if (status.ok() || absl::IsNotFound(status)) return status;
    ++commons_.metrics.unreadable_checkpoints;
    Log(LogLevel::kError, "checkpoint_unreadable",
        {{"file", store_->PathOf(id, file)}, {"cause", std::string(status.message())}});
    return status;
  };
  const absl::Status newest = load(Store::File::kNewest);
  if (!(absl::IsNotFound(newest) || absl::IsInvalidArgument(newest)) || !load(Store::File::kPrevious).ok())
    return;
  Rename(store_->PathOf(id, Store::File::kNewest), store_->PathOf(id, Store::File::kDamaged)).IgnoreError();
}

bool Keeper::Adopt(const SessionTable::Sessions& sessions) {
  const auto written = std::make_shared<std::latch>(sessions.size());
  for (const auto& session : sessions) {
    const bool is_saved = store_ && session->BeginCheckpoint(0);
    if (!table_.Insert(session)) return false;
    is_saved ? Checkpoint(session, [written] { written->count_down(); }) : written->count_down();
    if (is_saved && sessions.size() > 1) WaitForFewerThan(4 * kCheckpointsAtOnce);
  }
  written->wait();
  return true;
}

bool Keeper::Delete(const std::shared_ptr<Session>& session, const char* why, std::function<void()> done) {
  if (!table_.Remove(*session)) return false;
  Log(LogLevel::kInfo, "session_deleted", {{"session", session->id()}, {"cause", why}});
  // By the time that it is freed, any checkpoint that it has written is ahead in the store's queue.
  session->Close(absl::NotFoundError("the session was deleted"), absl::OkStatus(),
                 [this, id = session->id(), done = std::move(done)] {
                   if (!store_) return done();
                   store_->Remove(id, [id, done](const absl::Status& status) {
                     if (!status.ok())
                       Log(LogLevel::kError, "checkpoint_not_removed",
                           {{"session", id}, {"cause", std::string(status.message())}});
                     done();
                   });
                 });
  return true;
}

std::vector<std::string> Keeper::CheckpointsOf(const Session& session) const {
  if (!store_) return {};
  return {store_->PathOf(session.id(), Store::File::kNewest),
          store_->PathOf(session.id(), Store::File::kPrevious)};
}

void Keeper::Checkpoint(const std::shared_ptr<Session>& session, std::function<void()> done) {
  {
    const std::lock_guard lock(mutex_);
    ++under_way_;
  }
  const auto step = std::make_shared<int64_t>();
  const auto write =
      [step, path = store_->PathOf(session->id(), Store::File::kDraft)](const Session::Still& still) {
        *step = still.step();
        Draft draft(path, 0600);
        const absl::Status status =
            still.Save(std::bind_front(&Draft::Write, &draft), snapshot::Writer::Packing::kCompressed, true);
        return status.ok() ? draft.Close() : status;
      };
  const auto end = [this, session, step, done = std::move(done)](const absl::Status& status) {
    session->EndCheckpoint(status.ok() ? absl::StatusOr<int64_t>(*step) : status);
    if (status.ok()) {
      ++commons_.metrics.checkpoints;
      Log(LogLevel::kDebug, "checkpoint", {{"session", session->id()}, {"step", *step}});
    } else if (!absl::IsNotFound(status)) {
      ++commons_.metrics.failed_checkpoints;
      Log(LogLevel::kError, "checkpoint_failed",
          {{"session", session->id()}, {"cause", std::string(status.message())}});
    }
    if (done) done();
    const std::lock_guard lock(mutex_);
    --under_way_;
    changed_.notify_all();
  };
  session->Attend({write, [this, id = session->id(), end](const absl::Status& status) {
                     status.ok() ? store_->Commit(id, end) : end(status);
                   }});
}

// Not for long, since those under way may be waiting for long steps.
void Keeper::WaitForFewerThan(int checkpoints) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::milliseconds(20), [&] { return under_way_ < checkpoints; });
}

void Keeper::Tend() {
  const ServiceOptions& options = commons_.options;
  const std::chrono::duration<double> tick(
      std::clamp(std::min(options.checkpoint_seconds, options.idle_seconds) / 4, 0.002, 0.5));
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, tick, [this] { return stopping_; })) {
    const Unlocked unlocked(lock);
    for (const auto& session : table_.List()) {
      if (table_.is_closed()) break;
      if (session->HasExpired()) {
        if (Delete(session, "it was idle for too long", [] {})) ++commons_.metrics.expiries;
      } else if (store_ && session->BeginCheckpoint(options.checkpoint_seconds)) {
        Checkpoint(session);
        WaitForFewerThan(kCheckpointsAtOnce);
      }
    }
  }
}

void Keeper::StopTending() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Keeper::Stop() {
  const auto deadline = Session::Clock::now() + std::chrono::duration<double>(commons_.options.stop_seconds);
  const SessionTable::Sessions sessions = table_.Close();
  StopTending();
  for (const auto& session : sessions) session->Halt(ShuttingDown());

  // One that is being saved already may have changed since, so each is asked until it has been saved once
  // more.
  SessionTable::Sessions unsaved = store_ ? sessions : SessionTable::Sessions();
  for (bool is_idle = false; Session::Clock::now() < deadline;) {
    std::erase_if(unsaved, [&](const std::shared_ptr<Session>& session) {
      if (Session::Clock::now() >= deadline || !session->BeginCheckpoint(0)) return false;
      is_idle = false;
      Checkpoint(session);
      WaitForFewerThan(4 * kCheckpointsAtOnce);
      return true;
    });
    if (is_idle) break;
    WaitForFewerThan(1);
    const std::lock_guard lock(mutex_);
    is_idle = under_way_ == 0;
  }
  for (const auto& session : sessions) session->Close(ShuttingDown(), ShuttingDown(), [] {});
}

}  // namespace orrery
