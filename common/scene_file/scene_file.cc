#include "common/scene_file/scene_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/scene_file/binder.h"
#include "common/scene_file/node.h"
#include "common/snapshot/snapshot_file.h"
#include "common/text/byte_size.h"
#include "common/text/quote.h"
#include "common/text/unicode.h"

namespace orrery {
namespace {

using scene_file::Mistake;
using scene_file::Node;

std::string Line(const std::string& source, int line, const std::string& path, const std::string& cause) {
  const std::string place = line == scene_file::kFromOverride ? "--set"
                            : line > 0                        ? absl::StrCat(source, ":", line)
                                                              : source;
  return absl::StrCat(place, ": ", path, path.empty() ? "" : ": ", cause);
}

absl::Status Refusal(const std::string& source, const std::vector<Mistake>& mistakes,
                     google::protobuf::RepeatedPtrField<v1::Problem>* problems) {
  for (size_t i = 0; problems != nullptr && i < mistakes.size(); ++i) {
    v1::Problem& problem = *problems->Add();
    problem.set_line(mistakes[i].line);
    problem.set_path(Printable(mistakes[i].path));
    problem.set_message(Printable(mistakes[i].cause));
  }
  return absl::InvalidArgumentError(
      absl::StrJoin(mistakes, "\n", [&](std::string* out, const Mistake& mistake) {
        *out += Line(source, mistake.line, mistake.path, mistake.cause);
      }));
}

// Under another name, or on standard input, a robot is known by being XML. A scene can start with "<" only as
// YAML's merge key "<<".
bool IsRobotFile(std::string_view bytes, const std::string& source) {
  const auto ends_with = [&](const char* ending) { return absl::EndsWithIgnoreCase(source, ending); };
  if (ends_with(".urdf") || ends_with(".mjcf") || ends_with(".xml")) return true;
  if (ends_with(".json") || ends_with(".yaml") || ends_with(".yml")) return false;
  constexpr size_t kStartBytes = 1024;
  std::string start = DecodeText(bytes.substr(0, kStartBytes)).text;
  absl::StripLeadingAsciiWhitespace(&start);
  return start.starts_with('<') && !start.starts_with("<<");
}

// Gives the tree of {robots: [{file: name}]}.
Node SceneOfRobot(const std::string& name) {
  const Node file{.kind = Node::Kind::kString, .key = "file", .text = name};
  const Node robot{.kind = Node::Kind::kMap, .children = {file}};
  const Node robots{.kind = Node::Kind::kList, .key = "robots", .children = {robot}};
  return {.kind = Node::Kind::kMap, .children = {robots}};
}

Node Parse(const std::string& bytes, const std::string& source, const scene_file::Pacer& pacer) {
  const std::string text = scene_file::Decode(bytes, pacer);
  const bool yaml = absl::EndsWithIgnoreCase(source, ".yaml") || absl::EndsWithIgnoreCase(source, ".yml");
  const bool json =
      absl::EndsWithIgnoreCase(source, ".json") || (!yaml && scene_file::LooksLikeJson(text, pacer));
  Node root = json ? scene_file::ParseJson(text, pacer) : scene_file::ParseYaml(text, pacer);
  if (root.kind == Node::Kind::kNull) throw Mistake(1, "", "is empty");
  return root;
}

// Also one that is cut short, or has one of its first bytes damaged. No scene starts like that.
bool IsSnapshot(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, snapshot::kMagic.size());
  size_t wrong = 0;
  for (size_t i = 0; i < start.size(); ++i) wrong += start[i] != snapshot::kMagic[i] ? 1 : 0;
  return !start.empty() &&
         (wrong == 0 || (wrong == 1 && bytes.find('\0') < 12 && start.size() == snapshot::kMagic.size()));
}

absl::StatusOr<SceneFile> OpenSnapshot(std::string bytes, const std::string& source,
                                       const std::vector<std::string>& overrides) {
  const auto refuse = [&](absl::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat(Printable(source), ": ", cause));
  };
  if (!overrides.empty())
    return refuse("is a snapshot, whose state belongs to its scene, so --set cannot change it");
  absl::StatusOr<snapshot::Reader> reader = snapshot::Reader::Open(bytes);
  auto opening = reader.ok() ? reader->Start(size_t{1} << 30U) : reader.status();
  if (!opening.ok()) return refuse(opening.status().message());
  return SceneFile{
      .scene = std::move(opening->scene), .snapshot = std::move(bytes), .source = Printable(source)};
}

}  // namespace

