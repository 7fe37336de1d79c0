#include "common/scene_file/binder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <optional>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"

namespace orrery::scene_file {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using Kind = Node::Kind;

constexpr size_t kMaxMistakes = 20;

std::string Describe(const Node& node) {
  switch (node.kind) {
    case Kind::kNull:
      return "null";
    case Kind::kList:
      return "a list";
    case Kind::kMap:
      return "an object";
    case Kind::kBool:
    case Kind::kNumber:
      return node.text.size() <= 32 ? node.text : Quote(node.text, 32);
    case Kind::kString:
    case Kind::kPlain:
      break;
  }
  return Quote(node.text, 32);
}

std::string Where(const Node& node) {
  return node.line == kFromOverride ? "by --set" : absl::StrCat("on line ", node.line);
}

const FieldDescriptor* FindField(const Descriptor& type, const std::string& key) {
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->name() == key || type.field(i)->json_name() == key) return type.field(i);
  }
  return nullptr;
}

std::string Unknown(const Descriptor& type, const std::string& key) {
  if (key.find(')') != std::string::npos)
    return "unknown field. Inside {...}, put a formula that has a comma in quotes";
  std::vector<std::string> names;
  names.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) names.push_back(type.field(i)->name());
  const std::string suggestion = DidYouMean(key, names);
  return absl::StrCat("unknown field.", suggestion.empty()
                                            ? " The fields here are: " + absl::StrJoin(names, ", ")
                                            : suggestion);
}

// These lists have an entry for each axis of an array of variables, and most arrays have one axis.
bool MayLackBrackets(const FieldDescriptor& field) {
  const std::string& owner = field.containing_type()->name();
  return owner == "Variable" || owner == "Coordinate";
}

// In these formulas, a list gives the elements of an array.
bool MayListElements(const FieldDescriptor& field) {
  const std::string& owner = field.containing_type()->name();
  return owner == "DefinitionsEntry" ||
         ((owner == "Variable" || owner == "Coordinate") && !field.is_repeated() && field.name() != "name");
}

// Reads a number, or numbers and pi that are multiplied and divided, such as 8/3 and -2*pi.
std::optional<double> ProductIn(const std::string& text) {
  double product = 1;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of("*/", start), text.size());
    const absl::string_view word =
        absl::StripAsciiWhitespace(absl::string_view(text).substr(start, end - start));
    double factor = word == "-pi" ? -std::numbers::pi : std::numbers::pi;
    if (word != "pi" && word != "-pi" && !absl::SimpleAtod(word, &factor)) return std::nullopt;
    product = start > 0 && text[start - 1] == '/' ? product / factor : product * factor;
    start = end + 1;
  }
  return product;
}

class Binder {
 public:
  explicit Binder(Pacer pacer) : pacer_(std::move(pacer)) {}

  void Fields(const Node& node, const std::string& path, Message& message) {
    if (node.kind != Kind::kMap)
      return Refuse(node, path, absl::StrCat("must be an object with named fields, not ", Describe(node)));
    std::map<const void*, const Node*> seen;  // by field, and by oneof
    for (const Node& child : node.children) {
      if (binding.mistakes.size() >= kMaxMistakes) return;
      pacer_.Spend(500);
      const FieldDescriptor* const field = FindField(*message.GetDescriptor(), child.key);
      if (field == nullptr) {
        Refuse(child, Child(path, child.key), Unknown(*message.GetDescriptor(), child.key));
        continue;
      }
      const std::string inner = Child(path, field->name());
      if (const auto [first, is_new] = seen.emplace(field, &child); !is_new) {
        Refuse(child, inner, absl::StrCat("duplicate key: it is already given ", Where(*first->second)));
        continue;
      }
      if (child.kind == Kind::kNull) continue;
      if (const auto* const oneof = field->real_containing_oneof();
          oneof != nullptr && !seen.emplace(oneof, &child).second) {
        Refuse(child, inner,
               absl::StrCat("only one ", oneof->name(), " is allowed, and ", seen[oneof]->key, " is given ",
                            Where(*seen[oneof])));
        continue;
      }
      binding.lines[inner] = child.line;
      if (field->is_map()) {
        Map(child, inner, *field, message);
      } else if ((field->name() == "mass_matrix" || field->name() == "vertices" ||
                  field->name() == "triangles" || field->name() == "heights" || field->name() == "rays") &&
                 !child.children.empty() && child.children[0].kind == Kind::kList) {
        Rows(child, inner, *field, message);
      } else if (field->is_repeated() && (child.kind == Kind::kList || !MayLackBrackets(*field))) {
        List(child, inner, *field, message);
      } else {
        Value(child, inner, *field, message);
      }
    }
  }

