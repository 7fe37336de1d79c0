// The calls of orrery.v1.SimulationService, free of any transport. None of them blocks.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "orrery/v1/service.pb.h"
#include "server/session/checkpointer.h"

namespace orrery {

class Service {
 public:
  // Receives an answer exactly once, on any thread, perhaps before the method returns.
  template <typename Response>
  using Reply = std::function<void(absl::StatusOr<Response>)>;

  // To be called if the caller goes away without its answer.
  using Abandon = std::function<void()>;

  using Feed = absl::StatusOr<std::unique_ptr<Session::Feed>>;

  // A snapshot on its way out.
  struct Download : SavedState {
    int64_t step = 0;
    Budget::Share lent;
    Budget::Reservation memory, stream;
  };

  // And one on its way in.
  struct Upload {
    Tenant& tenant;
    std::vector<std::string> parts;
    int64_t bytes = 0, messages = 0;
    double keep_seconds = 0;
    Budget::Reservation memory, stream;
  };

  explicit Service(ServiceOptions options);
  ~Service() { Close().IgnoreError(); }

  // These come first. The second also brings back the data directory's sessions.
  absl::Status ReadTokens();
  absl::Status Start();

  // Before the first call.
  void SetWebUrl(std::string url) { web_url_ = std::move(url); }

  // Ends every call with UNAVAILABLE and refuses new ones, checkpoints the sessions, and ends them. An error
  // says what could not be kept. Later calls give the same answer.
  absl::Status Close() { return checkpointer_.Stop(); }

  // From the value of the header "authorization", which may be empty.
  absl::StatusOr<Caller> Authenticate(std::string_view authorization);

  // Every reply and every frame that shows a session waits for this. It calls `then` once all changes so far
  // are kept as the options ask, or with the reason why they cannot be; perhaps at once, or else on any
  // thread.
  void WhenKept(std::function<void(const absl::Status&)> then) { journal_.WhenKept(std::move(then)); }

  // Runs `work` on a core of the caller's tenant, and then `done`. Abandoning it unwinds the work.
  Abandon RunTask(const Caller& caller, std::function<absl::Status(Executor&)> work,
                  std::function<void(const absl::Status&)> done);

  // The requests of these must live until the reply.
  Abandon CreateSession(const Caller& caller, const v1::CreateSessionRequest& request,
                        Reply<v1::CreateSessionResponse> reply);
  Abandon ValidateScene(const Caller& caller, const v1::ValidateSceneRequest& request,
                        Reply<v1::ValidateSceneResponse> reply);
  Abandon DeleteSession(const Caller& caller, const v1::DeleteSessionRequest& request,
                        Reply<v1::DeleteSessionResponse> reply);

  Abandon GetSession(const Caller& caller, const v1::GetSessionRequest& request,
                     Reply<v1::GetSessionResponse> reply);
  absl::StatusOr<v1::ListSessionsResponse> ListSessions(const Caller& caller,
                                                        const v1::ListSessionsRequest& request);
  absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(const Caller& caller,
                                                          const v1::GetServerInfoRequest& request);
  absl::StatusOr<v1::KeepSessionResponse> KeepSession(const Caller& caller,
                                                      const v1::KeepSessionRequest& request);
  absl::StatusOr<v1::ShareSessionResponse> ShareSession(const Caller& caller,
                                                        const v1::ShareSessionRequest& request);

  // These are in service_scenes.cc.
  Abandon ReadScene(const Caller& caller, const v1::ReadSceneRequest& request,
                    Reply<v1::ReadSceneResponse> reply);
  Abandon GetScene(const Caller& caller, const v1::GetSceneRequest& request,
                   Reply<v1::GetSceneResponse> reply);
  Abandon ResetSession(const Caller& caller, const v1::ResetSessionRequest& request,
                       Reply<v1::ResetSessionResponse> reply);

  // These are in service_steps.cc. See Order::wake.
  Feed Step(const Caller& caller, const v1::StepRequest& request, std::function<void()> wake);
  Feed Run(const Caller& caller, const v1::RunRequest& request, std::function<void()> wake);
  Feed Watch(const Caller& caller, const v1::WatchRequest& request, std::function<void()> wake);
  Abandon StepMany(const Caller& caller, const v1::StepManyRequest& request,
                   Reply<v1::StepManyResponse> reply);
  Abandon Play(const Caller& caller, const v1::PlayRequest& request, Reply<v1::PlayResponse> reply);
  Abandon Pause(const Caller& caller, const v1::PauseRequest& request, Reply<v1::PauseResponse> reply);