std::string SceneFile::Describe(const std::string& path, const std::string& message) const {
  const size_t dot = path.find('.');
  if (const auto origin = origins.find(path.substr(0, dot)); origin != origins.end()) {
    const auto& [maker, label] = origin->second;
    return Describe(
        maker,
        absl::StrCat(label, ": ", dot == std::string::npos ? "" : path.substr(dot + 1) + ": ", message));
  }
  return Line(source, LineOf(path), path, message);
}

int SceneFile::LineOf(std::string path) const {
  while (!path.empty() && !lines.contains(path)) {
    const size_t cut = path.find_last_of(".[");
    path.resize(cut == std::string::npos ? 0 : cut);
  }
  const auto found = lines.find(path);
  return found == lines.end() ? 0 : found->second;
}

// Each of YAML's aliases can double what there is.
int64_t BytesToParse(const std::string& bytes) {
  const auto aliases = bytes.find('&') == std::string::npos ? 0 : std::ranges::count(bytes, '*');
  const int64_t values = (std::ssize(bytes) / 2 + 1) << std::min<int64_t>(aliases, 24);
  return 3 * std::ssize(bytes) +
         2 * int64_t{sizeof(Node)} * std::min<int64_t>(values, scene_file::kMaxValues);
}

absl::StatusOr<SceneFile> ParseSceneFile(const std::string& bytes, const std::string& source,
                                         const std::vector<std::string>& overrides,
                                         google::protobuf::RepeatedPtrField<v1::Problem>* problems,
                                         const std::function<void()>& yield) {
  scene_file::Pacer pacer(yield);
  SceneFile file{.text = bytes, .source = Printable(source)};
  try {
    if (bytes.size() > kMaxSceneFileBytes) {
      throw Mistake(0, "",
                    absl::StrCat("is larger than ", FormatByteSize(kMaxSceneFileBytes),
                                 ", the limit for a scene file"));
    }
    if (IsRobotFile(bytes, source)) file.robot_name = file.source.substr(file.source.rfind('/') + 1);
    Node root = file.robot_name.empty() ? Parse(bytes, source, pacer) : SceneOfRobot(file.robot_name);
    for (const std::string& assignment : overrides) scene_file::ApplyOverride(assignment, root, pacer);
    scene_file::Binding binding = scene_file::Bind(root, file.scene, pacer);
    scene_file::Dismantle(root, pacer);
    if (!binding.mistakes.empty()) return Refusal(file.source, binding.mistakes, problems);
    if (file.scene.ByteSizeLong() >= kMaxSceneFileBytes) {
      throw Mistake(0, "",
                    absl::StrCat("gives a scene of more than ", FormatByteSize(kMaxSceneFileBytes),
                                 ", the limit for a request"));
    }
    file.lines = std::move(binding.lines);
  } catch (const Mistake& mistake) {
    return Refusal(file.source, {mistake}, problems);
  }
  return file;
}

absl::StatusOr<SceneFile> ReadSceneFile(const std::string& path, const std::vector<std::string>& overrides) {
  const std::string source = path == "-" ? "standard input" : path;
  const auto unreadable = [&] {
    return absl::InvalidArgumentError(
        absl::StrCat(Printable(source), ": cannot be read: ", std::generic_category().message(errno)));
  };
  const int file = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return unreadable();
  const absl::Cleanup closer = [file] { close(file); };
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (bytes.size() <= kMaxSceneFileBytes || IsSnapshot(bytes)) {
    const ssize_t count = read(file, block.data(), block.size());
    if (count < 0) return unreadable();
    if (count == 0) break;
    bytes.append(block.data(), count);
  }
  return IsSnapshot(bytes) ? OpenSnapshot(std::move(bytes), source, overrides)
                           : ParseSceneFile(bytes, source, overrides);
}

}  // namespace orrery
