// Reads formulas as people type them.
#pragma once

#include <optional>
#include <string_view>

#include "server/physics/ode/formula/names.h"

namespace orrery::ode {

inline constexpr size_t kMaxFormulaBytes = 20'000;
inline constexpr int kMaxFormulaDepth = 100;

// These throw FormulaError. A power binds to the right, and more tightly than a sign: -x^2 is -(x^2).
Expr ParseFormula(std::string_view text, const Scope& scope);

// A formula for each element of an array with these axes.
Expr ParseElements(std::string_view text, const Scope& scope, const Axes& axes);

// One that takes the axes of the first array whose index, or whose bare name, it uses outside a sum.
struct Shaped {
  Expr value;
  Axes axes;
  // If it is a comparison, or made of such, this passes 0 where that becomes true: rising, except for an
  // equality.
  std::optional<Expr> margin;
  bool is_equality = false;
};
Shaped ParseAnyShape(std::string_view text, const Scope& scope);

// "a = b" and "a >= b" as a - b, and "a <= b" as b - a.
struct Relation {
  Expr gap;
  bool is_equality = true;
};
Relation ParseRelation(std::string_view text, const Scope& scope);

}  // namespace orrery::ode
