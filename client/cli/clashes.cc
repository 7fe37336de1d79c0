#include "client/cli/clashes.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cli/output/paths.h"
#include "client/cli/sweep/journal.h"
#include "common/text/quote.h"

namespace orrery::cli {
namespace {

namespace fs = std::filesystem;

// An input or an output, as a message names it, and the files that it stands for.
struct Use {
  std::string label;
  std::vector<fs::path> files;
};

std::string Shown(const std::string& path) { return Quote(path, 200); }

// Two paths have the same identity if they are one file, or will be once it is made. It is empty for what is
// no regular file.
std::string IdentityOf(const fs::path& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) {
    const std::string resolved = Resolved(path);
    if (stat(resolved.c_str(), &file) != 0) return resolved;
  }
  return S_ISREG(file.st_mode) ? absl::StrCat(file.st_dev, ":", file.st_ino) : "";
}

std::vector<Use> InputsOf(const Options& options, const std::set<fs::path>& scene_files) {
  std::vector<Use> inputs;
  const auto add = [&](const char* role, const std::string& path) {
    if (!path.empty()) inputs.push_back({role + Shown(path), {path}});
  };
  for (const std::string& path : options.scenes) {
    if (path == "-") {
      inputs.push_back({"the file on standard input", {"/dev/stdin"}});
    } else {
      add("the input ", path);
    }
  }
  add("the data ", options.data);
  add("--token-file ", options.token_file);
  add("--tls-ca ", options.tls_ca);
  for (const fs::path& path : scene_files) add("the scene's own file ", path);
  return inputs;
}

// The names in `folder` that could clash: those that are there, and those that the outputs will make. The
// first thousand of a numbered series, and one of each greater length, stand for all of it.
std::set<std::string> CandidatesIn(const fs::path& folder, const Options& options) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(Resolved(folder / "."), error), end; entry != end; entry.increment(error))
    names.insert(entry->path().filename());
  names.insert(Resolved(options.save).filename());
  for (const std::string& path : options.output.paths) {
    names.insert(Resolved(path).filename());
    const std::optional<NumberedPath> numbered = NumberedPath::Parse(path);
    if (!numbered || options.output.paths.size() == 1) continue;
    for (int64_t number = 0; number < 1000; ++number) names.insert(numbered->NameOf(number));
    for (int64_t number = 1000; number <= 1'000'000'000; number *= 10) names.insert(numbered->NameOf(number));
  }
  return names;
}

std::vector<fs::path> FilesOfFrames(const std::string& path, const Options& options) {
  const absl::StatusOr<Format> format = FormatOf(path);
  if (!format.ok()) return {path};
  std::vector<fs::path> files;
  if (*format == Format::kEveryPng || *format == Format::kEveryPly) {
    const NumberedPath numbered = NumberedPath::Parse(path).value();
    for (const std::string& name : CandidatesIn(numbered.folder(), options)) {
      if (numbered.Gives(name)) files.push_back(numbered.folder() / name);
    }
    return files;
  }
  files.emplace_back(path);
  if (*format == Format::kVtk) {
    const fs::path folder = VtkFolderOf(path);
    // Any frame's name shows that two collections share the folder.
    files.insert(files.end(), {folder, folder / "0_any_00000.vtp"});
    for (const std::string& name : CandidatesIn(folder, options)) {
      if (IsVtkFrameName(name)) files.push_back(folder / name);
    }
  }
  return files;
}

bool PrintsData(const Options& options) {
  const auto is_table = [](const std::string& path) { return absl::EndsWithIgnoreCase(path, ".csv"); };
  return options.output.jsonl || options.command == Command::kPack || options.command == Command::kCompare ||
         options.command == Command::kFit ||
         (options.command == Command::kSweep && std::ranges::none_of(options.tables, is_table));
}

std::vector<Use> OutputsOf(const Options& options) {
  std::vector<Use> outputs;
  const auto add = [&](const char* role, const std::string& path) {
    outputs.push_back({role + Shown(path), {path}});
  };
  if (PrintsData(options)) outputs.push_back({"standard output", {"/dev/stdout"}});
  for (const std::string& path : options.output.paths)
    outputs.push_back({"--out " + Shown(path), FilesOfFrames(path, options)});
  for (const std::string& path : options.tables) add("--out ", path);
  if (!options.tables.empty()) add("the sweep's journal ", Journal::PathBeside(options.tables[0]));
  if (options.command == Command::kCompare) {
    for (const std::string& path : options.pages) add("--out ", path);
  }
  if (options.command == Command::kFit) add("--out ", options.fit_plot);
  if (!options.save.empty())
    add(options.command == Command::kSave ? "the snapshot " : "--save ", options.save);
  return outputs;
}

}  // namespace

absl::Status CheckClashes(const Options& options, const std::set<fs::path>& scene_files) {
  const std::vector<Use> inputs = InputsOf(options, scene_files);
  const std::vector<Use> outputs = OutputsOf(options);
  std::map<std::string, const Use*> readers, writers;  // The keys are identities.
  for (const Use& input : inputs) {
    // An input that is missing has an error of its own.
    std::error_code ignored;
    if (fs::is_regular_file(input.files[0], ignored)) readers.emplace(IdentityOf(input.files[0]), &input);
  }
  for (const Use& output : outputs) {
    for (const fs::path& file : output.files) {
      const std::string identity = IdentityOf(file);
      if (identity.empty()) continue;
      if (const auto reader = readers.find(identity); reader != readers.end()) {
        return absl::InvalidArgumentError(absl::StrCat(
            output.label, " would overwrite ", reader->second->label, ". Give the output another name"));
      }
      const Use* const first = writers.emplace(identity, &output).first->second;
      if (first != &output) {
        return absl::InvalidArgumentError(absl::StrCat(first->label, " and ", output.label,
                                                       " would write one file twice. Give one another name"));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace orrery::cli
