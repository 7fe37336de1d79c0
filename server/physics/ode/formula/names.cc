#include "server/physics/ode/formula/names.h"

#include <set>

#include "absl/strings/ascii.h"

namespace orrery::ode {
namespace {

// The length of the letter at the start of `text`, or 0. Beyond ASCII, those of two bytes count: Greek, for
// one.
size_t LetterLength(std::string_view text) {
  if (text.empty()) return 0;
  const auto first = static_cast<unsigned char>(text[0]);
  if (absl::ascii_isalpha(first) || first == '_') return 1;
  const bool is_operator = text.starts_with("×") || text.starts_with("÷");
  return first >= 0xC3 && first < 0xD5 && text.size() > 1 && !is_operator ? 2 : 0;
}

// A bracket that is open.
struct Bracket {
  const StateArray* array;  // The one whose subscripts it holds, if any.
  size_t axis;
  bool is_skipped;
};

void Scan(std::string_view text, const Scope& scope, bool skips_sums, Mentions& mentions,
          std::vector<std::string_view>& definitions) {
  scope.graph->Spend(text.size());
  std::vector<Bracket> open = {{nullptr, 0, false}};
  std::string_view name;  // The one just before.
  for (size_t at = 0; at < text.size() && !open.empty();) {
    const char next = text[at];
    const size_t length = NameLength(text.substr(at));
    const auto array = scope.arrays.find(length > 0 ? text.substr(at, length) : name);
    const StateArray* const named = array != scope.arrays.end() ? &array->second : nullptr;
    if (length > 0 && !open.back().is_skipped) {
      const auto inner =
          std::find_if(open.rbegin(), open.rend(), [](const Bracket& own) { return own.array != nullptr; });
      const std::string_view own = text.substr(at, length);
      if (named != nullptr) mentions.arrays.push_back(named);
      if (inner != open.rend() && inner->axis < inner->array->axes.lengths.size())
        mentions.subscripts.push_back({own, inner->array, inner->axis});
      if (scope.definitions != nullptr && scope.definitions->contains(own)) definitions.push_back(own);
    } else if (next == '(' || next == '[') {
      open.push_back(
          {next == '[' ? named : nullptr, 0, open.back().is_skipped || (skips_sums && name == "sum")});
      scope.graph->Spend(open.size());
    } else if (next == ')' || next == ']') {
      open.pop_back();
    } else if (next == ',') {
      ++open.back().axis;
    }
    if (!absl::ascii_isspace(next)) name = text.substr(at, length);
    at += std::max<size_t>(length, 1);
    // The exponent of a number is no name.
    if (absl::ascii_isdigit(next) && at < text.size() && absl::ascii_tolower(text[at]) == 'e') ++at;
  }
}

}  // namespace

size_t NameLength(std::string_view text) {
  size_t length = 0;
  for (size_t next = LetterLength(text); next > 0;) {
    length += next;
    next = length < text.size() && absl::ascii_isdigit(text[length]) ? 1 : LetterLength(text.substr(length));
  }
  return length;
}

bool IsName(std::string_view text) { return !text.empty() && NameLength(text) == text.size(); }

Mentions::Mentions(std::string_view text, const Scope& scope, bool skips_sums) {
  std::vector<std::string_view> definitions;
  std::set<std::string_view> seen;
  Scan(text, scope, skips_sums, *this, definitions);
  for (size_t i = 0; i < definitions.size(); ++i) {
    if (seen.insert(definitions[i]).second)
      Scan(scope.definitions->find(definitions[i])->second.text, scope, skips_sums, *this, definitions);
  }
}

}  // namespace orrery::ode
