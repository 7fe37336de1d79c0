// check and create, and the making of a session from a file.
#include <chrono>
#include <future>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/assets/named_files.h"
#include "client/cli/clashes.h"
#include "client/cli/commands.h"
#include "client/cli/wording.h"
#include "common/problems.h"
#include "common/scene_file/node.h"
#include "common/text/byte_size.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

template <typename Problems>
std::string Located(const Context& context, const SceneFile& file, const Problems& problems,
                    const char* label = "") {
  return absl::StrJoin(problems, "\n", [&](std::string* out, const v1::Problem& problem) {
    *out += Printable(Describe(context.options, file, problem.path(), label + problem.message()));
  });
}

void Warn(const Context& context, const SceneFile& file,
          const google::protobuf::RepeatedPtrField<v1::Problem>& warnings) {
  if (!warnings.empty()) std::cerr << Located(context, file, warnings, "warning: ") << '\n';
}

absl::Status Reworded(const absl::Status& status, const std::string& message) {
  return WithInfo({status.code(), message}, InfoOf(status));
}

// A reply that is already on its way holds the only word of the new session, so a request to stop lets it
// arrive.
template <typename Call>
auto UnlessStopped(const Context& context, const Call& call) {
  static constexpr std::chrono::milliseconds kGrace{200};
  std::stop_source late;
  std::promise<void> answered;
  const std::stop_callback relay(context.stop, [&late, answer = answered.get_future()] {
    if (answer.wait_for(kGrace) == std::future_status::timeout) late.request_stop();
  });
  auto response = call(late.get_token());
  answered.set_value();
  return response;
}

absl::StatusOr<v1::Session> Restore(const Context& context, const SceneFile& file) {
  const auto response = UnlessStopped(context, [&](const std::stop_token& stop) {
    return context.client.RestoreSnapshot(file.snapshot, stop);
  });
  const absl::Status& status = response.status();
  if (absl::IsInvalidArgument(status) || absl::IsResourceExhausted(status) ||
      absl::IsFailedPrecondition(status))
    return Reworded(status, absl::StrCat(file.source, ": ", status.message()));
  if (!status.ok()) return status;
  Warn(context, file, response->warnings());
  return response->session();
}

// Only a server that has tried it can tell whether a state is possible.
absl::Status CheckSnapshot(const Context& context, const SceneFile& file) {
  const absl::StatusOr<v1::Session> session = Restore(context, file);
  if (!session.ok()) return session.status();
  context.client.DeleteSession(session->id()).IgnoreError();
  return Print(context,
               absl::StrCat(file.source, ": ok, a snapshot at step ", session->step(),
                            ", t = ", session->time(), " s, that needs ",
                            FormatByteSize(static_cast<double>(session->memory_bytes())), " of memory\n"));
}

}  // namespace

std::string Describe(const Options& options, const SceneFile& file, const std::string& path,
                     const std::string& message) {
  if (options.command != Command::kSweep || file.LineOf(path) != scene_file::kFromOverride)
    return file.Describe(path, message);
  return SceneFile{.source = "--set or --vary", .origins = file.origins}.Describe(path, message);
}

// The scene in `context` has its files inside, and no longer their names, so its text is read again.
absl::Status CheckSceneFiles(const Context& context, const std::vector<std::string>& overrides) {
  const SceneFile& given = context.scenes[0];
  if (!given.snapshot.empty()) return absl::OkStatus();
  const absl::StatusOr<SceneFile> file = ParseSceneFile(given.text, given.source, overrides);
  if (!file.ok()) return absl::OkStatus();  // It names no files, and its reader reports the error.
  const auto folder = std::filesystem::path(context.options.scenes[0]).parent_path();
  const std::set<std::filesystem::path> named = assets::NamedFiles(folder, *file);
  return named.empty() ? absl::OkStatus() : CheckClashes(context.options, named);
}

absl::StatusOr<v1::Session> CreateSession(const Context& context) {
  const SceneFile& file = context.scenes[0];
  if (!file.snapshot.empty()) return Restore(context, file);
  return CreateSession(context, file, [&](const v1::Problem& problem) {
    std::cerr << Located(context, file, std::array{problem}, "warning: ") << '\n';
  });
}

absl::StatusOr<v1::Session> CreateSession(const Context& context, const SceneFile& file,
                                          const std::function<void(const v1::Problem&)>& warn) {
  const auto response = UnlessStopped(
      context, [&](const std::stop_token& stop) { return context.client.CreateSession(file.scene, stop); });
  if (!response.ok()) {
    if (ProblemsOf(response.status()).empty()) return response.status();
    // An error has room for only a few problems.
    const auto report = context.client.ValidateScene(file.scene, context.stop);
    if (report.ok()) std::ranges::for_each(report->warnings(), warn);
    const bool listed = report.ok() && !report->errors().empty();
    return Reworded(response.status(), listed ? Located(context, file, report->errors())
                                              : Located(context, file, ProblemsOf(response.status())));
  }
  std::ranges::for_each(response->warnings(), warn);
  return response->session();
}

absl::Status Check(const Context& context) {
  std::vector<std::string> errors;
  for (const SceneFile& file : context.scenes) {
    if (!file.snapshot.empty()) {
      const absl::Status status = CheckSnapshot(context, file);
      if (!status.ok() && !absl::IsInvalidArgument(status)) return status;
      if (!status.ok()) errors.emplace_back(status.message());
      continue;
    }
    const auto report = context.client.ValidateScene(file.scene, context.stop);
    if (!report.ok()) return report.status();
    Warn(context, file, report->warnings());
    if (!report->errors().empty()) {
      errors.push_back(Located(context, file, report->errors()));
    } else if (absl::Status status = Print(context, EstimateText(file.source, *report)); !status.ok()) {
      return status;
    }
  }
  return errors.empty() ? absl::OkStatus() : absl::InvalidArgumentError(absl::StrJoin(errors, "\n"));
}

absl::Status Create(const Context& context) { return Announce(context, CreateSession(context)); }

}  // namespace orrery::cli
