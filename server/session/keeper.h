// Looks after sessions while nobody calls: checkpoints them, brings them back, and deletes those that have
// expired.
#pragma once

#include <thread>

#include "server/session/session_table.h"
#include "server/session/store.h"
#include "server/session/workshop.h"

namespace orrery {

class Keeper {
 public:
  Keeper(const Commons& commons, SessionTable& table) : commons_(commons), table_(table) {}
  ~Keeper() { StopTending(); }

  // Opens the data directory, if there is one, and brings back its sessions. One that cannot be read is
  // logged and left.
  absl::Status Start(Workshop& workshop, Tenants& tenants);

  // Puts new sessions in the table, and waits for their first checkpoints. False if the table is closed.
  [[nodiscard]] bool Adopt(const SessionTable::Sessions& sessions);

  // Takes it out of the table, and off the disk. False, with no call of `done`, if another has done so.
  bool Delete(const std::shared_ptr<Session>& session, const char* why, std::function<void()> done);

  // Makes its keep_seconds and its watch secret last at once, whether or not it can be checkpointed. A
  // failure is logged.
  void SaveRecord(const std::shared_ptr<Session>& session, std::function<void()> done);

  // The files that may hold a session's checkpoints, newest first.
  std::vector<std::string> CheckpointsOf(const Session& session) const;

  // Closes the table and its sessions, after a last checkpoint of those that get to the end of their step in
  // time.
  void Stop();

 private:
  void Recover(const std::string& id, Workshop& workshop, Tenants& tenants);
  absl::Status Load(const std::string& id, Store::File file, Workshop& workshop, Tenants& tenants);
  void Amend(const std::string& id, v1::SessionRecord& record) const;
  void Tend();
  void StopTending();
  void Checkpoint(const std::shared_ptr<Session>& session, std::function<void()> done = nullptr);
  void WaitForFewerThan(int checkpoints);

  const Commons commons_;
  SessionTable& table_;
  std::mutex mutex_;
  std::condition_variable changed_;
  int under_way_ = 0;  // checkpoints
  bool stopping_ = false;
  std::thread thread_;
  std::unique_ptr<Store> store_;  // last, so that what it still has to do finds the rest
};

}  // namespace orrery
