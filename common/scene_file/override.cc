#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "common/scene_file/node.h"
#include "common/text/quote.h"

namespace orrery::scene_file {
namespace {

using Kind = Node::Kind;

[[noreturn]] void Refuse(const std::string& path, const std::string& cause) {
  throw Mistake(kFromOverride, path, cause);
}

void MarkAsOverride(Node& node) {
  node.line = kFromOverride;
  for (Node& child : node.children) MarkAsOverride(child);
}

// Lists, objects and quoted text are read as YAML. Anything else is taken as it stands.
Node ParseValue(const std::string& path, const std::string& text, const Pacer& pacer = {}) {
  Node value{.kind = text == "null" ? Kind::kNull : Kind::kPlain, .text = text};
  try {
    const std::string decoded = Decode(text, pacer);
    if (text.find_first_of("[{\"'") == 0) value = ParseYaml(decoded, pacer);
  } catch (const Mistake& mistake) {
    Refuse(path, mistake.cause);
  }
  MarkAsOverride(value);
  return value;
}

// The keys of these are the user's own names, of which there is only one spelling.
bool IsMap(const std::string& path) {
  return SnakeCase(path).ends_with("parameters") || path.ends_with("observe");
}

Node& Field(Node& node, const std::string& path, const std::string& name, Pacer& pacer) {
  pacer.Spend(10 * node.children.size());
  if (node.kind == Kind::kNull) node.kind = Kind::kMap;
  if (node.kind == Kind::kList) Refuse(path, absl::StrCat("is a list; pick an entry, as in ", path, "[0]"));
  if (node.kind != Kind::kMap) Refuse(path, "has no fields");
  auto found = std::ranges::find(node.children, name, &Node::key);
  if (found == node.children.end() && !IsMap(path))
    found = std::ranges::find_if(node.children, [&](const Node& child) {
      pacer.Spend(10 * (child.key.size() + name.size()));
      return SnakeCase(child.key) == SnakeCase(name);
    });
  return found != node.children.end() ? *found
                                      : node.children.emplace_back(Node{.line = kFromOverride, .key = name});
}

Node& Entry(Node& node, const std::string& path, size_t index) {
  if (node.kind == Kind::kNull) node.kind = Kind::kList;
  if (node.kind != Kind::kList) Refuse(path, "is not a list");
  if (index > node.children.size()) {
    Refuse(path, absl::StrCat("has ", node.children.size(),
                              " entries in the file, counted from 0, so there is no [", index,
                              "]. Set the whole list instead"));
  }
  return index < node.children.size() ? node.children[index]
                                      : node.children.emplace_back(Node{.line = kFromOverride});
}

// So that one of its numbers can be set although the file leaves it out.
void FillVector(Node& node, const std::string& path) {
  const std::string name = SnakeCase(node.key);
  if (path != "gravity" && name != "position" && name != "velocity" && name != "angular_velocity" &&
      name != "wind")
    return;
  node.kind = Kind::kList;
  node.children = ParseValue(path, path == "gravity" ? "[0, 0, -9.81]" : "[0, 0, 0]").children;
}

}  // namespace

void ApplyOverride(const std::string& assignment, Node& root, Pacer& pacer) {
  const auto malformed = [&] {
    Refuse("", absl::StrCat(Quote(assignment), " must look like liquids[0].spacing=0.005"));
  };
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos) malformed();
  const std::string target = absl::StrCat(".", absl::StripAsciiWhitespace(assignment.substr(0, equals)));

  Node* node = &root;
  std::string path;
  for (size_t at = 0, depth = 0; at < target.size(); ++depth) {
    const size_t end = std::min(target.find_first_of(".[", at + 1), target.size());
    const std::string part = target.substr(at + 1, end - at - 1);
    size_t index = 0;
    if (part.empty() || depth == kMaxDepth) malformed();
    if (target[at] == '.') {
      node = &Field(*node, path, part, pacer);
      path = Child(path, part);
    } else {
      if (!part.ends_with(']') || !absl::SimpleAtoi(part.substr(0, part.size() - 1), &index)) malformed();
      if (node->kind == Kind::kNull) FillVector(*node, path);
      node = &Entry(*node, path, index);
      absl::StrAppend(&path, "[", index, "]");
    }
    at = end;
  }
  Node value =
      ParseValue(path, std::string(absl::StripAsciiWhitespace(assignment.substr(equals + 1))), pacer);
  value.key = node->key;
  *node = std::move(value);
}

}  // namespace orrery::scene_file
