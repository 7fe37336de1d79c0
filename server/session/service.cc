// The life of sessions, and what callers can ask about them.
#include "server/session/service.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "server/physics/math/simd_target.h"
#include "server/session/errors.h"
#include "server/world/load/load_integrator.h"

namespace orrery {

Service::Service(ServiceOptions options)
    : options_(std::move(options)), scheduler_(options_.threads), tenants_(options_) {}

absl::Status Service::ReadTokens() {
  absl::Status status = tenants_.ReadTokens();
  PauseOrphans();
  return status;
}

absl::Status Service::Start() {
  absl::Status status = checkpointer_.Start(factory_, tenants_);
  PauseOrphans();
  return status;
}

// Nobody else could stop them, and they would never expire.
void Service::PauseOrphans() {
  for (const auto& session : table_.List()) {
    if (!tenants_.MayCall(session->tenant()) && session->Describe().has_playing()) session->ForcePause();
  }
}

absl::StatusOr<Caller> Service::Authenticate(std::string_view authorization) {
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view header(authorization.data(), authorization.size());
  const std::string token(absl::StartsWithIgnoreCase(header, kScheme)
                              ? absl::StripAsciiWhitespace(header.substr(kScheme.size()))
                              : "");
  if (token.starts_with(kWatchTokenPrefix)) {
    absl::StatusOr<Caller> guest = table_.Guest(token);
    return guest.ok() && !tenants_.MayCall(*guest->tenant) ? UnknownToken() : guest;
  }
  const absl::StatusOr<Tenant*> tenant = tenants_.WithToken(token);
  if (!tenant.ok()) return tenant.status();
  return Caller{*tenant};
}

absl::Status Service::CheckKeep(double seconds) {
  return seconds >= 0
             ? absl::OkStatus()
             : absl::InvalidArgumentError(absl::StrCat("keep_seconds: must be at least 0, not ", seconds));
}

Service::Abandon Service::CreateSession(const Caller& caller, const v1::CreateSessionRequest& request,
                                        Reply<v1::CreateSessionResponse> reply) {
  absl::Status status = CheckIsTenant(caller);
  status.Update(request.has_scene() ? CheckKeep(request.keep_seconds())
                                    : absl::InvalidArgumentError("scene: is required"));
  if (!status.ok()) return Refuse(reply, status);
  const auto job = NewJob(*caller.tenant);
  const auto making = [this, &request, &tenant = *caller.tenant](Executor& executor) {
    return factory_.FromScene(request.scene(), tenant, factory_.NewRecord(tenant, request.keep_seconds()),
                              executor);
  };
  Make(job, "scene", making, Announce(std::move(reply)));
  return AbandonOf(job);
}

Service::Abandon Service::ValidateScene(const Caller& caller, const v1::ValidateSceneRequest& request,
                                        Reply<v1::ValidateSceneResponse> reply) {
  if (caller.is_guest()) return Refuse(reply, CheckIsTenant(caller));
  if (!request.has_scene()) return Refuse(reply, absl::InvalidArgumentError("scene: is required"));
  const auto job = NewJob(*caller.tenant);
  const auto report = std::make_shared<v1::ValidateSceneResponse>();
  const auto plan = [this, &request, &tenant = *caller.tenant, report](Executor& executor) {
    *report = PlanFor(tenant, request.scene(), options_, executor).report;
    return absl::OkStatus();
  };
  Spawn(job, plan, [report, reply = std::move(reply)](const absl::Status& status) {
    if (!status.ok()) return reply(status);
    reply(std::move(*report));
  });
  return AbandonOf(job);
}

Service::Abandon Service::DeleteSession(const Caller& caller, const v1::DeleteSessionRequest& request,
                                        Reply<v1::DeleteSessionResponse> reply) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return Refuse(reply, session.status());
  const auto done = [reply](const absl::Status& status) {
    if (!status.ok()) return reply(status);
    reply(v1::DeleteSessionResponse());
  };
  if (!checkpointer_.Delete(*session, "its owner asked", done))
    reply(table_.is_closed() ? ShuttingDown() : absl::NotFoundError("the session was deleted"));
  return nullptr;
}

