// Work that belongs to no session yet, such as checking a scene or building its world.
#include <atomic>

#include "server/session/errors.h"
#include "server/session/service.h"
#include "server/telemetry/log.h"

namespace orrery {

class Service::Job final : public CoreSource {
 public:
  Job(Service& service, Tenant& tenant)
      : table_(service.table_), tenant_(tenant), claim_(service.scheduler_, tenant.cores) {}

  Tenant& tenant() { return tenant_; }

  int Acquire(int wanted) override {
    if (IsOver()) {
      claim_.Release();  // Unwinding may free much, and needs no core.
      throw WorkAbandoned();
    }
    return claim_.Acquire(wanted);
  }
  bool ShouldYield() const override { return IsOver() || claim_.ShouldYield(); }
  void Release() { claim_.Release(); }

  // Sessions that are made for a caller who has left must be deleted, since nobody has their ids. If they
  // exist already, Abandon returns them; if the caller has left already, Own returns false.
  SessionTable::Sessions Abandon() {
    const MutexLock lock(mutex_);
    abandoned_ = true;
    SessionTable::Sessions sessions;
    for (const auto& made : made_) {
      if (auto session = made.lock()) sessions.push_back(std::move(session));
    }
    return sessions;
  }
  bool Own(const SessionTable::Sessions& sessions) {
    const MutexLock lock(mutex_);
    made_.assign(sessions.begin(), sessions.end());
    return !abandoned_;
  }

 private:
  bool IsOver() const { return abandoned_ || table_.is_closed(); }

  const SessionTable& table_;
  Tenant& tenant_;
  Scheduler::Claim claim_;
  Mutex mutex_;
  std::atomic<bool> abandoned_ = false;
  std::vector<std::weak_ptr<Session>> made_ ABSL_GUARDED_BY(mutex_);
};

std::shared_ptr<Service::Job> Service::NewJob(Tenant& tenant) { return std::make_shared<Job>(*this, tenant); }

void Service::Spawn(const std::shared_ptr<Job>& job, std::function<absl::Status(Executor&)> work,
                    std::function<void(const absl::Status&)> done) {
  if (const absl::Status status = job->tenant().StartTask(); !status.ok()) return done(status);
  const bool started = threads_.Start([this, job, work = std::move(work), done]() mutable {
    absl::Status status;
    try {
      Executor executor(*job);
      executor.Yield();
      status = work(executor);
    } catch (const WorkAbandoned&) {
      status = table_.is_closed() ? ShuttingDown() : absl::CancelledError();
    } catch (const std::exception& error) {
      status = StatusOf(error);
    }
    work = nullptr;  // What it holds must be free again before the caller hears of the end.
    job->Release();
    job->tenant().EndTask();
    done(status);
  });
  if (started) return;
  job->tenant().EndTask();
  done(NoThread());
}

Service::Abandon Service::RunTask(const Caller& caller, std::function<absl::Status(Executor&)> work,
                                  std::function<void(const absl::Status&)> done) {
  const auto job = NewJob(*caller.tenant);
  Spawn(job, std::move(work), std::move(done));
  return AbandonOf(job);
}

void Service::Make(const std::shared_ptr<Job>& job, const char* how, Making making,
                   Reply<SessionFactory::Product> reply) {
  const auto product = std::make_shared<absl::StatusOr<SessionFactory::Product>>();
  const auto finish = [this, job, how, product, reply = std::move(reply)](const absl::Status& status) {
    if (!status.ok()) return reply(status);
    const SessionTable::Sessions& sessions = (*product)->sessions;
    const std::shared_ptr<Session> session = sessions.back();
    if (const absl::Status adopted = checkpointer_.Adopt(sessions); !adopted.ok()) return reply(adopted);
    const v1::Session described = session->Describe();
    Log(LogLevel::kInfo, "session_created",
        {{"session", session->id()},
         {"tenant", session->tenant().name()},
         {"from", how},
         {"copies", std::ssize(sessions)},
         {"name", described.name()},
         {"memory_bytes", described.memory_bytes()}});
    if (!job->Own(sessions)) {
      for (const auto& orphan : sessions) checkpointer_.Delete(orphan, "its caller left");
    }
    reply(std::move(*product));
  };
  Spawn(
      job,
      [product, making = std::move(making)](Executor& executor) {
        *product = making(executor);
        if (absl::Status room = product->ok() ? (*product)->sessions[0]->tenant().memory.CheckRoomForOthers()
                                              : absl::OkStatus();
            !room.ok())
          *product = room;
        return product->status();
      },
      finish);
}

Service::Abandon Service::AbandonOf(const std::shared_ptr<Job>& job) {
  return [this, job] {
    for (const auto& session : job->Abandon()) checkpointer_.Delete(session, "its caller left");
  };
}

}  // namespace orrery
