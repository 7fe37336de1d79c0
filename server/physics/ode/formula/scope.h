// What the names in a formula mean.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "server/physics/ode/formula/graph.h"

namespace orrery::ode {

// The axes of an array. A single number has none.
struct Axes {
  bool empty() const { return lengths.empty(); }
  Domain domain() const {
    Domain own{};
    std::ranges::copy(lengths, own.begin());
    return own;
  }

  std::vector<int> lengths;
  std::vector<std::string> indices;  // What formulas call the place along each.
};

// An array of state variables.
struct StateArray {
  size_t first = 0;  // Its first row.
  Axes axes;
  std::vector<bool> is_periodic;           // For each axis.
  std::string outside;                     // A formula for the elements beyond the ends, or empty for 0.
  std::string outside_field;               // The path of that, for errors.
  std::function<Expr(Expr)> from_outside;  // If it is set, the value is this function of that formula.
};

struct Definition {
  std::string text;
  std::string field;  // Its path, for errors.
  mutable bool is_used = false;
};

template <typename Value>
using ByName = std::map<std::string, Value, std::less<>>;

// Each function is null where what it serves is not allowed.
struct Scope {
  Graph* graph = nullptr;
  ByName<Expr> names;
  std::function<Expr(const Domain&)> random;  // Gives new numbers for each "random()".
  std::function<Expr(Expr value, Expr lag)> delay;

  // Arrays and sums need this. It puts the parameters' values in, where a whole number must be constant.
  std::function<Expr(Expr)> freeze;
  ByName<StateArray> arrays;
  const ByName<Definition>* definitions = nullptr;
};

struct FormulaError : std::runtime_error {
  FormulaError(size_t column, const std::string& cause) : std::runtime_error(cause), column(column) {}

  size_t column;                        // from 1
  std::string unknown;                  // the name that is not known, if that is the cause
  std::vector<std::string> candidates;  // for it
  std::string field, text;              // Set if the fault is in a definition or an `outside` that was used.
};

}  // namespace orrery::ode
