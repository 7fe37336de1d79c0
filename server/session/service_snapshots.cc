// The calls that take state out, put it in, and copy it.
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "common/files.h"
#include "server/session/batch.h"
#include "server/session/between_steps.h"
#include "server/session/service.h"

namespace orrery {
namespace {

int64_t CopiesOf(const v1::ForkSessionRequest& request) {
  return request.has_copies() ? request.copies() : 1;
}

absl::StatusOr<SessionFactory::Product> MakeCopies(
    int64_t copies, absl::FunctionRef<absl::StatusOr<SessionFactory::Product>()> make_one) {
  SessionFactory::Product all;
  while (std::ssize(all.sessions) < copies) {
    absl::StatusOr<SessionFactory::Product> one = make_one();
    if (!one.ok())
      return copies == 1 ? one.status()
                         : Prefixed(absl::StrCat("copies: after ", all.sessions.size(), ", "), one.status());
    all.sessions.push_back(one->sessions[0]);
    all.warnings = std::move(one->warnings);
  }
  return all;
}

}  // namespace

// The session's room for frames holds most snapshots, so one can be saved from a server that is full.
void Service::Capture(Session& session, const std::shared_ptr<Download>& download, bool is_for_caller,
                      std::function<void(const absl::Status&)> done) const {
  session.Touch();
  const auto save = [this, &session, weak = std::weak_ptr(download),
                     is_for_caller](const BetweenSteps& state) {
    const std::shared_ptr<Download> out = weak.lock();
    if (!out) return absl::CancelledError();
    const int64_t unpacked =
        state.world().StateBytes() + (is_for_caller ? std::ssize(state.model()->scene()) : 0);
    if (absl::Status status = CheckSnapshotSize(unpacked, options_); is_for_caller && !status.ok())
      return status;
    out->step = state.world().step();
    out->lent = session.LendFrameMemory();
    if (!is_for_caller) out->model = state.model();
    out->bytes.reserve(unpacked + unpacked / 2);
    const auto append = [&](std::string_view bytes) {
      // Nobody else holds it once the caller has left.
      if (out.use_count() == 1) return absl::CancelledError();
      const int64_t total = std::ssize(out->bytes) + std::ssize(bytes);
      absl::Status status = session.tenant().memory.Extend(
          out->memory, total - (out->lent ? session.frame_bytes() : 0), "the snapshot");
      if (is_for_caller) status.Update(CheckSnapshotSize(total, options_));
      if (status.ok()) out->bytes.append(bytes);
      return status;
    };
    return is_for_caller ? state.SaveSnapshot(append) : state.SaveState(append);
  };
  session.Submit({save, std::move(done)});
}

Service::Abandon Service::SaveSnapshot(const Caller& caller, const v1::SaveSnapshotRequest& request,
                                       Reply<std::shared_ptr<const Download>> reply) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return Refuse(reply, session.status());
  absl::StatusOr<Budget::Reservation> stream = OpenStream(caller);
  if (!stream.ok()) return Refuse(reply, stream.status());
  const auto download = std::make_shared<Download>();
  download->stream = *std::move(stream);
  Capture(**session, download, true,
          [weak = std::weak_ptr(download), reply = std::move(reply)](const absl::Status& status) {
            const std::shared_ptr<const Download> saved = weak.lock();
            if (status.ok() && saved) return reply(saved);
            reply(status.ok() ? absl::CancelledError() : status);
          });
  // The caller holds it through this, so nothing is saved for one who has left.
  return [held = download]() mutable { held.reset(); };
}

absl::StatusOr<std::shared_ptr<Service::Upload>> Service::StartUpload(const Caller& caller) {
  absl::StatusOr<Budget::Reservation> stream = OpenStream(caller);
  if (!stream.ok()) return stream.status();
  return std::make_shared<Upload>(Upload{.tenant = *caller.tenant, .stream = *std::move(stream)});
}

absl::Status Service::AddPart(Upload& upload, v1::RestoreSnapshotRequest part) const {
  if (upload.messages++ == 0) upload.keep_seconds = part.keep_seconds();
  upload.bytes += std::ssize(part.data());
  absl::Status status = CheckKeep(upload.keep_seconds);
  status.Update(CheckSnapshotSize(upload.bytes, options_));
  if (status.ok())
    status = upload.tenant.memory.Extend(upload.memory, upload.bytes, "the snapshot's next part");
  if (!status.ok()) return status;
  // Small parts are joined, or a list of them could take more memory than they count for.
  if (upload.parts.empty() || upload.parts.back().size() >= 4096) upload.parts.emplace_back();
  std::string& last = upload.parts.back();
  if (last.empty()) {
    last = std::move(*part.mutable_data());
  } else {
    last += part.data();
  }
  return status;
}

absl::StatusOr<SessionFactory::Product> Service::Revive(std::string_view bytes, OpenedSnapshot::Source source,
                                                        Tenant& tenant, double keep_seconds,
                                                        Executor& executor) {
  absl::StatusOr<OpenedSnapshot> opened = OpenedSnapshot::Open(bytes, source, options_, executor);
  if (!opened.ok()) return opened.status();
  return factory_.FromSnapshot(*opened, tenant, factory_.NewRecord(tenant, keep_seconds), executor);
}

