// run, step and watch.
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/progress_bar.h"
#include "client/cli/wording.h"
#include "client/cpp/tether.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

using Fetch = absl::FunctionRef<absl::Status(Outputs&)>;

template <typename Request>
Request RequestFor(const Context& context, const v1::Session& session, const Outputs& outputs) {
  Request request;
  request.set_session_id(session.id());
  request.set_stride(context.options.output.stride);
  *request.mutable_slice() = context.options.output.slice;
  *request.mutable_arrays() = outputs.NeededArrays();
  return request;
}

std::unique_ptr<ProgressBar> ShowProgress(const Context& context, const v1::Session& session, int64_t steps,
                                          const Tether* tether = nullptr) {
  const bool frames_on_screen = context.options.output.jsonl && isatty(STDOUT_FILENO) == 1;
  if (context.options.quiet || steps == 0 || isatty(STDERR_FILENO) == 0 || frames_on_screen) return nullptr;
  // Frames may be far apart, so it asks the server.
  return std::make_unique<ProgressBar>(
      steps, [&, tether](const std::stop_token& stop) -> std::optional<int64_t> {
        const auto now = context.client.GetSession(tether != nullptr ? tether->id() : session.id(), stop);
        return now.ok() ? std::optional(now->step() - session.step()) : std::nullopt;
      });
}

void Summarize(const Context& context, const v1::Session& session, const Outputs& outputs, bool complete,
               double seconds) {
  const v1::Frame& last = outputs.last();
  std::string text;
  if (context.options.command == Command::kRun) {
    absl::StrAppend(&text, Printable(session.name()), session.name().empty() ? "" : ": ",
                    complete ? "" : "stopped after ", Counted(last.step() - session.step(), "step"), " in ",
                    Duration(seconds), " (", Duration(last.compute_seconds()), "  computing",
                    session.step() > 0 ? " since step 0" : "", ")\n  ", Moment(last), "\n",
                    GroupSummaries(outputs.layout(), last));
  }
  for (const std::string& path : context.options.output.paths) {
    const Format format = FormatOf(path).value_or(Format::kCsv);
    const bool single = format == Format::kLastPng || format == Format::kLastPly;
    absl::StrAppend(&text, "wrote ", Printable(path),
                    single ? "" : absl::StrCat(" (", Counted(outputs.frames(), "frame"), ")"), "\n");
  }
  std::cerr << text;
}

// Opens the outputs, has `fetch` fill them, and finishes them however that ends.
absl::Status Record(const Context& context, const v1::Session& session, const OutputOptions& options,
                    Fetch fetch) {
  const auto outputs = Outputs::Open(options, session.layout(), context.stop);
  if (!outputs.ok()) return outputs.status();
  const auto start = std::chrono::steady_clock::now();
  absl::Status status = fetch(**outputs);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const auto is_spooled = [](const std::string& path) {
    const Format format = FormatOf(path).value_or(Format::kCsv);
    return format == Format::kUsd || format == Format::kNpz;
  };
  if (context.stop.stop_requested() && std::ranges::any_of(options.paths, is_spooled))
    std::cerr << "orrery: finishing the files; another Ctrl-C would lose them\n";
  if (absl::Status finished = (*outputs)->Finish(); !finished.ok()) return finished;
  if (!context.options.quiet && (*outputs)->frames() > 0 && !absl::IsInvalidArgument(status)) {
    Summarize(context, session, **outputs, status.ok(), elapsed.count());
  }
  return status;
}

v1::RunRequest RunOf(const Context& context, const v1::Session& session, int64_t steps,
                     const Outputs& outputs) {
  auto request = RequestFor<v1::RunRequest>(context, session, outputs);
  request.set_steps(steps);
  request.set_every(context.options.every.value_or(1));
  return request;
}

absl::Status Stream(const Context& context, const v1::Session& session, int64_t steps, Outputs& outputs) {
  v1::RunRequest request = RunOf(context, session, steps, outputs);
  if (context.options.expected_step) request.set_expected_step(*context.options.expected_step);
  const auto progress = ShowProgress(context, session, steps);
  return context.client.Run(request, std::bind_front(&Outputs::Add, &outputs), context.stop);
}

absl::Status StepOnce(const Context& context, const v1::Session& session, int64_t steps, Outputs& outputs) {
  auto request = RequestFor<v1::StepRequest>(context, session, outputs);
  if (context.options.expected_step) request.set_expected_step(*context.options.expected_step);
  request.set_steps(steps);
  const auto progress = ShowProgress(context, session, steps);
  absl::StatusOr<v1::Frame> frame = context.client.Step(request, context.stop);
  if (!frame.ok()) return frame.status();
  if (frame->layout_version() == session.layout().version())
    return outputs.Add(session.layout(), *std::move(frame));
  // A cloth has torn.
  const absl::StatusOr<v1::Session> now = context.client.GetSession(session.id(), context.stop);
  return now.ok() ? outputs.Add(now->layout(), *std::move(frame)) : now.status();
}

