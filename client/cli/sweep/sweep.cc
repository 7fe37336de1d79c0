// sweep: runs a scene with each combination of some values, and writes a row for each.
#include <unistd.h>
#include <xxhash.h>

#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/assets/embed.h"
#include "client/cli/cases.h"
#include "client/cli/output/text_formats.h"
#include "client/cli/progress_bar.h"
#include "client/cli/sweep/report.h"
#include "client/cli/wording.h"
#include "common/problems.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

bool IsSvg(const std::string& path) { return absl::EndsWithIgnoreCase(path, ".svg"); }
bool IsCsv(const std::string& path) { return absl::EndsWithIgnoreCase(path, ".csv"); }

class Sweeper {
 public:
  Sweeper(const Context& context, Variation variation)
      : context_(context), options_(context.options), variation_(std::move(variation)), cases_(context) {}

  absl::Status Run() {
    absl::Status status = Prepare();
    if (!status.ok()) return status;
    std::vector<int64_t> open;
    for (int64_t i = 0; i < variation_.count(); ++i) {
      if (!journal_.outcomes().contains(i)) open.push_back(i);
    }
    const int64_t earlier = journal_.size();
    if (earlier > 0 && !options_.quiet)
      std::cerr << absl::StrCat("going on after ", Counted(earlier, "finished case"), "\n");
    {
      std::optional<ProgressBar> bar;
      if (!options_.quiet && isatty(STDERR_FILENO) == 1)
        bar.emplace(
            std::ssize(open), [&](const std::stop_token& /*stop*/) { return journal_.size() - earlier; },
            "case");
      status = cases_.ForEach(std::ssize(open), [&](int64_t i) { return RunCase(open[i]); });
    }
    // A part of the table does not replace an earlier one for want of room on the disk.
    if (journal_.size() > 0 && !has_failed_write_) status.Update(Write());
    if (status.ok() || journal_.size() == 0) journal_.Remove();
    Summarize();
    return status.ok() ? CheckAnyRan() : status;
  }

 private:
  std::vector<std::string> OverridesOf(int64_t index) const {
    std::vector<std::string> overrides = options_.overrides;
    for (size_t axis = 0; axis < variation_.width(); ++axis)
      overrides.push_back(variation_.path(axis) + "=" + variation_.Value(index, axis));
    return overrides;
  }

  absl::StatusOr<SceneFile> Parse(int64_t index) const {
    const SceneFile& given = context_.scenes[0];
    google::protobuf::RepeatedPtrField<v1::Problem> problems;
    absl::StatusOr<SceneFile> file = ParseSceneFile(given.text, given.source, OverridesOf(index), &problems);
    if (file.ok()) return file;
    std::vector<std::string> lines;
    for (const v1::Problem& problem : problems) {
      const std::string place = problem.line() < 0   ? "--set or --vary"
                                : problem.line() > 0 ? absl::StrCat(given.source, ":", problem.line())
                                                     : given.source;
      lines.push_back(SceneFile{.source = place}.Describe(problem.path(), problem.message()));
    }
    return absl::InvalidArgumentError(absl::StrJoin(lines, "\n"));
  }

  absl::StatusOr<SceneFile> SceneOf(int64_t index) {
    absl::StatusOr<SceneFile> file = Parse(index);
    if (!file.ok()) return file;
    const std::lock_guard lock(embedding_);
    const auto warnings = assets::EmbedFiles(std::filesystem::path(options_.scenes[0]).parent_path(), *file);
    return warnings.ok() ? std::move(file) : warnings.status();
  }

  // Cases may name different files. Those that differ only in numbers do not, so one of them is enough.
  absl::Status CheckFilesOfCases() const {
    std::set<std::vector<std::string>> checked;
    for (int64_t index = 0; index < variation_.count() && !context_.stop.stop_requested(); ++index) {
      std::vector<std::string> texts(variation_.width());
      for (size_t axis = 0; axis < texts.size(); ++axis) {
        const std::string& value = variation_.Value(index, axis);
        if (double number = 0; !absl::SimpleAtod(value, &number)) texts[axis] = value;
      }
      if (checked.contains(texts) || !Parse(index).ok()) continue;
      checked.insert(std::move(texts));
      if (absl::Status status = CheckSceneFiles(context_, OverridesOf(index)); !status.ok()) return status;
    }
    return context_.stop.stop_requested() ? absl::CancelledError() : absl::OkStatus();
  }

  // Before any time is spent.
  absl::Status Prepare() {
    for (const std::string& path : options_.tables) {
      if (!IsCsv(path) && !IsSvg(path))
        return absl::InvalidArgumentError("--out: " + Quote(path, 200) + " must end in .csv or .svg");
      if (absl::Status status = File::Prepare(path); !status.ok()) return status;
    }
    if (std::ranges::any_of(options_.tables, IsSvg) == options_.plots.empty())
      return absl::InvalidArgumentError("--plot and an --out that ends in .svg need each other");
    absl::StatusOr<SceneFile> first = SceneOf(0);
    for (int64_t i = 1; i < std::min<int64_t>(variation_.count(), 1000) && !first.ok(); ++i) {
      if (absl::StatusOr<SceneFile> later = SceneOf(i); later.ok()) first = std::move(later);
    }
    if (!first.ok()) return first.status();
    if (absl::Status status = CheckFilesOfCases(); !status.ok()) return status;
    const auto info = context_.client.GetServerInfo(context_.stop);
    if (!info.ok() || options_.tables.empty()) return info.status();

    std::string all =
        absl::StrJoin(options_.overrides, "\n") + absl::StrJoin(options_.variations, "\n") + first->text;
    absl::StrAppend(&all, first->scene.DebugString(), options_.steps.value_or(-1), " ", options_.samples, " ",
                    options_.seed, " ", info->version(), info->simd_target());
    return journal_.Open(Journal::PathBeside(options_.tables[0]),
                         absl::StrCat("orrery sweep ", absl::Hex(XXH3_64bits(all.data(), all.size()))));
  }

