#include "server/session/recovery.h"

#include <filesystem>

#include "common/files.h"
#include "server/session/errors.h"
#include "server/telemetry/log.h"

namespace orrery {
namespace {

absl::Status CheckRecord(const v1::SessionRecord& record, const std::string& id) {
  const bool is_good = record.id() == id && IsRandomSecret(record.watch_secret()) &&
                       record.keep_seconds() >= 0 && record.playing().speed() >= 0;
  return is_good ? absl::OkStatus()
                 : snapshot::Impossible("it is no checkpoint of the session that its name says");
}

struct Recovery {
  // A checkpoint that is too new, out of reach, or over a limit, is as good as ever, so the one before it
  // must not take its place.
  void Recover(const std::string& id) {
    const uint64_t key = journal::KeyOf(id);
    const auto is_deletion = [](const journal::Entry& entry) {
      return entry.header.kind == journal::Kind::kDeleted;
    };
    if (std::ranges::any_of(history.sessions[key].entries, is_deletion)) {
      return store.Remove(id, /*waits_for_sync=*/true,
                          [&journal = context.journal, key](const absl::Status& status) {
                            if (status.ok()) journal.folder().Forget(key);
                          });
    }
    const absl::Status newest = TryToLoad(id, Store::File::kNewest, /*is_outdated=*/false);
    if (!absl::IsNotFound(newest) && !absl::IsInvalidArgument(newest)) return;
    // A crash between two renames leaves no newest one, but then the journal is whole.
    const std::string damaged = store.PathOf(id, Store::File::kDamaged);
    std::error_code ignored;
    const bool is_outdated = absl::IsInvalidArgument(newest) || std::filesystem::exists(damaged, ignored);
    if (TryToLoad(id, Store::File::kPrevious, is_outdated).ok())
      Rename(store.PathOf(id, Store::File::kNewest), damaged).IgnoreError();
  }

  absl::Status TryToLoad(const std::string& id, Store::File file, bool is_outdated) {
    absl::Status status;
    try {
      status = Load(id, file, is_outdated);
    } catch (const std::exception& error) {
      status = StatusOf(error);
    }
    if (status.ok() || absl::IsNotFound(status)) return status;
    ++context.metrics.unreadable_checkpoints;
    Log(LogLevel::kError, "checkpoint_unreadable",
        {{"file", store.PathOf(id, file)}, {"cause", std::string(status.message())}});
    return status;
  }

  absl::Status Load(const std::string& id, Store::File file, bool is_outdated) {
    const std::string path = store.PathOf(id, file);
    if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
      return absl::NotFoundError("there is no such file");
    const absl::StatusOr<std::string> bytes = ReadFile(path, tenants.all().memory.limit());
    if (!bytes.ok()) return absl::UnavailableError(bytes.status().message());
    FixedCores cores(context.scheduler.cores());
    Executor executor(cores);
    auto snapshot = OpenedSnapshot::Open(*bytes, OpenedSnapshot::Source::kServer, context.options, executor);
    if (!snapshot.ok()) return snapshot.status();
    const v1::SnapshotHeader& header = snapshot->opening.header;
    v1::SessionRecord record = header.record();
    if (absl::Status status = CheckRecord(record, id); !status.ok()) return status;
    ReadRecordCopy(id, record);

    const uint64_t key = journal::KeyOf(id);
    auto replay = std::make_unique<Replay>(history.sessions[key], history, header, is_outdated,
                                           context.journal.folder(), record);
    Tenant& tenant = tenants.Named(record.owner());
    const auto product = factory.FromSnapshot(*snapshot, tenant, record, executor, Occasion::kRestart);
    if (!product.ok()) return product.status();
    history.sessions.erase(key);
    const std::shared_ptr<Session>& session = product->sessions[0];
    session->Recover(header, std::move(replay));
    context.journal.folder().Cover(key, header.journal_entry());

    for (const v1::Problem& warning : product->warnings)
      Log(LogLevel::kWarning, "session_differs", {{"session", id}, {"cause", warning.message()}});
    if (!record.recovery_warning().empty())
      Log(LogLevel::kWarning, "session_differs", {{"session", id}, {"cause", record.recovery_warning()}});
    Log(LogLevel::kInfo, "session_recovered",
        {{"session", id}, {"tenant", tenant.name()}, {"step", session->Describe().step()}});
    return table.Insert({session}) ? absl::OkStatus() : ShuttingDown();
  }

  // The copy may be newer than the checkpoint, most of all if that is the previous one. A token that was
  // ended must stay so.
  void ReadRecordCopy(const std::string& id, v1::SessionRecord& record) const {
    const absl::StatusOr<std::string> bytes = ReadFile(store.PathOf(id, Store::File::kRecord), 1 << 16);
    v1::SessionRecord later;
    if (!bytes.ok() || !later.ParseFromString(*bytes) || !CheckRecord(later, id).ok()) return;
    record.set_keep_seconds(later.keep_seconds());
    record.set_watch_secret(later.watch_secret());
  }

  Store& store;
  const ServerContext& context;
  SessionFactory& factory;
  Tenants& tenants;
  SessionTable& table;
  journal::History history;
};

}  // namespace

absl::Status RecoverSessions(Store& store, const ServerContext& context, SessionFactory& factory,
                             Tenants& tenants, SessionTable& table) {
  const std::vector<std::string> ids = store.Survey();
  absl::StatusOr<journal::History> history =
      context.journal.Open(store.JournalPath(), ids, context.options.syncs_replies);
  if (!history.ok()) return history.status();
  Recovery recovery{store, context, factory, tenants, table, *std::move(history)};
  for (const std::string& id : ids) recovery.Recover(id);
  // The warnings must last before a damaged segment is written anew.
  if (recovery.history.damages > 0) context.journal.Sync().IgnoreError();
  for (const auto& session : table.List()) session->Resume();
  context.heap_trimmer.NoteFreed();
  return absl::OkStatus();
}

}  // namespace orrery
