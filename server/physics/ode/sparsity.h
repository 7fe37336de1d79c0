// Which entries of a Jacobian can be other than 0, and how to find them all with few directional derivatives.
#pragma once

#include <optional>

#include "server/physics/linear/assembly_tree.h"
#include "server/physics/ode/formula/algebra.h"

namespace orrery::ode {

struct Sparsity {
  // Up to this size, a matrix counts as full.
  static constexpr size_t kMostDense = 16;
  static constexpr size_t kMostEntries = 20'000'000;

  // That of the derivatives of `rates` by the state. Returns nothing if they are too many.
  static std::optional<Sparsity> Of(const Exprs& rates);

  linear::Pattern pattern;  // It has the whole diagonal.

  // Its columns are groups, and its rows are the Jacobian's columns in each. Those of a group share no row,
  // so one derivative gives them all (Curtis, Powell and Reid 1974).
  linear::Pattern groups;
};

}  // namespace orrery::ode
