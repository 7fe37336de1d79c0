// The calls of orrery.v1.SimulationService, free of any transport. None of them blocks.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "orrery/v1/service.pb.h"
#include "server/session/budget.h"
#include "server/session/scheduler.h"
#include "server/session/session.h"
#include "server/session/thread_cache.h"

namespace orrery {

inline constexpr int kMaxRequestBytes = 16 << 20;

struct ServiceOptions {
  int threads = 1;
  int64_t max_memory_bytes = int64_t{4} << 30;
  int64_t max_sessions = 10'000;
};

class Service {
 public:
  // Receives an answer exactly once, on any thread, perhaps before the method returns.
  template <typename Response>
  using Reply = std::function<void(absl::StatusOr<Response>)>;

  // To be called if the caller goes away without its answer.
  using Abandon = std::function<void()>;

  using Feed = absl::StatusOr<std::unique_ptr<Session::Feed>>;

  explicit Service(const ServiceOptions& options);
  ~Service() { Close(); }

  // Ends every session and every call with UNAVAILABLE, and refuses new ones.
  void Close();

  // The requests of these must live until the reply.
  Abandon CreateSession(const v1::CreateSessionRequest& request, Reply<v1::CreateSessionResponse> reply);
  Abandon ValidateScene(const v1::ValidateSceneRequest& request, Reply<v1::ValidateSceneResponse> reply);
  Abandon DeleteSession(const v1::DeleteSessionRequest& request, Reply<v1::DeleteSessionResponse> reply);

  absl::StatusOr<v1::GetSessionResponse> GetSession(const v1::GetSessionRequest& request);
  absl::StatusOr<v1::ListSessionsResponse> ListSessions(const v1::ListSessionsRequest& request);
  absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(const v1::GetServerInfoRequest& request);

  // See Order::wake.
  Feed Step(const v1::StepRequest& request, std::function<void()> wake);
  Feed Run(const v1::RunRequest& request, std::function<void()> wake);
  Feed Watch(const v1::WatchRequest& request, std::function<void()> wake);

 private:
  struct Entry {
    int64_t serial;
    std::shared_ptr<Session> session;
  };
  class Task;

  template <typename Response, typename Work>
  std::shared_ptr<Task> Spawn(Reply<Response> reply, Work work);

  absl::StatusOr<v1::CreateSessionResponse> Create(const v1::Scene& scene, Task& task);
  Feed Place(Session& session, Order order);
  absl::StatusOr<Budget::Reservation> ReserveMemory(int64_t bytes, const std::string& purpose);
  absl::StatusOr<std::shared_ptr<Session>> Find(const std::string& id, bool remove = false);

  Scheduler scheduler_;
  Budget memory_;
  Budget places_;  // one for each session

  std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> sessions_;
  int64_t next_serial_ = 0;
  std::atomic<bool> closed_ = false;

  ThreadCache threads_;  // last, so that its tasks end before the rest is gone
};

}  // namespace orrery
