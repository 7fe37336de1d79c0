// A JSON or YAML document as a tree whose values know their lines.
#pragma once

#include <cstddef>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

#include "common/scene_file/pacer.h"

namespace orrery::scene_file {

inline constexpr size_t kMaxDepth = 32;
inline constexpr size_t kMaxValues = 2'000'000;

// The line of whatever --set put in.
inline constexpr int kFromOverride = -1;

struct Node {
  // kPlain is YAML's unquoted text, which is a number or a string as its field requires.
  enum class Kind { kNull, kBool, kNumber, kString, kPlain, kList, kMap };

  Kind kind = Kind::kNull;
  int line = 0;      // of its key, if it has one
  std::string key;   // in a map
  std::string text;  // of a scalar
  std::vector<Node> children;
};

// What stops the reading of a file.
struct Mistake : std::exception {
  Mistake(int line, std::string path, std::string cause)
      : line(line), path(std::move(path)), cause(std::move(cause)) {}
  const char* what() const noexcept override { return cause.c_str(); }

  int line;
  std::string path, cause;
};

// "a.b" from "a" and "b". A key that would be hard to read there is quoted.
std::string Child(const std::string& path, std::string_view key);

// One spelling of a field's name: "surface_tension" for "surfaceTension" too.
std::string SnakeCase(std::string_view name);

// Builds a tree from a parser's events, within the limits above.
class TreeBuilder {
 public:
  explicit TreeBuilder(Pacer pacer) : pacer_(std::move(pacer)) {}

  void Key(std::string key, int line);
  Node& Add(Node value);
  void Open(Node::Kind kind, int line);
  Node& Close();

  // Counts values that were copied, not parsed, and lie `depth` below the present place.
  void Charge(size_t values, size_t depth, int line);

  bool ExpectsKey() const { return !open_.empty() && open_.back()->kind == Node::Kind::kMap && !has_key_; }

  // At the present place in the document.
  [[noreturn]] void Refuse(int line, const std::string& cause) const;

  Node Finish() { return std::move(root_); }

 private:
  void MakeRoom(std::vector<Node>& children);

  Pacer pacer_;
  Node root_;
  std::vector<Node*> open_;
  bool has_key_ = false;
  std::string key_;
  int key_line_ = 0;
  size_t values_ = 0;
};

// These throw Mistake.

// UTF-8 with "\n" at the ends of lines, from UTF-8, UTF-16 or UTF-32 with any line ends.
std::string Decode(const std::string& bytes, Pacer pacer = {});

// Whether the first thing after comments is a brace.
bool LooksLikeJson(const std::string& text, Pacer pacer = {});

// Comments and trailing commas are allowed.
Node ParseJson(const std::string& text, Pacer pacer = {});

// One document. Anchors and merge keys are expanded.
Node ParseYaml(const std::string& text, Pacer pacer = {});

// Applies "liquids[0].spacing=0.005".
void ApplyOverride(const std::string& assignment, Node& root, Pacer& pacer);

// Frees a tree bit by bit.
void Dismantle(Node& node, Pacer& pacer);

}  // namespace orrery::scene_file
