// Finds the impulses of contacts, limits, motors and closed loops on a forest, through its true response.
//
// A constraint is a row J of a Jacobian, with the excess rate c = J v - target and an impulse g in a convex
// set: an interval, or for two rows of friction a disc. The problem is
//
//   M (v - v0) = p + J^T g,   g = project(g - c) for a rigid row,   g = project(-k c) for a compliant one.
//
// It is solved by the method of multipliers (Rockafellar 1976). For fixed multipliers l and penalties r, the
// impulses are g = project(l - r c), and the first equation is the gradient of a convex function of v.
// Newton's method with an exact line search finds its minimum (as in Castro, Permenter and Han 2022). Then l
// becomes g, which removes the penalty's compliance, so the result is rigid at any ratio of masses. Redundant
// rows do no harm.
//
// The bounds of friction follow the normal impulses at the same updates. So a sliding contact obeys Coulomb's
// law, with none of the lift of a convex relaxation, and friction takes energy even if the solve is cut
// short.
#pragma once

#include "server/physics/articulation/sparse_factor.h"

namespace orrery::articulation {

struct Row {
  bool is_friction() const { return normals > 0; }

  uint32_t first_term = 0, terms = 0;
  double offset = 0;  // The part of its rate that is due to bodies outside the forest.
  double target = 0;
  double lower = -HUGE_VAL, upper = HUGE_VAL;
  double stiffness = HUGE_VAL;  // k. It is infinite for a rigid row.
  double mass = 0;              // About the mass or inertia that it moves. It only sets the scale.
  double tolerance = 0;         // Of its rate.
  double impulse = 0;           // A first guess, and then the result.

  // Friction is bounded by `friction` times the impulse of these rows, and has no `lower` and `upper`.
  uint32_t first_normal = 0, normals = 0;
  double friction = 0;
  bool is_passive = false;   // For the caller: whether it is one that does no work.
  bool starts_disc = false;  // Whether the next row shares its bound, and has terms on the same links.
};

struct Constraints {
  void clear() {
    rows.clear();
    terms.clear();
  }

  std::span<const Term> TermsOf(const Row& row) const { return {terms.data() + row.first_term, row.terms}; }
  double RateOf(const Row& row, std::span<const LinkState> states) const;

  MeteredVector<Row> rows;
  MeteredVector<Term> terms;
};

class ConstraintSolver {
 public:
  // Takes the poses and the rows' terms. `members` are whole trees, in order, with all that the rows act on.
  // All the arguments must outlive the solves.
  void Prepare(std::span<const Link> links, std::span<LinkState> states, std::span<const uint32_t> members,
               Constraints& constraints);

  // Rows that contradict each other end as near to their targets as the others let them be.
  enum class Outcome { kConverged, kUnfinished, kContradictory };

  // Changes the members' velocities by the impulses `applied`, which may be empty, and by the rows'.
  Outcome Solve(std::span<const LinkVector> applied);

  // Goes on from the last solve, whose velocities the members must have, after the rows' targets have changed
  // a little.
  Outcome SolveAgain();
  // For a link among the members, its change of twist for a unit impulse on it along each axis. There must be
  // no rows.
  Mat6 MobilityOf(uint32_t link);

  // Likewise the change of its joint's speed for a unit impulse along the joint, summed over a ball's axes.
  double MobilityOfJoint(uint32_t link);

 private:
  // A row's part in the iteration. Of a disc, the first row has what the two share.
  struct Unknown {
    double excess, impulse;                // c and g, which always satisfy the momentum balance.
    double excess_change, impulse_change;  // Along the Newton step.
    double multiplier, penalty, lower, upper;
    double violation;  // The excess at the last update.
    double bound_change,
        relax;                 // The last change of a friction's bound, and the share of each that it takes.
    double wanted;             // project(l - r c).
    double stiffness, across;  // Its derivative by -c; and for a disc, that by the other row's.
    double factored, factored_across;
  };

  void Start();
  Outcome Iterate();
  void Linearize(size_t row, double first, double second, double scale);
  double Evaluate();
  double Residual() const;
  double BoundOf(const Row& row) const;
  bool UpdateMultipliers();
  void Factor();
  void FindStep(std::span<const LinkVector> applied);
  std::pair<double, double> SlopeAt(double length) const;
  double SearchLine() const;
  void TakeStep(double length);

  std::span<const Link> links_;
  std::span<LinkState> states_;
  std::span<const uint32_t> members_;
  Constraints* constraints_ = nullptr;
  std::span<Row> rows_;
  SparseFactor factor_;
  bool is_factored_ = false;
  bool has_unbounded_friction_ = false;  // In the first step.
  double max_penalty_ = 0;               // Over a row's mass.
  MeteredVector<LinkPair> couplings_;
  MeteredVector<Unknown> unknowns_;
  MeteredVector<LinkVector> step_;
};

}  // namespace orrery::articulation
