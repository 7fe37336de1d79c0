#include "common/scene_file/node.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/text/quote.h"

namespace orrery::scene_file {

std::string SnakeCase(std::string_view name) {
  std::string snake;
  for (const char c : name) {
    if (absl::ascii_isupper(c)) snake += '_';
    snake += absl::ascii_tolower(c);
  }
  return snake;
}

std::string Child(const std::string& path, std::string_view key) {
  const bool simple = !key.empty() && key.size() <= 64 && std::ranges::all_of(key, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-';
  });
  return absl::StrCat(path, path.empty() ? "" : ".", simple ? std::string(key) : Quote(key));
}

void Dismantle(Node& node, Pacer& pacer) {
  for (; !node.children.empty(); node.children.pop_back()) {
    pacer.Spend(50);
    Dismantle(node.children.back(), pacer);
  }
}

void TreeBuilder::Key(std::string key, int line) {
  key_ = std::move(key);
  key_line_ = line;
  has_key_ = true;
}

Node& TreeBuilder::Add(Node value) {
  Charge(1, 0, value.line);
  if (open_.empty()) return root_ = std::move(value);
  value.key.clear();
  if (std::exchange(has_key_, false)) {
    value.key = std::move(key_);
    value.line = key_line_;
  }
  MakeRoom(open_.back()->children);
  return open_.back()->children.emplace_back(std::move(value));
}

// As emplace_back would, but moving a million values takes long enough to need yields.
void TreeBuilder::MakeRoom(std::vector<Node>& children) {
  if (children.size() < children.capacity()) return;
  std::vector<Node> larger;
  larger.reserve(2 * children.size());
  for (Node& child : children) {
    pacer_.Spend(sizeof(Node));
    larger.push_back(std::move(child));
  }
  children.swap(larger);
}

void TreeBuilder::Open(Node::Kind kind, int line) {
  Charge(0, 1, line);
  open_.push_back(&Add({.kind = kind, .line = line}));
}

Node& TreeBuilder::Close() {
  Node& closed = *open_.back();
  open_.pop_back();
  return closed;
}

void TreeBuilder::Charge(size_t values, size_t depth, int line) {
  if (open_.size() + depth > kMaxDepth)
    Refuse(line, absl::StrCat("is nested more than ", kMaxDepth, " levels deep"));
  pacer_.Spend(300 * values);
  values_ += values;
  if (values_ > kMaxValues) Refuse(line, absl::StrCat("the file has more than ", kMaxValues, " values"));
}

void TreeBuilder::Refuse(int line, const std::string& cause) const {
  std::string path;
  for (size_t i = 1; i < open_.size(); ++i) {
    const Node& parent = *open_[i - 1];
    path = parent.kind == Node::Kind::kMap ? Child(path, open_[i]->key)
                                           : absl::StrCat(path, "[", parent.children.size() - 1, "]");
  }
  if (has_key_) path = Child(path, key_);
  if (!open_.empty() && open_.back()->kind == Node::Kind::kList)
    absl::StrAppend(&path, "[", open_.back()->children.size(), "]");
  throw Mistake(line, path, cause);
}

}  // namespace orrery::scene_file