  // Interact is Steps, for as long as this is held.
  static absl::StatusOr<Budget::Reservation> OpenStream(const Caller& caller);

  // These are in service_snapshots.cc.
  Abandon SaveSnapshot(const Caller& caller, const v1::SaveSnapshotRequest& request,
                       Reply<std::shared_ptr<const Download>> reply);
  Abandon ForkSession(const Caller& caller, const v1::ForkSessionRequest& request,
                      Reply<v1::ForkSessionResponse> reply);
  static absl::StatusOr<std::shared_ptr<Upload>> StartUpload(const Caller& caller);
  absl::Status AddPart(Upload& upload, v1::RestoreSnapshotRequest part) const;
  Abandon RestoreSnapshot(std::shared_ptr<Upload> upload, Reply<v1::RestoreSnapshotResponse> reply);

  const ServiceOptions& options() const { return options_; }
  Metrics& metrics() { return metrics_; }
  std::string MetricsText() const;
  bool is_serving() const { return !table_.is_closed(); }

 private:
  class Job;
  using Making = std::function<absl::StatusOr<SessionFactory::Product>(Executor&)>;

  void PauseOrphans();

  // These are in service_tasks.cc.
  std::shared_ptr<Job> NewJob(Tenant& tenant);
  // Runs `work` on a thread, with a core, and then `done` with none.
  void Spawn(const std::shared_ptr<Job>& job, std::function<absl::Status(Executor&)> work,
             std::function<void(const absl::Status&)> done);
  // Spawns the making of a session, which is then the job's. `how` is for the log.
  void Make(const std::shared_ptr<Job>& job, const char* how, Making making,
            Reply<SessionFactory::Product> reply);
  Abandon AbandonOf(const std::shared_ptr<Job>& job);

  template <typename Response>
  static Reply<SessionFactory::Product> Announce(Reply<Response> reply, int64_t known_layout = 0) {
    return [reply = std::move(reply), known_layout](absl::StatusOr<SessionFactory::Product> product) {
      if (!product.ok()) return reply(product.status());
      Response response;
      *response.mutable_session() = product->sessions[0]->DescribeWithLayout(known_layout);
      if constexpr (std::is_same_v<Response, v1::ForkSessionResponse>) {
        for (const auto& session : product->sessions) response.add_session_ids(session->id());
      }
      *response.mutable_warnings() = std::move(product->warnings);
      reply(std::move(response));
    };
  }

  // Answers with the session as it is, unless there is an error.
  template <typename Response>
  static Session::Done Describing(std::shared_ptr<Session> session, bool with_layout, Reply<Response> reply,
                                  int64_t known_layout = 0) {
    return [session = std::move(session), with_layout, known_layout,
            reply = std::move(reply)](const absl::Status& status) {
      if (!status.ok()) return reply(status);
      Response response;
      *response.mutable_session() =
          with_layout ? session->DescribeWithLayout(known_layout) : session->Describe();
      reply(std::move(response));
    };
  }

  template <typename Response>
  static Abandon Refuse(const Reply<Response>& reply, const absl::Status& status) {
    reply(status);
    return nullptr;
  }

  static absl::Status CheckKeep(double seconds);
  static Feed Place(Session& session, Order order);
  void Capture(Session& session, const std::shared_ptr<Download>& download, bool is_for_caller,
               std::function<void(const absl::Status&)> done) const;
  // Gives `then` the state of the session with that id, or null for no id.
  void WithStateOf(const Caller& caller, const std::string& id,
                   Reply<std::shared_ptr<const SavedState>> then);
  absl::StatusOr<SessionFactory::Product> Revive(std::string_view bytes, OpenedSnapshot::Source source,
                                                 Tenant& tenant, double keep_seconds, Executor& executor);
  absl::StatusOr<SessionFactory::Product> ForkCheckpoint(const Session& session,
                                                         const v1::ForkSessionRequest& request,
                                                         Executor& executor);

  const ServiceOptions options_;
  std::string web_url_;
  Metrics metrics_;
  Scheduler scheduler_;
  Tenants tenants_;
  journal::Journal journal_;
  HeapTrimmer heap_trimmer_;
  SessionTable table_;
  const ServerContext context_{options_, scheduler_, threads_, metrics_, journal_, heap_trimmer_};
  SessionFactory factory_{context_};
  Checkpointer checkpointer_{context_, table_};
  ThreadCache threads_;  // last, so that its tasks end before the rest is gone
};

}  // namespace orrery
