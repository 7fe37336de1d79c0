// list, info, delete, save, fork, play, pause, reset, keep and share.
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/commands.h"
#include "client/cli/wording.h"
#include "common/text/byte_size.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

absl::Status PrintState(const Context& context, const absl::StatusOr<v1::Session>& session) {
  return session.ok() ? Print(context, StateText(*session) + '\n') : session.status();
}

}  // namespace

absl::Status Announce(const Context& context, const absl::StatusOr<v1::Session>& session) {
  if (!session.ok()) return session.status();
  const std::optional<double>& keep = context.options.keep_seconds;
  absl::Status status =
      keep ? context.client.KeepSession(session->id(), *keep, context.stop).status() : absl::OkStatus();
  if (status.ok())
    status = context.stop.stop_requested() ? absl::CancelledError()
                                           : Print(context, Printable(session->id()) + '\n');
  if (!status.ok()) context.client.DeleteSession(session->id()).IgnoreError();
  return status;
}

absl::Status List(const Context& context) {
  const auto list = context.client.ListSessions(context.stop);
  if (!list.ok()) return list.status();
  return Print(context, context.options.json ? JsonText(*list) : SessionTable(*list));
}

absl::Status Delete(const Context& context) {
  std::vector<std::string> unknown;
  for (const std::string& id : context.options.sessions) {
    absl::Status status = context.client.DeleteSession(id, context.stop);
    if (absl::IsNotFound(status)) {
      unknown.emplace_back(status.message());
    } else if (!status.ok()) {
      return status;
    }
  }
  return unknown.empty() ? absl::OkStatus() : absl::NotFoundError(absl::StrJoin(unknown, "\n"));
}

absl::Status Info(const Context& context) {
  const Options& options = context.options;
  if (!options.sessions.empty()) {
    const auto session = context.client.GetSession(options.sessions[0], context.stop);
    if (!session.ok()) return session.status();
    return Print(context, options.json ? JsonText(*session) : SessionText(*session));
  }
  const auto info = context.client.GetServerInfo(context.stop);
  if (!info.ok()) return info.status();
  return Print(context, options.json ? JsonText(*info) : ServerText(options.server, *info));
}

absl::Status SaveSession(const Context& context, const std::string& id) {
  const std::string& path = context.options.save;
  File file(path, File::Kind::kSynced);
  size_t bytes = 0;
  const auto write = [&](std::string_view part) {
    bytes += part.size();
    return file.Write(part);
  };
  const absl::StatusOr<int64_t> step = context.client.SaveSnapshot(id, write, context.stop);
  if (!step.ok()) return step.status();
  if (absl::Status status = file.Close(); !status.ok()) return status;
  if (!context.options.quiet)
    std::cerr << absl::StrCat("wrote ", Printable(path), " (step ", *step, ", ",
                              FormatByteSize(static_cast<double>(bytes)), ")\n");
  return absl::OkStatus();
}

absl::Status Save(const Context& context) { return SaveSession(context, context.options.sessions[0]); }

absl::Status Fork(const Context& context) {
  v1::ForkSessionRequest request;
  request.set_session_id(context.options.sessions[0]);
  if (context.options.before) request.set_checkpoint_before(*context.options.before);
  return Announce(context, context.client.ForkSession(request, context.stop));
}

absl::Status Play(const Context& context) {
  const Options& options = context.options;
  v1::PlayRequest request;
  request.set_session_id(options.sessions[0]);
  if (options.speed) request.set_speed(*options.speed);
  if (options.steps) request.set_steps(*options.steps);
  return PrintState(context, context.client.Play(request, context.stop));
}

absl::Status Pause(const Context& context) {
  return PrintState(context, context.client.Pause(context.options.sessions[0], context.stop));
}

absl::Status Reset(const Context& context) {
  return PrintState(context, context.client.ResetSession(context.options.sessions[0], context.stop));
}

absl::Status Keep(const Context& context) {
  const Options& options = context.options;
  const auto session =
      context.client.KeepSession(options.sessions[0], options.keep_seconds.value_or(0), context.stop);
  return session.ok() ? Print(context, "it expires " + ExpiryText(*session) + '\n') : session.status();
}

absl::Status Share(const Context& context) {
  const auto token =
      context.client.ShareSession(context.options.sessions[0], context.options.renew, context.stop);
  return token.ok() ? Print(context, Printable(*token) + '\n') : token.status();
}

}  // namespace orrery::cli
