// What the indices mean at one place in a formula, and the elements of arrays that they pick.
#pragma once

#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "server/physics/ode/formula/scope.h"

namespace orrery::ode {

struct Indexing {
  // The element that the bare name of an array with these lengths means.
  struct Element {
    std::vector<int> lengths;
    std::vector<std::string> indices;
    Exprs place;
  };

  std::optional<Expr> Find(std::string_view name) const;

  // Everything that can change the meaning of a formula.
  std::vector<int> Key() const;

  std::vector<std::pair<std::string, Expr>> bound;  // The innermost is last.
  std::optional<Element> element;                   // If unset, it is the whole formula's.
  int sums = 0;                                     // The indices of sums that are in use.
};

// The least and the largest value of a formula of indices alone. Returns nothing unless all are whole numbers
// of at most nine digits.
std::optional<std::pair<double, double>> RangeOfWholeNumbers(Expr subscript);

// `ranges` are those of the subscripts. It calls `outside` if some of the elements lie beyond an end.
Expr ElementOf(const StateArray& array, Exprs subscripts, std::span<const std::pair<double, double>> ranges,
               absl::FunctionRef<Expr(const Exprs&)> outside);

}  // namespace orrery::ode
