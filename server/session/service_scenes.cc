// The calls that read a scene from text, give a session's back, or return to its start.
#include "common/scene_file/scene_file.h"
#include "server/physics/parallel/yield.h"
#include "server/session/between_steps.h"
#include "server/session/request_checks.h"
#include "server/session/service.h"

namespace orrery {

Service::Abandon Service::ReadScene(const Caller& caller, const v1::ReadSceneRequest& request,
                                    Reply<v1::ReadSceneResponse> reply) {
  if (caller.is_guest()) return Refuse(reply, CheckIsTenant(caller));
  if (request.overrides_size() > 1000)
    return Refuse(reply, absl::InvalidArgumentError("overrides: must have at most 1000 entries"));
  const auto job = NewJob(*caller.tenant);
  const auto answer = std::make_shared<v1::ReadSceneResponse>();
  const auto read = [this, &request, &tenant = *caller.tenant, answer](Executor& executor) {
    // The bound is far too high for most files with aliases, which a small server must read too.
    int64_t bytes = BytesToParse(request.text());
    for (const std::string& change : request.overrides()) bytes += BytesToParse(change);
    const auto memory =
        tenant.memory.Reserve(std::min(bytes, tenant.memory.Smallest().limit() / 8), "reading the scene");
    if (!memory.ok()) return memory.status();
    v1::ValidateSceneResponse& report = *answer->mutable_report();
    absl::StatusOr<SceneFile> file = ParseSceneFile(request.text(), request.name(),
                                                    {request.overrides().begin(), request.overrides().end()},
                                                    report.mutable_errors(), [&] { executor.Yield(); });
    if (!file.ok()) return absl::OkStatus();
    executor.Yield();
    report = PlanFor(tenant, file->scene, options_, executor).report;
    for (auto* const problems : {report.mutable_errors(), report.mutable_warnings()}) {
      for (v1::Problem& problem : *problems) problem.set_line(file->LineOf(problem.path()));
    }
    *answer->mutable_scene() = std::move(file->scene);
    const double nanoseconds_to_free = 200 * static_cast<double>(file->lines.size());
    const YieldScope yielding(executor);
    RunUninterruptible(nanoseconds_to_free, [lines = std::move(file->lines)]() mutable { lines.clear(); });
    return absl::OkStatus();
  };
  Spawn(job, read, [answer, reply = std::move(reply)](const absl::Status& status) {
    if (!status.ok()) return reply(status);
    reply(std::move(*answer));
  });
  return AbandonOf(job);
}

Service::Abandon Service::GetScene(const Caller& caller, const v1::GetSceneRequest& request,
                                   Reply<v1::GetSceneResponse> reply) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return Refuse(reply, session.status());
  const auto answer = std::make_shared<v1::GetSceneResponse>();
  const auto read = [answer](const BetweenSteps& state) {
    *answer->mutable_scene() = ParsedScene(state.model()->scene(), state.executor());
    return absl::OkStatus();
  };
  const auto done = [answer, reply = std::move(reply)](const absl::Status& status) {
    if (!status.ok()) return reply(status);
    reply(std::move(*answer));
  };
  (*session)->Submit({read, done, /*despite_failure=*/true});
  return nullptr;
}

Service::Abandon Service::ResetSession(const Caller& caller, const v1::ResetSessionRequest& request,
                                       Reply<v1::ResetSessionResponse> reply) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return Refuse(reply, session.status());
  if (absl::Status status = CheckRequestId(request.request_id()); !status.ok()) return Refuse(reply, status);

  const auto is_cancelled = std::make_shared<std::atomic<bool>>();
  const auto submit =
      [session = *session, &request, is_cancelled,
       done = Describing(*session, /*with_layout=*/true, std::move(reply), request.known_layout_version())](
          const absl::StatusOr<std::shared_ptr<const SavedState>>& source) {
        if (!source.ok()) return done(source.status());
        const auto work = [&request, is_cancelled, source = *source](const BetweenSteps& state) {
          const ResetRequest reset{source.get()};
          const Commands none;
          return state.Advance({.commands = none, .request_id = request.request_id()}, &reset, *is_cancelled)
              .status();
        };
        session->Submit({.work = work, .done = done, .despite_failure = true, .drives = true});
      };
  WithStateOf(caller, request.from_session_id(), submit);
  return [is_cancelled] { *is_cancelled = true; };
}

}  // namespace orrery
