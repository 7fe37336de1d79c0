// Reads formulas as people type them.
#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "server/physics/ode/formula/graph.h"

namespace orrery::ode {

inline constexpr size_t kMaxFormulaBytes = 20'000;
inline constexpr int kMaxFormulaDepth = 100;

struct Scope {
  Graph* graph = nullptr;
  std::map<std::string, Expr, std::less<>> names;
  std::function<Expr()> random;  // gives a new number for each "random()"; null where that is not allowed
};

struct FormulaError : std::runtime_error {
  FormulaError(size_t column, const std::string& cause) : std::runtime_error(cause), column(column) {}

  size_t column;                        // from 1
  std::string unknown;                  // the name that is not known, if that is the cause
  std::vector<std::string> candidates;  // for it
};

// These throw FormulaError. A power binds to the right, and more tightly than a sign: -x^2 is -(x^2).
Expr ParseFormula(std::string_view text, const Scope& scope);

// "a = b" and "a >= b" as a - b, and "a <= b" as b - a.
struct Relation {
  Expr gap;
  bool is_equality = true;
};
Relation ParseRelation(std::string_view text, const Scope& scope);

// Whether a formula could mention it: letters, digits and '_', and no digit first. Letters need not be Latin.
bool IsName(std::string_view text);

}  // namespace orrery::ode
