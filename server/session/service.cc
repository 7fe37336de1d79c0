#include "server/session/service.h"

#include <sys/random.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "common/text/byte_size.h"
#include "common/text/quote.h"
#include "server/physics/core/simd_target.h"
#include "server/world/load_integrator.h"

namespace orrery {
namespace {

constexpr int64_t kStockReplyBytes = 4 << 20;
constexpr int64_t kLargestMessage = (int64_t{1} << 31) - 1;

// What a reader costs beside its frames.
constexpr int64_t kStreamBytes = 64 << 10;

absl::Status ShuttingDown() { return absl::UnavailableError("the server is shutting down"); }

absl::Status CheckSteps(int64_t steps) {
  if (steps >= 0 && steps <= kMaxSteps) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("steps: must be from 0 to ", kMaxSteps, ", not ", steps));
}

std::string RandomId() {
  std::array<char, 8> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0)
    throw std::system_error(errno, std::generic_category(), "getentropy");
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

template <typename Request>
absl::StatusOr<Selection> SelectFor(const Request& request, const Session& session, Unnamed unnamed) {
  return Select(*session.layout(), request.arrays(), request.has_stride() ? request.stride() : 1, unnamed,
                request.slice());
}

void CloseDeleted(Session& session, std::function<void()> freed) {
  session.Close(absl::NotFoundError("the session was deleted"), absl::OkStatus(), std::move(freed));
}

}  // namespace

// Work that belongs to no session yet.
class Service::Task final : public CoreSource {
 public:
  explicit Task(Service& service) : service_(service), claim_(service.scheduler_) {}

  int Acquire(int wanted) override {
    if (IsOver()) throw WorkAbandoned();
    return claim_.Acquire(wanted);
  }
  bool ShouldYield() const override { return IsOver() || claim_.ShouldYield(); }
  void Release() { claim_.Release(); }
  bool IsOver() const { return abandoned || service_.closed_; }

  std::atomic<bool> abandoned = false;
  std::string session_id;  // of the session that it made; under the service's mutex

 private:
  Service& service_;
  Scheduler::Claim claim_;
};

Service::Service(const ServiceOptions& options)
    : scheduler_(options.threads), memory_(options.max_memory_bytes), places_(options.max_sessions) {}

void Service::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const auto sessions = std::exchange(sessions_, {});
  lock.unlock();
  for (const auto& [id, entry] : sessions) entry.session->Close(ShuttingDown(), ShuttingDown(), [] {});
}

template <typename Response, typename Work>
std::shared_ptr<Service::Task> Service::Spawn(Reply<Response> reply, Work work) {
  auto task = std::make_shared<Task>(*this);
  const bool started = threads_.Start([this, task, reply, work] {
    absl::StatusOr<Response> response;
    try {
      task->Acquire(1);
      response = work(*task);
    } catch (const WorkAbandoned&) {
      response = closed_ ? ShuttingDown() : absl::CancelledError();
    } catch (const std::bad_alloc&) {
      response =
          absl::ResourceExhaustedError("the machine ran out of memory; lower the server's --max-memory");
    } catch (const std::exception& error) {
      response = absl::InternalError(error.what());
    }
    task->Release();
    reply(std::move(response));
  });
  if (!started) reply(absl::ResourceExhaustedError("the system allows the server no more threads"));
  return task;
}

Service::Abandon Service::CreateSession(const v1::CreateSessionRequest& request,
                                        Reply<v1::CreateSessionResponse> reply) {
  if (!request.has_scene()) {
    reply(absl::InvalidArgumentError("scene: is required"));
    return nullptr;
  }
  const auto task =
      Spawn(std::move(reply), [this, &request](Task& own) { return Create(request.scene(), own); });
  // Nobody would know the id of a session whose caller has left.
  return [this, task] {
    std::unique_lock lock(mutex_);
    task->abandoned = true;
    const std::string id = task->session_id;
    lock.unlock();
    if (const auto session = Find(id, /*remove=*/true); session.ok()) CloseDeleted(**session, [] {});
  };
}