  Binding binding;

 private:
  void Refuse(const Node& node, const std::string& path, const std::string& cause) {
    if (binding.mistakes.size() < kMaxMistakes) binding.mistakes.emplace_back(node.line, path, cause);
  }

  void List(const Node& node, const std::string& path, const FieldDescriptor& field, Message& message) {
    if (node.kind != Kind::kList) {
      const char* const example = field.message_type() != nullptr                       ? "[{...}]"
                                  : field.cpp_type() == FieldDescriptor::CPPTYPE_STRING ? R"(["x = y"])"
                                                                                        : "[0, 0, 1]";
      return Refuse(node, path, absl::StrCat("must be a list such as ", example, ", not ", Describe(node)));
    }
    for (size_t i = 0; i < node.children.size() && binding.mistakes.size() < kMaxMistakes; ++i) {
      const std::string inner = absl::StrCat(path, "[", i, "]");
      if (node.children[i].line != node.line) binding.lines[inner] = node.children[i].line;
      Value(node.children[i], inner, field, message);
    }
  }

  void Map(const Node& node, const std::string& path, const FieldDescriptor& field, Message& message) {
    if (node.kind != Kind::kMap)
      return Refuse(node, path, absl::StrCat("must be an object of names and values, not ", Describe(node)));
    std::map<std::string, const Node*> seen;
    for (const Node& child : node.children) {
      const std::string inner = Child(path, child.key);
      if (const auto [first, is_new] = seen.emplace(child.key, &child); !is_new) {
        Refuse(child, inner, absl::StrCat("duplicate key: it is already given ", Where(*first->second)));
      }
      binding.lines[inner] = child.line;
      Message& entry = *message.GetReflection()->AddMessage(&message, &field);
      entry.GetReflection()->SetString(&entry, field.message_type()->map_key(), child.key);
      Value(child, inner, *field.message_type()->map_value(), entry);
    }
  }

  // A matrix as a list of rows, which the message holds flat.
  void Rows(const Node& node, const std::string& path, const FieldDescriptor& field, Message& message) {
    const size_t columns = node.children[0].children.size();
    for (size_t i = 0; i < node.children.size(); ++i) {
      const Node& row = node.children[i];
      if (row.kind != Kind::kList || row.children.size() != columns) {
        return Refuse(row, absl::StrCat(path, "[", i, "]"),
                      absl::StrCat("must be a row of ", columns, " entries, as the first is"));
      }
      for (size_t j = 0; j < columns; ++j) {
        if (row.children[j].line != node.line)
          binding.lines[absl::StrCat(path, "[", i * columns + j, "]")] = row.children[j].line;
        Value(row.children[j], absl::StrCat(path, "[", i, "][", j, "]"), field, message);
      }
    }
  }

