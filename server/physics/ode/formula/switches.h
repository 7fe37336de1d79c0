// Finds where formulas jump or have a kink, and makes them smooth by holding each such switch on one side.
//
// A switch has a guard, and acts where that passes a level. The level is 0, or for floor and ceil the nearest
// whole number. A locked formula does not look at the guard. It reads the side from rows of parameters, which
// the integrator changes once it has located the crossing (Cellier and Kofman 2006, "Continuous system
// simulation", chapter 9).
#pragma once

#include <map>

#include "server/physics/ode/formula/algebra.h"

namespace orrery::ode {

// The rows of one switch.
enum SwitchRow : size_t {
  kAbove,  // 1 if the guard is above the level, and 0 if not. While the switch slides, a share.
  kBelow,  // The like. Both are 0 if the guard stays just on the level.
  kLevel,
  kSlides,  // 1 while the flow points at the level from both sides.
  kLowest,  // The side holds while the guard stays between these two.
  kHighest,
  kSlack,  // How far those lie beyond the level.
  kSwitchRows
};

// The kinds of switch that are locked, if their guards depend on the state. All are if they depend only on
// time.
struct SwitchPolicy {
  bool locks_jumps = true, locks_kinks = true;
};

class SwitchLocker {
 public:
  // The rows of the switches start at that one of Bank::kParameter.
  SwitchLocker(size_t first_row, SwitchPolicy policy) : first_row_(first_row), policy_(policy) {}

  Exprs Lock(const Exprs& roots);

  // The formulas as written, except that each switch so far has its share while it slides.
  Exprs WithShares(const Exprs& roots);

  // These have a value for each switch. A size is that of the terms that cancel in the guard.
  const Exprs& guards() const { return guards_; }
  const Exprs& sizes() const { return sizes_; }
  const std::vector<char>& has_whole_levels() const { return has_whole_levels_; }

 private:
  struct Side {
    Expr above, below, level, slides;
  };

  std::optional<Side> SideOf(Expr own, const Graph::Node& node, bool may_add);
  static Expr ValueOn(const Side& side, const Graph::Node& node, Expr a, Expr b);

  const size_t first_row_;
  const SwitchPolicy policy_;
  std::map<std::pair<int, bool>, size_t>
      firsts_;                             // By the guard as written, and whether its levels are whole.
  absl::flat_hash_map<int, Expr> locked_;  // By the node as written.
  Exprs guards_, sizes_;
  std::vector<char> has_whole_levels_;
};

}  // namespace orrery::ode