absl::StatusOr<v1::CreateSessionResponse> Service::Create(const v1::Scene& scene, Task& task) {
  const ScenePlan plan = PlanScene(scene, memory_.limit());
  if (!plan.status.ok()) return plan.status;
  std::vector<Budget::Reservation> reservations;
  if (!reservations.emplace_back(places_.Reserve(1))) {
    return absl::ResourceExhaustedError(absl::StrCat("the server has ", places_.limit(),
                                                     " sessions, which is its --max-sessions; delete one"));
  }
  absl::StatusOr<Budget::Reservation> memory = ReserveMemory(plan.report.memory_bytes(), "the scene");
  if (!memory.ok()) return memory.status();
  Budget::Share frame_memory = Budget::Split(*memory, plan.frame_bytes);
  reservations.push_back(*std::move(memory));

  v1::Session description;
  description.set_id(RandomId());
  description.set_name(plan.name);
  description.set_dt(plan.setting.dt);
  description.set_scene_steps(plan.steps);
  description.set_memory_bytes(plan.report.memory_bytes());
  Executor executor(task);
  const auto session =
      std::make_shared<Session>(description, std::make_unique<World>(plan, executor), std::move(reservations),
                                std::move(frame_memory), memory_, scheduler_, threads_);
  v1::CreateSessionResponse response;
  *response.mutable_session() = session->Describe();
  *response.mutable_session()->mutable_layout() = *session->layout();
  *response.mutable_warnings() = plan.report.warnings();

  const std::lock_guard lock(mutex_);
  if (task.IsOver()) throw WorkAbandoned();
  if (!sessions_.emplace(description.id(), Entry{next_serial_++, session}).second) {
    return absl::UnavailableError("the new session drew an id that is taken; try again");
  }
  task.session_id = description.id();
  return response;
}

Service::Abandon Service::ValidateScene(const v1::ValidateSceneRequest& request,
                                        Reply<v1::ValidateSceneResponse> reply) {
  if (!request.has_scene()) {
    reply(absl::InvalidArgumentError("scene: is required"));
    return nullptr;
  }
  const auto task = Spawn(std::move(reply), [this, &request](Task& /*own*/) {
    return PlanScene(request.scene(), memory_.limit()).report;
  });
  return [task] { task->abandoned = true; };
}

Service::Abandon Service::DeleteSession(const v1::DeleteSessionRequest& request,
                                        Reply<v1::DeleteSessionResponse> reply) {
  if (const auto session = Find(request.session_id(), /*remove=*/true); session.ok()) {
    CloseDeleted(**session, [reply = std::move(reply)] { reply(v1::DeleteSessionResponse()); });
  } else {
    reply(session.status());
  }
  return nullptr;
}

absl::StatusOr<v1::GetSessionResponse> Service::GetSession(const v1::GetSessionRequest& request) {
  const auto session = Find(request.session_id());
  if (!session.ok()) return session.status();
  v1::GetSessionResponse response;
  *response.mutable_session() = (*session)->Describe();
  *response.mutable_session()->mutable_layout() = *(*session)->layout();
  return response;
}

absl::StatusOr<v1::ListSessionsResponse> Service::ListSessions(const v1::ListSessionsRequest& /*request*/) {
  std::vector<Entry> entries;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, entry] : sessions_) entries.push_back(entry);
  }
  std::ranges::sort(entries, {}, &Entry::serial);
  v1::ListSessionsResponse response;
  for (const Entry& entry : entries) *response.add_sessions() = entry.session->Describe();
  return response;
}

absl::StatusOr<v1::GetServerInfoResponse> Service::GetServerInfo(
    const v1::GetServerInfoRequest& /*request*/) {
  v1::GetServerInfoResponse info;
  info.set_version(ORRERY_VERSION);
  info.set_simd_target(CurrentSimdTarget());
  for (const std::string& target : AvailableSimdTargets()) info.add_simd_targets(target);
  for (const std::string& name : IntegratorNames()) info.add_integrators(name);
  info.set_threads(scheduler_.cores());
  info.set_sessions(places_.used());
  info.set_memory_bytes(memory_.used());
  info.mutable_limits()->set_max_memory_bytes(memory_.limit());
  info.mutable_limits()->set_max_request_bytes(kMaxRequestBytes);
  info.mutable_limits()->set_max_substeps(kMaxSubsteps);
  info.mutable_limits()->set_max_sessions(places_.limit());
  return info;
}

