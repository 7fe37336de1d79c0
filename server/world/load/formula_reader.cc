#include "server/world/load/formula_reader.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/text/nearest_name.h"
#include "common/text/quote.h"
#include "server/physics/parallel/yield.h"

namespace orrery {

void FormulaReader::Claim(const std::string& path, const std::string& name) {
  constexpr size_t kLongest = 64;
  if (name.empty()) return check_.Error(path, "is required");
  if (name.size() > kLongest || !ode::IsName(name)) {
    return check_.Error(path, absl::StrCat(Quote(name), " is no name: use up to ", kLongest,
                                           " letters, digits and _, with no digit first"));
  }
  if (name == "t" || name == "pi" || name == "none")
    return check_.Error(path, absl::StrCat(Quote(name), " is taken; choose another name"));
  if (const auto [first, is_new] = claims_.emplace(name, path); !is_new) {
    check_.Error(path, absl::StrCat(Quote(name), " is already taken by ", first->second));
  }
}

ode::Expr FormulaReader::Formula(const std::string& path, const std::string& text, const ode::Scope& scope,
                                 std::optional<double> fallback, const ode::Axes& axes) {
  try {
    if (!text.empty()) return ode::ParseElements(text, scope, axes);
    if (!fallback) check_.Error(path, "is required");
  } catch (const ode::FormulaError& error) {
    Report(path, text, error);
  }
  return scope.graph->Constant(fallback.value_or(1));
}

ode::Shaped FormulaReader::AnyShape(const std::string& path, const std::string& text,
                                    const ode::Scope& scope) {
  try {
    if (!text.empty()) return ode::ParseAnyShape(text, scope);
    check_.Error(path, "is required");
  } catch (const ode::FormulaError& error) {
    Report(path, text, error);
  }
  return {scope.graph->Constant(1)};
}

ode::Relation FormulaReader::Relation(const std::string& path, const std::string& text,
                                      const ode::Scope& scope) {
  try {
    return ode::ParseRelation(text, scope);
  } catch (const ode::FormulaError& error) {
    Report(path, text, error);
  }
  return {scope.graph->Constant(0)};
}

void FormulaReader::Report(const std::string& path, const std::string& text, const ode::FormulaError& error) {
  constexpr size_t kListed = 12;
  const bool is_inside = !error.field.empty();
  if (is_inside && !reported_.insert(error.field).second) return;
  std::string message =
      absl::StrCat("column ", error.column, " of ", Quote(is_inside ? error.text : text), ": ", error.what());
  if (!error.unknown.empty()) {
    YieldPoint(2000 * error.candidates.size());
    std::string hint = DidYouMean(error.unknown, error.candidates);
    if (IsClaimed(error.unknown) || error.unknown == "i") hint = " This formula cannot use it.";
    if (hint.empty() && error.candidates.size() <= kListed)
      hint = " It can use: " + absl::StrJoin(error.candidates, ", ");
    absl::StrAppend(&message, " ", Quote(error.unknown), ".", hint);
  }
  if (is_inside && path != error.field) absl::StrAppend(&message, " (as used in ", path, ")");
  check_.Error(is_inside ? error.field : path, message);
}

}  // namespace orrery
