// Looks after sessions while nobody calls: it checkpoints them, which keeps the journal short, and deletes
// those that have expired.
#pragma once

#include <thread>

#include "server/session/session_factory.h"
#include "server/session/session_table.h"
#include "server/session/store.h"

namespace orrery {

class Checkpointer {
 public:
  using Done = std::function<void(const absl::Status&)>;

  Checkpointer(const ServerContext& context, SessionTable& table) : context_(context), table_(table) {}
  ~Checkpointer() { StopTending(); }

  // Opens the data directory, if there is one, and brings back its sessions.
  absl::Status Start(SessionFactory& factory, Tenants& tenants);

  // Waits for the first checkpoints of new sessions, and then puts them in the table. After a failure none is
  // there.
  absl::Status Adopt(const SessionTable::Sessions& sessions);

  // Takes it out of the table, and off the disk. False, with no call of `done`, if another has done so.
  bool Delete(const std::shared_ptr<Session>& session, const char* why, Done done = nullptr);

  // The files that may hold a session's checkpoints, newest first.
  std::vector<std::string> CheckpointsOf(const Session& session) const;

  // Closes the table and its sessions, and syncs the journal. Those that get to the end of their step in time
  // have a last checkpoint, which spares them a replay. An error names the sessions whose changes were not
  // kept. Later calls give the same answer.
  absl::Status Stop();

 private:
  void Discard(const std::shared_ptr<Session>& session, Done done);
  void Tend();
  void TendSessions();
  void StopTending();
  void Checkpoint(const std::shared_ptr<Session>& session, Done done = nullptr);
  void CheckpointForStop(SessionTable::Sessions sessions, Clock::time_point deadline);
  absl::Status CheckAllIsKept(const SessionTable::Sessions& sessions);

  const ServerContext& context_;
  SessionTable& table_;
  Mutex mutex_;
  Condition changed_;
  // The first counts the checkpoints that hold up further ones, and the second all that are not committed
  // yet.
  int writing_ ABSL_GUARDED_BY(mutex_) = 0;
  int under_way_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<absl::Status> stopped_;
  std::thread thread_;
  std::unique_ptr<Store> store_;  // It is last, so that what it still has to do finds the rest.
};

}  // namespace orrery