Service::Feed Service::Step(const v1::StepRequest& request, std::function<void()> wake) {
  const auto session = Find(request.session_id());
  if (!session.ok()) return session.status();
  if (absl::Status status = CheckSteps(request.steps()); !status.ok()) return status;
  absl::StatusOr<Selection> selection = SelectFor(request, **session, Unnamed::kNothing);
  if (!selection.ok()) return selection.status();
  const int64_t limit =
      std::min(request.has_max_reply_bytes() ? request.max_reply_bytes() : kStockReplyBytes, kLargestMessage);
  if (limit < 1)
    return absl::InvalidArgumentError(absl::StrCat("max_reply_bytes: must be positive, not ", limit));
  if (selection->frame_bytes > limit) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "arrays: the reply would take up to ", selection->frame_bytes, " bytes, and max_reply_bytes is ",
        limit, ". No step was taken. Use Run, which sends a frame in parts, or fewer arrays, or a stride"));
  }
  return Place(**session, {.selection = *std::move(selection),
                           .steps = request.steps(),
                           .commands = request.commands(),
                           .rays = request.rays(),
                           .wake = std::move(wake)});
}

Service::Feed Service::Run(const v1::RunRequest& request, std::function<void()> wake) {
  const auto session = Find(request.session_id());
  if (!session.ok()) return session.status();
  const int64_t steps = request.has_steps() ? request.steps() : (*session)->scene_steps();
  if (absl::Status status = CheckSteps(steps); !status.ok()) return status;
  const int64_t every = request.has_every() ? request.every() : 1;
  if (every < 1) return absl::InvalidArgumentError(absl::StrCat("every: must be at least 1, not ", every));
  absl::StatusOr<Selection> selection = SelectFor(request, **session, Unnamed::kDefaults);
  if (!selection.ok()) return selection.status();
  return Place(**session, {.kind = Order::Kind::kRun,
                           .selection = *std::move(selection),
                           .steps = steps,
                           .every = every,
                           .wake = std::move(wake)});
}

Service::Feed Service::Watch(const v1::WatchRequest& request, std::function<void()> wake) {
  const auto session = Find(request.session_id());
  if (!session.ok()) return session.status();
  absl::StatusOr<Selection> selection = SelectFor(request, **session, Unnamed::kDefaults);
  if (!selection.ok()) return selection.status();
  return Place(**session,
               {.kind = Order::Kind::kWatch, .selection = *std::move(selection), .wake = std::move(wake)});
}

// A session comes with room for its driver's frames. Watchers, and drivers that come while an earlier one's
// frames are still unread, need room of their own.
Service::Feed Service::Place(Session& session, Order order) {
  if (order.kind != Order::Kind::kWatch) order.memory = session.LendFrameMemory();
  if (!order.memory && (order.kind != Order::Kind::kStep || !order.selection.picks.empty())) {
    auto memory = ReserveMemory(kStreamBytes + kFramesHeld * order.selection.frame_bytes,
                                "another reader of these arrays");
    if (!memory.ok()) return memory.status();
    order.memory = *std::move(memory);
  }
  return session.Place(std::move(order));
}

absl::StatusOr<Budget::Reservation> Service::ReserveMemory(int64_t bytes, const std::string& purpose) {
  if (Budget::Reservation reservation = memory_.Reserve(bytes)) return reservation;
  const auto shown = [](int64_t amount) { return FormatByteSize(static_cast<double>(amount)); };
  return absl::ResourceExhaustedError(
      absl::StrCat(purpose, " needs ", shown(bytes), " of memory, and only ",
                   shown(memory_.limit() - memory_.used()), " of the server's --max-memory of ",
                   shown(memory_.limit()), " is free. Delete a session, or try later"));
}

absl::StatusOr<std::shared_ptr<Session>> Service::Find(const std::string& id, bool remove) {
  if (id.empty()) return absl::InvalidArgumentError("session_id: is required");
  const std::lock_guard lock(mutex_);
  if (closed_) return ShuttingDown();
  const auto found = sessions_.find(id);
  if (found == sessions_.end())
    return absl::NotFoundError(absl::StrCat("session_id: there is no session ", Quote(id)));
  return remove ? sessions_.extract(found).mapped().session : found->second.session;
}

}  // namespace orrery