  // Sets the field, or adds to it if it is repeated.
  void Value(const Node& node, const std::string& path, const FieldDescriptor& field, Message& message) {
    pacer_.Spend(1000 + 10 * node.text.size());
    const Reflection& reflection = *message.GetReflection();
    const auto store = [&](auto value, auto set, auto add) {
      if (value) (reflection.*(field.is_repeated() ? add : set))(&message, &field, *std::move(value));
    };
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return Fields(node, path,
                      field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                          : *reflection.MutableMessage(&message, &field));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return store(Number(node, path), &Reflection::SetDouble, &Reflection::AddDouble);
      case FieldDescriptor::CPPTYPE_INT64:
        return store(Integer<int64_t>(node, path), &Reflection::SetInt64, &Reflection::AddInt64);
      case FieldDescriptor::CPPTYPE_UINT32:
        return store(Integer<uint32_t>(node, path), &Reflection::SetUInt32, &Reflection::AddUInt32);
      case FieldDescriptor::CPPTYPE_UINT64:
        return store(Integer<uint64_t>(node, path), &Reflection::SetUInt64, &Reflection::AddUInt64);
      case FieldDescriptor::CPPTYPE_BOOL:
        return store(Truth(node, path), &Reflection::SetBool, &Reflection::AddBool);
      case FieldDescriptor::CPPTYPE_STRING:
        return store(
            node.kind == Kind::kList && MayListElements(field) ? ListText(node, path) : Text(node, path),
            &Reflection::SetString, &Reflection::AddString);
      default:
        return Refuse(node, path, absl::StrCat("scene files cannot hold a ", field.type_name()));
    }
  }

  // A number in quotes counts too, as protobuf writes 64-bit integers that way.
  std::optional<double> Number(const Node& node, const std::string& path) {
    const std::string lower = absl::AsciiStrToLower(node.text);
    const std::optional<double> value = lower.ends_with(".nan") || lower.ends_with(".inf")
                                            ? std::numeric_limits<double>::quiet_NaN()
                                            : ProductIn(node.text);
    if (!value) {
      const bool is_parameter =
          path.starts_with("equations[") && path.find("].parameters.") != std::string::npos;
      Refuse(node, path,
             absl::StrCat("must be a number, not ", Describe(node),
                          is_parameter ? ". A formula belongs under definitions" : ""));
    } else if (!std::isfinite(*value)) {
      Refuse(node, path, absl::StrCat("must be a finite number, not ", Describe(node)));
    } else {
      return value;
    }
    return std::nullopt;
  }

  template <typename T>
  std::optional<T> Integer(const Node& node, const std::string& path) {
    if (T exact = 0; absl::SimpleAtoi(node.text, &exact)) return exact;
    const std::optional<double> value = Number(node, path);
    if (!value) return std::nullopt;
    using Limits = std::numeric_limits<T>;
    if (*value != std::floor(*value)) {
      Refuse(node, path, absl::StrCat("must be a whole number, not ", Describe(node)));
    } else if (*value < static_cast<double>(Limits::min()) || *value >= static_cast<double>(Limits::max())) {
      Refuse(node, path,
             absl::StrCat("must be from ", Limits::min(), " to ", Limits::max(), ", not ", Describe(node)));
    } else {
      return static_cast<T>(*value);
    }
    return std::nullopt;
  }

  std::optional<bool> Truth(const Node& node, const std::string& path) {
    const std::string word = absl::AsciiStrToLower(node.text);
    if (word == "true" || word == "yes") return true;
    if (word == "false" || word == "no") return false;
    Refuse(node, path, absl::StrCat("must be true or false, not ", Describe(node)));
    return std::nullopt;
  }

  // A number counts as its digits, so that it can stand for a formula.
  std::optional<std::string> Text(const Node& node, const std::string& path) {
    if (node.kind == Kind::kString || node.kind == Kind::kPlain || node.kind == Kind::kNumber)
      return node.text;
    Refuse(node, path, absl::StrCat("must be text, not ", Describe(node)));
    return std::nullopt;
  }

  // Rows are joined into one list.
  std::optional<std::string> ListText(const Node& node, const std::string& path) {
    std::vector<std::string> entries;
    for (const Node& row : node.children) {
      for (const Node& entry : row.kind == Kind::kList ? std::span(row.children) : std::span(&row, 1)) {
        std::optional<std::string> text = Text(entry, path);
        if (!text) return std::nullopt;
        entries.push_back(*std::move(text));
      }
    }
    return absl::StrCat("[", absl::StrJoin(entries, ", "), "]");
  }

  Pacer pacer_;
};

}  // namespace

Binding Bind(const Node& root, Message& message, Pacer pacer) {
  Binder binder(std::move(pacer));
  binder.binding.lines[""] = root.line;
  binder.Fields(root, "", message);
  return std::move(binder.binding);
}

}  // namespace orrery::scene_file