void Service::WithStateOf(const Caller& caller, const std::string& id,
                          Reply<std::shared_ptr<const SavedState>> then) {
  if (id.empty()) return then(std::shared_ptr<const SavedState>());
  const auto session = table_.Find(caller, id);
  if (!session.ok()) return then(Prefixed("the session to reset from: ", session.status()));
  const auto download = std::make_shared<Download>();
  Capture(**session, download, false, [download, then = std::move(then)](const absl::Status& status) {
    if (!status.ok()) return then(Prefixed("the session to reset from: ", status));
    then(std::shared_ptr<const SavedState>(download));
  });
}

Service::Abandon Service::RestoreSnapshot(std::shared_ptr<Upload> upload,
                                          Reply<v1::RestoreSnapshotResponse> reply) {
  const auto job = NewJob(upload->tenant);
  auto making = [this, upload = std::move(upload)](Executor& executor) {
    std::string bytes;
    bytes.reserve(upload->bytes);
    for (std::string& part : upload->parts) {
      executor.Yield();
      bytes += std::string(std::move(part));
    }
    return Revive(bytes, OpenedSnapshot::Source::kCaller, upload->tenant, upload->keep_seconds, executor);
  };
  Make(job, "snapshot", std::move(making), Announce(std::move(reply)));
  return AbandonOf(job);
}

absl::StatusOr<SessionFactory::Product> Service::ForkCheckpoint(const Session& session,
                                                                const v1::ForkSessionRequest& request,
                                                                Executor& executor) {
  Tenant& tenant = session.tenant();
  for (const std::string& path : checkpointer_.CheckpointsOf(session)) {
    std::error_code missing;
    const auto size = static_cast<int64_t>(std::filesystem::file_size(path, missing));
    if (missing) continue;
    const auto memory = tenant.memory.Reserve(size, "the checkpoint");
    if (!memory.ok()) return memory.status();
    const absl::StatusOr<std::string> bytes = ReadFile(path);
    if (!bytes.ok()) continue;
    absl::StatusOr<OpenedSnapshot> opened =
        OpenedSnapshot::Open(*bytes, OpenedSnapshot::Source::kServer, options_, executor);
    if (opened.ok() && opened->opening.header.step() <= request.checkpoint_before())
      return MakeCopies(CopiesOf(request), [&] {
        return Revive(*bytes, OpenedSnapshot::Source::kServer, tenant, request.keep_seconds(), executor);
      });
  }
  return absl::OutOfRangeError(absl::StrCat(
      "checkpoint_before: the session has no checkpoint at or before step ", request.checkpoint_before()));
}

Service::Abandon Service::ForkSession(const Caller& caller, const v1::ForkSessionRequest& request,
                                      Reply<v1::ForkSessionResponse> reply) {
  const auto session = table_.Find(caller, request.session_id());
  if (!session.ok()) return Refuse(reply, session.status());
  if (absl::Status status = CheckKeep(request.keep_seconds()); !status.ok()) return Refuse(reply, status);
  const int64_t copies = CopiesOf(request);
  if (copies < 1 || copies > kMostSessionsInBatch)
    return Refuse(reply, absl::InvalidArgumentError(absl::StrCat("copies: must be from 1 to ",
                                                                 kMostSessionsInBatch, ", not ", copies)));
  Tenant& tenant = *caller.tenant;
  const auto job = NewJob(tenant);
  if (std::string warning = (*session)->Describe().recovery_warning(); !warning.empty()) {
    reply = [warning, next = std::move(reply)](absl::StatusOr<v1::ForkSessionResponse> response) {
      if (response.ok()) response->add_warnings()->set_message("of the session that was copied: " + warning);
      next(std::move(response));
    };
  }
  if (request.has_checkpoint_before()) {
    Make(
        job, "checkpoint",
        [this, session = *session, &request](Executor& executor) {
          return ForkCheckpoint(*session, request, executor);
        },
        Announce(std::move(reply), request.known_layout_version()));
    return AbandonOf(job);
  }

  const auto holder = std::make_shared<std::shared_ptr<Download>>(std::make_shared<Download>());
  Capture(
      **session, *holder, false,
      [this, job, holder, &tenant, copies, keep = request.keep_seconds(),
       known_layout = request.known_layout_version(), reply = std::move(reply)](const absl::Status& status) {
        std::shared_ptr<Download> state = std::move(*holder);
        if (!status.ok()) return reply(status);
        auto making = [this, state = std::move(state), &tenant, keep, copies](Executor& executor) {
          return MakeCopies(copies, [&] {
            executor.Yield();
            return factory_.FromState(*state, tenant, factory_.NewRecord(tenant, keep), executor);
          });
        };
        Make(job, "fork", std::move(making), Announce(reply, known_layout));
      });
  return AbandonOf(job);
}

}  // namespace orrery
