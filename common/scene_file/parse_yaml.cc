#include <yaml.h>

#include <algorithm>
#include <exception>
#include <map>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "common/scene_file/node.h"
#include "common/text/quote.h"

namespace orrery::scene_file {
namespace {

using Kind = Node::Kind;

std::string Text(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

// "<<" brings in the fields of one map or several, unless they are there already.
void Merge(Node& map, Pacer& pacer) {
  const auto found = std::ranges::find(map.children, "<<", &Node::key);
  if (found == map.children.end()) return;
  const auto is_map = [](const Node& node) { return node.kind == Kind::kMap; };
  if (!is_map(*found) && !(found->kind == Kind::kList && std::ranges::all_of(found->children, is_map)))
    return;
  std::vector<Node> sources;
  if (is_map(*found)) {
    sources.push_back(std::move(*found));
  } else {
    sources = std::move(found->children);
  }
  map.children.erase(found);
  std::set<std::string> keys;
  size_t known = 0;
  for (Node& source : sources) {
    // A source's own duplicates stay, to be refused with all others.
    for (; known < map.children.size(); ++known) {
      pacer.Spend(500);
      keys.insert(SnakeCase(map.children[known].key));
    }
    for (Node& field : source.children) {
      pacer.Spend(500);
      if (!keys.contains(SnakeCase(field.key))) map.children.push_back(std::move(field));
    }
  }
}

// Hands libyaml the text piece by piece, so that a long comment or value yields too. No exception may pass
// through libyaml, so one is kept for later.
struct Input {
  static int Read(void* self, unsigned char* buffer, size_t size, size_t* size_read) {
    Input& input = *static_cast<Input*>(self);
    try {
      input.pacer.Spend(20 * size);
    } catch (...) {
      input.error = std::current_exception();
      return 0;
    }
    *size_read = input.rest.copy(reinterpret_cast<char*>(buffer), size);
    input.rest.remove_prefix(*size_read);
    return 1;
  }

  std::string_view rest;
  Pacer& pacer;
  std::exception_ptr error;
};

class YamlReader {
 public:
  explicit YamlReader(const Pacer& pacer) : pacer_(pacer), tree_(pacer) {}

  Node Read(const std::string& text) {
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    const absl::Cleanup parser_deleter = [&] { yaml_parser_delete(&parser); };
    Input input{text, pacer_};
    yaml_parser_set_input(&parser, Input::Read, &input);
    while (true) {
      yaml_event_t event;
      if (yaml_parser_parse(&parser, &event) == 0) {
        if (input.error) std::rethrow_exception(input.error);
        Refuse(parser, text);
      }
      const absl::Cleanup event_deleter = [&] { yaml_event_delete(&event); };
      if (event.type == YAML_STREAM_END_EVENT) return tree_.Finish();
      line_ = static_cast<int>(event.start_mark.line) + 1;
      Handle(event);
    }
  }

 private:
  [[noreturn]] void Refuse(const yaml_parser_t& parser, std::string_view text) const {
    const auto line = parser.error == YAML_READER_ERROR
                          ? std::ranges::count(text.substr(0, parser.problem_offset), '\n')
                          : static_cast<ptrdiff_t>(parser.problem_mark.line);
    std::string cause =
        absl::StrCat("is not valid YAML: ", parser.problem == nullptr ? "out of memory" : parser.problem);
    if (parser.context != nullptr)
      absl::StrAppend(&cause, ", ", parser.context, " from line ", parser.context_mark.line + 1);
    if (parser.buffer.pointer != nullptr && *parser.buffer.pointer == '\t')
      cause += ". Indent with spaces, not tabs";
    if (const size_t space = text.find("\u00a0"); space != std::string_view::npos) {
      absl::StrAppend(&cause, ". Line ", std::ranges::count(text.substr(0, space), '\n') + 1,
                      " has a no-break space, which YAML does not take for a space");
    }
    tree_.Refuse(static_cast<int>(line) + 1, cause);
  }

  void Handle(const yaml_event_t& event) {
    switch (event.type) {
      case YAML_SCALAR_EVENT:
        return Scalar(event);
      case YAML_ALIAS_EVENT:
        return Alias(Text(event.data.alias.anchor));
      case YAML_SEQUENCE_START_EVENT:
        return Open(Kind::kList, Text(event.data.sequence_start.anchor));
      case YAML_MAPPING_START_EVENT:
        return Open(Kind::kMap, Text(event.data.mapping_start.anchor));
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        return Close();
      default:
        return;
    }
  }

  void BeginValue() {
    if (tree_.ExpectsKey()) tree_.Refuse(line_, "a field's name must be plain text");
    if (open_anchors_.empty() && std::exchange(has_root_, true))
      tree_.Refuse(line_, "a second document starts here; a file holds one scene");
  }

  void Scalar(const yaml_event_t& event) {
    const auto& scalar = event.data.scalar;
    Node node{.kind = Kind::kString,
              .line = line_,
              .text = {reinterpret_cast<const char*>(scalar.value), scalar.length}};
    if (scalar.style == YAML_PLAIN_SCALAR_STYLE && Text(scalar.tag) != YAML_STR_TAG) {
      const bool null = node.text.empty() || node.text == "~" || node.text == "null" || node.text == "Null" ||
                        node.text == "NULL";
      node.kind = null ? Kind::kNull : Kind::kPlain;
    }
    Remember(Text(scalar.anchor), node);
    if (tree_.ExpectsKey()) return tree_.Key(std::move(node.text), line_);
    if (open_anchors_.empty() && node.kind == Kind::kNull) return;  // an empty document
    BeginValue();
    tree_.Add(std::move(node));
  }

  void Alias(const std::string& anchor) {
    BeginValue();
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      tree_.Refuse(line_, absl::StrCat("no anchor called ", Quote(anchor), " is complete before this line"));
    tree_.Add(ChargedCopy(found->second, 0));
  }

  void Open(Kind kind, std::string anchor) {
    BeginValue();
    tree_.Open(kind, line_);
    open_anchors_.push_back(std::move(anchor));
  }

  void Close() {
    Node& closed = tree_.Close();
    Merge(closed, pacer_);
    Remember(open_anchors_.back(), closed);
    open_anchors_.pop_back();
  }

  void Remember(const std::string& anchor, const Node& node) {
    if (anchor.empty()) return;
    anchors_[anchor] = ChargedCopy(node, 0);
  }

  // Long text counts as many values, so that aliases cannot multiply it beyond the limit either.
  Node ChargedCopy(const Node& node, size_t depth) {
    tree_.Charge(1 + (node.text.size() + node.key.size()) / sizeof(Node), depth, line_);
    Node copy{node.kind, node.line, node.key, node.text};
    copy.children.reserve(node.children.size());
    for (const Node& child : node.children) copy.children.push_back(ChargedCopy(child, depth + 1));
    return copy;
  }

  Pacer pacer_;
  TreeBuilder tree_;
  int line_ = 1;
  bool has_root_ = false;
  std::map<std::string, Node> anchors_;
  std::vector<std::string> open_anchors_;  // one for each open list or map, and often empty
};

}  // namespace

Node ParseYaml(const std::string& text, Pacer pacer) { return YamlReader(pacer).Read(text); }

}  // namespace orrery::scene_file
