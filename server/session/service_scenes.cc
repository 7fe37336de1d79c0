// The calls that read a scene from text, give a session's back, or return to its start.
#include "common/scene_file/scene_file.h"
#include "server/session/service.h"

namespace orrery {

Service::Abandon Service::ReadScene(const Caller& caller, const v1::ReadSceneRequest& request,
                                    Reply<v1::ReadSceneResponse> reply) {
  if (caller.is_guest()) return Refuse(reply, CheckIsTenant(caller));
  if (request.overrides_size() > 1000)
    return Refuse(reply, absl::InvalidArgumentError("overrides: must have at most 1000 entries"));
  const auto task = NewTask(*caller.tenant);
  const auto answer = std::make_shared<v1::ReadSceneResponse>();
  const auto read = [this, &request, &tenant = *caller.tenant, answer](Executor& executor) {
    // The bound is far too high for most files with aliases, which a small server must read too.
    int64_t bytes = BytesToParse(request.text());
    for (const std::string& change : request.overrides()) bytes += BytesToParse(change);
    const auto memory =
        tenant.memory.Reserve(std::min(bytes, tenant.memory.Smallest().limit() / 8), "reading the scene");
    if (!memory.ok()) return memory.status();
    v1::ValidateSceneResponse& report = *answer->mutable_report();
    absl::StatusOr<SceneFile> file =
        ParseSceneFile(request.text(), request.name(),
                       {request.overrides().begin(), request.overrides().end()}, report.mutable_errors());
    if (!file.ok()) return absl::OkStatus();
    executor.Yield();
    report = workshop_.Plan(file->scene, tenant).report;
    for (auto* const problems : {report.mutable_errors(), report.mutable_warnings()}) {
      for (v1::Problem& problem : *problems) problem.set_line(file->LineOf(problem.path()));
    }
    *answer->mutable_scene() = std::move(file->scene);
    return absl::OkStatus();
  };
  Spawn(task, read, [answer, reply = std::move(reply)](const absl::Status& status) {
    status.ok() ? reply(std::move(*answer)) : reply(status);
  });
  return AbandonOf(task);
}

Service::Abandon Service::GetScene(const Caller& caller, const v1::GetSceneRequest& request,
                                   Reply<v1::GetSceneResponse> reply) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return Refuse(reply, session.status());
  const auto answer = std::make_shared<v1::GetSceneResponse>();
  const auto read = [answer](const Session::Still& still) {
    answer->mutable_scene()->ParseFromString(still.scene());
    return absl::OkStatus();
  };
  const auto done = [answer, reply = std::move(reply)](const absl::Status& status) {
    status.ok() ? reply(std::move(*answer)) : reply(status);
  };
  (*session)->Attend({read, done, /*despite_failure=*/true});
  return nullptr;
}

Service::Abandon Service::ResetSession(const Caller& caller, const v1::ResetSessionRequest& request,
                                       Reply<v1::ResetSessionResponse> reply) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return Refuse(reply, session.status());

  const auto done = [session = *session, reply = std::move(reply)](const absl::Status& status) {
    if (!status.ok()) return reply(status);
    v1::ResetSessionResponse response;
    *response.mutable_session() = session->Describe(/*with_layout=*/true);
    reply(std::move(response));
  };
  const auto reset = [this, session = *session,
                      done](const absl::StatusOr<std::shared_ptr<const std::string>>& state) {
    if (!state.ok()) return done(state.status());
    const auto restart = [this, &tenant = session->tenant(), state = *state](const Session::Still& still) {
      still.executor().Yield();
      return still.Restart([&](Session::Holdings& holdings, Executor& executor) {
        return workshop_.Rebuild(holdings, workshop_.Plan(holdings.scene, tenant), state.get(), tenant,
                                 executor);
      });
    };
    session->Attend({restart, done, /*despite_failure=*/true});
  };
  WithStateOf(caller, request.from_session_id(), reset);
  return nullptr;
}

}  // namespace orrery