Service::Abandon Service::GetSession(const Caller& caller, const v1::GetSessionRequest& request,
                                     Reply<v1::GetSessionResponse> reply) {
  const auto session = table_.Find(caller, request.session_id(), SessionTable::Use::kWatch);
  if (!session.ok()) return Refuse(reply, session.status());
  const auto describe = [session = *session, is_guest = caller.is_guest(),
                         reply = std::move(reply)](const absl::Status& status) {
    // A replay that has failed is told by the description.
    if (!status.ok() && !IsFailedSimulation(status)) return reply(status);
    v1::GetSessionResponse response;
    *response.mutable_session() = session->DescribeWithLayout();
    if (is_guest) response.mutable_session()->clear_checkpoint_failure();
    reply(std::move(response));
  };
  if ((*session)->IsLayoutBehind()) {
    (*session)->Submit({nullptr, describe});
  } else {
    describe(absl::OkStatus());
  }
  return nullptr;
}

absl::StatusOr<v1::ListSessionsResponse> Service::ListSessions(const Caller& caller,
                                                               const v1::ListSessionsRequest& /*request*/) {
  if (caller.is_guest()) return CheckIsTenant(caller);
  v1::ListSessionsResponse response;
  for (const auto& session : table_.List(caller.tenant)) *response.add_sessions() = session->Describe();
  if (table_.is_closed()) return ShuttingDown();
  return response;
}

absl::StatusOr<v1::KeepSessionResponse> Service::KeepSession(const Caller& caller,
                                                             const v1::KeepSessionRequest& request) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return session.status();
  absl::Status status = CheckKeep(request.keep_seconds());
  if (status.ok()) status = (*session)->Keep(request.keep_seconds());
  if (!status.ok()) return status;
  v1::KeepSessionResponse response;
  *response.mutable_session() = (*session)->Describe();
  return response;
}

absl::StatusOr<v1::ShareSessionResponse> Service::ShareSession(const Caller& caller,
                                                               const v1::ShareSessionRequest& request) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return session.status();
  const absl::StatusOr<std::string> token = (*session)->WatchToken(request.renew());
  if (!token.ok()) return token.status();
  v1::ShareSessionResponse response;
  response.set_watch_token(*token);
  return response;
}

absl::StatusOr<v1::GetServerInfoResponse> Service::GetServerInfo(
    const Caller& caller, const v1::GetServerInfoRequest& /*request*/) {
  if (caller.is_guest()) return CheckIsTenant(caller);
  const Tenant& tenant = *caller.tenant;
  v1::GetServerInfoResponse info;
  info.set_version(ORRERY_VERSION);
  info.set_simd_target(CurrentSimdTarget());
  for (const std::string& target : AvailableSimdTargets()) info.add_simd_targets(target);
  for (const std::string& name : IntegratorNames()) info.add_integrators(name);
  info.set_threads(scheduler_.cores());
  info.set_tenant(tenant.name());
  info.set_web_url(web_url_);
  info.set_sessions(tenant.sessions.used());
  info.set_memory_bytes(tenant.memory.used());
  if (!options_.data_dir.empty()) info.set_checkpoint_seconds(options_.checkpoint_seconds);
  if (std::isfinite(options_.idle_seconds)) info.set_idle_timeout_seconds(options_.idle_seconds);

  v1::Limits& limits = *info.mutable_limits();
  limits.set_max_memory_bytes(options_.all.memory_bytes);
  limits.set_max_sessions(options_.all.sessions);
  limits.set_max_streams(options_.all.streams);
  limits.set_max_tenant_memory_bytes(tenant.memory.Smallest().limit());
  limits.set_max_tenant_sessions(tenant.sessions.Smallest().limit());
  limits.set_max_tenant_streams(tenant.streams.Smallest().limit());
  limits.set_max_request_bytes(options_.max_message_bytes);
  limits.set_max_upload_bytes(options_.max_upload_bytes);
  limits.set_max_snapshot_bytes(options_.max_snapshot_bytes);
  limits.set_max_substeps(options_.max_substeps);
  return info;
}

std::string Service::MetricsText() const {
  const Budgets& all = tenants_.all();
  const std::array<Metrics::Gauge, 9> gauges = {
      {{"orrery_sessions", "Sessions that exist.", all.sessions.used()},
       {"orrery_sessions_limit", "The flag --max-sessions.", all.sessions.limit()},
       {"orrery_streams", "Streams that are open.", all.streams.used()},
       {"orrery_streams_limit", "The flag --max-streams.", all.streams.limit()},
       {"orrery_memory_bytes", "Memory that is set aside for sessions and streams.", all.memory.used()},
       {"orrery_memory_limit_bytes", "The flag --max-memory.", all.memory.limit()},
       {"orrery_journal_bytes", "Entries in the journal's files.", journal_.folder().bytes()},
       {"orrery_busy_cores", "Cores that are computing.", scheduler_.busy_cores()},
       {"orrery_cores", "The flag --threads.", scheduler_.cores()}}};
  return metrics_.Text(gauges);
}

}  // namespace orrery