  absl::Status CheckPlots(const v1::Layout& layout) {
    if (has_checked_plots_) return absl::OkStatus();
    std::vector<std::string> names;
    for (const auto& [name, value] : CsvColumns(layout, {})) names.push_back(name);
    for (const std::string& name : options_.plots) {
      if (std::ranges::count(names, name) == 0)
        return absl::NotFoundError(
            absl::StrCat("--plot: there is no column ", Quote(name), ".", DidYouMean(name, names)));
    }
    has_checked_plots_ = true;
    return absl::OkStatus();
  }

  absl::Status Simulate(const v1::Session& session, Outcome& outcome) {
    if (absl::Status status = CheckPlots(session.layout()); !status.ok()) return status;
    v1::StepRequest request;
    request.set_session_id(session.id());
    request.set_steps(options_.steps.value_or(session.scene_steps()));
    request.set_stride(INT64_MAX);
    for (const std::string& name : SeriesArrays(session.layout(), /*with_paths=*/false))
      request.add_arrays(name);
    const absl::StatusOr<v1::Frame> frame = context_.client.Step(request, cases_.stop());
    if (frame.ok()) {
      outcome = {"ok", "", frame->hash(), CsvColumns(session.layout(), *frame)};
    } else if (IsFailedSimulation(frame.status()) && !IsLackOfRoom(frame.status())) {
      const absl::StatusOr<v1::Session> last = context_.client.GetSession(session.id(), cases_.stop());
      if (!last.ok()) return last.status();
      v1::Frame moment;
      moment.set_step(last->step());
      moment.set_time(last->time());
      outcome = {"diverged", std::string(frame.status().message()), "", CsvColumns({}, moment)};
      return absl::OkStatus();
    }
    return frame.status();
  }

  // A scene that no empty server would take is a row. Any other refusal ends the sweep, which can go on
  // later.
  absl::Status RunCase(int64_t index) {
    Outcome outcome;
    const absl::StatusOr<SceneFile> file = SceneOf(index);
    absl::Status status =
        file.ok() ? cases_.WithSession(*file,
                                       [&](const v1::Session& session) { return Simulate(session, outcome); })
                  : file.status();
    if (absl::IsResourceExhausted(status)) {
      const auto report = context_.client.ValidateScene(file->scene, cases_.stop());
      if (IsFailedSimulation(status) || (report.ok() && !report->errors().empty()))
        status = absl::InvalidArgumentError(status.message());
    }
    if (absl::IsInvalidArgument(status)) outcome = {"invalid", std::string(status.message())};
    if (outcome.status.empty()) return status;
    status = journal_.Add(index, std::move(outcome));
    if (!status.ok()) has_failed_write_ = true;
    return status;
  }

  // The tables are synced, since the journal goes next.
  absl::Status Write() {
    absl::Status status;
    for (const std::string& path : options_.tables) {
      const std::string text = IsCsv(path) ? SweepCsv(variation_, journal_.outcomes())
                                           : SweepSvg(variation_, journal_.outcomes(), options_.plots);
      const absl::Status written = WriteFile(path, text, File::Kind::kSynced);
      if (written.ok()) written_.push_back(path);
      status.Update(written);
    }
    return std::ranges::any_of(options_.tables, IsCsv) || !status.ok()
               ? status
               : File::StandardOutput({}).Write(SweepCsv(variation_, journal_.outcomes()));
  }

  void Summarize() const {
    if (options_.quiet || journal_.size() == 0) return;
    std::map<std::string, int64_t> counts;
    for (const auto& [index, outcome] : journal_.outcomes()) ++counts[outcome.status];
    std::string text = absl::StrCat(journal_.size(), " of ", Counted(variation_.count(), "case"), ":");
    for (const auto& [status, count] : counts)
      absl::StrAppend(&text, text.ends_with(':') ? " " : ", ", count, " ", status);
    for (const std::string& path : written_) absl::StrAppend(&text, "\nwrote ", Printable(path));
    if (!options_.tables.empty() && (journal_.size() < variation_.count() || written_ != options_.tables))
      text += "\nthe same command goes on from here";
    std::cerr << text << '\n';
  }

  absl::Status CheckAnyRan() const {
    const Outcomes& outcomes = journal_.outcomes();
    const bool any =
        std::ranges::any_of(outcomes, [](const auto& entry) { return entry.second.status != "invalid"; });
    return any ? absl::OkStatus() : absl::InvalidArgumentError(outcomes.begin()->second.error);
  }

  const Context& context_;
  const Options& options_;
  const Variation variation_;
  Cases cases_;
  Journal journal_;
  std::mutex embedding_;
  std::atomic<bool> has_checked_plots_ = false;
  std::atomic<bool> has_failed_write_ = false;
  std::vector<std::string> written_;
};

}  // namespace

absl::Status Sweep(const Context& context) {
  const Options& options = context.options;
  if (!context.scenes[0].snapshot.empty())
    return absl::InvalidArgumentError(context.scenes[0].source +
                                      ": is a snapshot, whose scene cannot be varied");
  absl::StatusOr<Variation> variation = Variation::Parse(options.variations, options.samples, options.seed);
  return variation.ok() ? Sweeper(context, *std::move(variation)).Run() : variation.status();
}

}  // namespace orrery::cli