double GravityOf(const v1::Scene& scene) {
  return scene.gravity_size() == 3 ? std::hypot(scene.gravity(0), scene.gravity(1), scene.gravity(2)) : 9.81;
}

}  // namespace

absl::Status Run(const Context& context) {
  if (absl::Status status = CheckSceneFiles(context, context.options.overrides); !status.ok()) return status;
  const absl::StatusOr<v1::Session> session = CreateSession(context);
  if (!session.ok()) return session.status();
  const bool is_kept = session->has_checkpoint_step();
  Tether tether(context.client, *session,
                {std::chrono::duration<double>(context.options.reconnect_seconds.value_or(is_kept ? 60 : 0)),
                 [&] { return CreateSession(context); },
                 [](const std::string& news) { std::cerr << "orrery: " + Printable(news) + '\n'; }},
                context.stop);
  // On a shared server, work that could not be saved or ended can still be had.
  bool is_unsaved = false;
  const absl::Cleanup deleter = [&] {
    const bool stays = is_unsaved && context.own_server == nullptr;
    if (stays || (absl::IsUnavailable(context.client.DeleteSession(tether.id())) && is_kept)) {
      std::cerr << absl::StrCat("orrery: the session stays on the server. Use orrery save ",
                                Printable(tether.id()), " FILE, or orrery delete\n");
    }
  };
  OutputOptions options = context.options.output;
  options.style.gravity = GravityOf(context.scenes[0].scene);
  const int64_t steps = context.options.steps.value_or(session->scene_steps());
  absl::Status status = Record(context, *session, options, [&](Outputs& outputs) {
    const auto progress = ShowProgress(context, *session, steps, &tether);
    return tether.Run(RunOf(context, *session, steps, outputs), std::bind_front(&Outputs::Add, &outputs));
  });
  if (context.options.save.empty()) return status;
  if (status.ok() && !context.stop.stop_requested()) {
    status = tether.Do([&](const std::string& id) { return SaveSession(context, id); });
    is_unsaved = !status.ok() && !absl::IsNotFound(status) && !absl::IsAborted(status);
    return status;
  }

  // What was computed before Ctrl-C is kept too.
  if (context.stop.stop_requested()) {
    const absl::Status saved =
        SaveSession({context.options, context.scenes, context.client, {}}, tether.id());
    is_unsaved = absl::IsResourceExhausted(saved) || absl::IsInvalidArgument(saved);
    if (!saved.ok()) std::cerr << "orrery: " << Printable(std::string(saved.message())) << '\n';
  }
  return status;
}

absl::Status Step(const Context& context) {
  const Options& options = context.options;
  const absl::StatusOr<v1::Session> session = context.client.GetSession(options.sessions[0], context.stop);
  if (!session.ok()) return session.status();
  const absl::Status end = Record(context, *session, options.output, [&](Outputs& outputs) {
    const absl::Status status =
        (options.every ? Stream : StepOnce)(context, *session, options.steps.value_or(1), outputs);
    return status.ok() && !options.output.jsonl ? Print(context, Moment(outputs.last()) + '\n') : status;
  });
  return end.ok() && !options.save.empty() ? SaveSession(context, session->id()) : end;
}

absl::Status Watch(const Context& context) {
  const Options& options = context.options;
  const absl::StatusOr<v1::Session> session = context.client.GetSession(options.sessions[0], context.stop);
  if (!session.ok()) return session.status();
  return Record(context, *session, options.output, [&](Outputs& outputs) {
    const absl::Status enough = absl::OutOfRangeError("that is all the frames that were asked for");
    const auto show = [&](const v1::Layout& layout, v1::Frame frame) {
      absl::Status status = outputs.Add(layout, std::move(frame));
      if (status.ok() && !options.output.jsonl && !options.quiet)
        status = Print(context, Moment(outputs.last()) + '\n');
      return status.ok() && outputs.frames() == options.frames ? enough : status;
    };
    const absl::Status status =
        context.client.Watch(RequestFor<v1::WatchRequest>(context, *session, outputs), show, context.stop);
    if (status.ok() && !options.quiet) std::cerr << "orrery: the session was deleted, or has expired\n";
    return status == enough ? absl::OkStatus() : status;
  });
}

}  // namespace orrery::cli
