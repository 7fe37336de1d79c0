#include "server/physics/articulation/constraint_solver.h"

#include "server/physics/articulation/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::articulation {
namespace {

size_t WidthOf(const Row& row) { return row.starts_disc ? 2 : 1; }
bool IsRigid(const Row& row) { return row.stiffness == HUGE_VAL; }
double Length(double x, double y) { return std::sqrt(x * x + y * y); }

}  // namespace

double Constraints::RateOf(const Row& row, std::span<const LinkState> states) const {
  double rate = row.offset;
  for (const Term& term : TermsOf(row)) {
    const LinkState& state = states[term.link];
    rate += term.is_on_joint ? Dot(FirstHalf(term.jacobian), state.speed)
                             : Dot(FirstHalf(term.jacobian), state.twist.velocity) +
                                   Dot(SecondHalf(term.jacobian), state.twist.spin);
  }
  return rate;
}

void ConstraintSolver::Prepare(std::span<const Link> links, std::span<LinkState> states,
                               std::span<const uint32_t> members, Constraints& constraints) {
  links_ = links;
  states_ = states;
  members_ = members;
  constraints_ = &constraints;
  rows_ = constraints.rows;
  couplings_.clear();
  for (const Row& row : rows_) {
    YieldPoint(10);
    const std::span<const Term> terms = constraints.TermsOf(row);
    for (size_t i = 1; i < terms.size(); ++i) {
      for (const Term& other : terms.first(i)) {
        const LinkPair pair(other.link, terms[i].link);
        if (couplings_.empty() || couplings_.back() != pair) couplings_.push_back(pair);
      }
    }
  }
  factor_.Plan(links, states, members, couplings_);
  is_factored_ = false;
  double total = 0, lightest = HUGE_VAL, tree = 0;
  for (size_t i = members.size(); i-- > 0;) {
    tree += links[members[i]].mass;
    if (!links[members[i]].is_root()) continue;
    total += tree;
    lightest = std::min(lightest, std::exchange(tree, 0));
  }
  max_penalty_ = std::min(kTuning.max_load_penalty * total / lightest, kTuning.max_penalty);
  if (unknowns_.size() < rows_.size()) Resize(unknowns_, rows_.size());
  if (step_.size() < links.size()) Resize(step_, links.size());
}

double ConstraintSolver::BoundOf(const Row& row) const {
  double load = 0;
  for (uint32_t i = row.first_normal; i < row.first_normal + row.normals; ++i) load += unknowns_[i].impulse;
  return row.friction * std::max(load, 0.0);
}

// Sets the wanted impulse and its derivative, for a trial impulse that falls by `scale` for each unit of
// excess. One that is within its bounds stays on the penalty's line.
inline void ConstraintSolver::Linearize(size_t row, double first, double second, double scale) {
  Unknown& own = unknowns_[row];
  if (!rows_[row].starts_disc) {
    const bool is_inside = first >= own.lower && first <= own.upper && own.lower < own.upper;
    own.wanted =
        is_inside ? own.multiplier - own.penalty * own.excess : std::clamp(first, own.lower, own.upper);
    own.stiffness = is_inside ? own.penalty : 0;
    return;
  }
  Unknown& next = unknowns_[row + 1];
  const double length = Length(first, second);
  if (length < own.upper) {
    own.wanted = own.multiplier - own.penalty * own.excess;
    next.wanted = next.multiplier - own.penalty * next.excess;
    own.stiffness = next.stiffness = own.penalty;
    own.across = 0;
    return;
  }

  // On the rim, the impulse only turns.
  const double inverse = 1 / (length + 1e-300), x = first * inverse, y = second * inverse,
               turning = scale * own.upper * inverse;
  own.wanted = own.upper * x;
  next.wanted = own.upper * y;
  own.stiffness = turning * y * y;
  next.stiffness = turning * x * x;
  own.across = -turning * x * y;
}

// Guesses which rows are at their bounds, from the impulse that would end each one's excess by itself.
void ConstraintSolver::Start() {
  has_unbounded_friction_ = false;
  for (size_t i = 0; i < rows_.size(); ++i) {
    YieldPoint(30);
    const Row& row = rows_[i];
    Unknown& own = unknowns_[i];
    own.excess = constraints_->RateOf(row, states_) - row.target;
    own.impulse = row.impulse;
    own.upper = row.is_friction() ? BoundOf(row) : row.upper;
    own.lower = row.is_friction() ? -own.upper : row.lower;
    own.multiplier = IsRigid(row) ? std::clamp(row.impulse, own.lower, own.upper) : 0;
    own.penalty = IsRigid(row) ? kTuning.first_penalty * row.mass : row.stiffness;
    own.violation = HUGE_VAL;
    own.bound_change = own.across = 0;
    own.relax = 1;
  }
  for (size_t i = 0; i < rows_.size(); i += WidthOf(rows_[i])) {
    const Row& row = rows_[i];
    const double share = IsRigid(row) ? 1 : row.stiffness / (row.stiffness + row.mass);
    const auto trial = [&](const Unknown& own) { return share * (own.impulse - row.mass * own.excess); };
    Unknown &own = unknowns_[i], &last = unknowns_[i + WidthOf(row) - 1];

    // Coulomb's law may let a wedge both hold and fly out. Friction that starts at rest with no load tries
    // holding first.
    const bool starts_stuck =
        row.is_friction() && own.upper == 0 && unknowns_[row.first_normal].stiffness > 0 &&
        std::abs(own.excess) + std::abs(last.excess) < kTuning.max_slack * row.tolerance;
    if (starts_stuck) std::tie(own.lower, own.upper) = std::pair(-HUGE_VAL, HUGE_VAL);
    Linearize(i, trial(own), trial(last), row.mass);
    if (starts_stuck) own.lower = own.upper = 0;
    has_unbounded_friction_ = has_unbounded_friction_ || starts_stuck;
  }
  for (size_t i = 0; i < rows_.size(); ++i) unknowns_[i].impulse = 0;
}

// Returns how far the convex problem is from its minimum, in tolerances.
double ConstraintSolver::Evaluate() {
  double worst = 0;
  for (size_t i = 0; i < rows_.size(); i += WidthOf(rows_[i])) {
    YieldPoint(20);
    const Row& row = rows_[i];
    const Unknown &own = unknowns_[i], &last = unknowns_[i + WidthOf(row) - 1];
    Linearize(i, own.multiplier - own.penalty * own.excess, last.multiplier - own.penalty * last.excess,
              own.penalty);
    const double error = std::max(std::abs(own.wanted - own.impulse), std::abs(last.wanted - last.impulse));
    const bool is_inside = own.stiffness == own.penalty && last.stiffness == own.penalty;
    const double lag = row.is_friction() && !is_inside ? kTuning.friction_tolerance * own.upper : 0;
    worst = std::max(worst, error / ((is_inside ? own.penalty + row.mass : row.mass) * row.tolerance + lag));
  }
  return worst;
}

// Returns how far the whole problem is from its solution, in tolerances.
double ConstraintSolver::Residual() const {
  double worst = 0;
  for (size_t i = 0; i < rows_.size(); i += WidthOf(rows_[i])) {
    YieldPoint(20);
    const Row& row = rows_[i];
    const Unknown& own = unknowns_[i];
    const double share = IsRigid(row) ? 1 : row.stiffness / (row.stiffness + row.mass);
    const double trial = share * (own.impulse - row.mass * own.excess);
    double allowed = row.mass * row.tolerance + 1e-9 * std::abs(own.impulse), error = 0;
    if (row.is_friction()) {
      const double other = row.starts_disc ? unknowns_[i + 1].impulse : 0;
      const double other_trial = row.starts_disc ? other - row.mass * unknowns_[i + 1].excess : 0;
      const double bound = BoundOf(row), length = Length(trial, other_trial),
                   kept = length > bound ? bound / length : 1;
      error = Length(kept * trial - own.impulse, kept * other_trial - other);
      if (length > bound) allowed += kTuning.friction_tolerance * bound;
    } else {
      error = std::abs(std::clamp(trial, row.lower, row.upper) - own.impulse);
    }
    worst = std::max(worst, error / allowed);
  }
  return worst;
}

// Returns false if a row that has the largest penalty still makes no progress.
bool ConstraintSolver::UpdateMultipliers() {
  bool can_converge = true;
  for (size_t i = 0; i < rows_.size(); i += WidthOf(rows_[i])) {
    YieldPoint(20);
    const Row& row = rows_[i];
    if (!IsRigid(row)) continue;
    Unknown &own = unknowns_[i], &last = unknowns_[i + WidthOf(row) - 1];
    const bool is_inside = own.stiffness == own.penalty && last.stiffness == own.penalty;
    const double violation = is_inside ? std::max(std::abs(own.excess), std::abs(last.excess)) : HUGE_VAL;
    if (is_inside && violation > row.tolerance && violation > 0.1 * own.violation) {
      const double most = max_penalty_ * row.mass;
      can_converge = can_converge && (own.penalty < most || violation < 0.9 * own.violation);
      own.penalty = std::min(kTuning.penalty_growth * own.penalty, most);
    }
    own.violation = violation;
    own.multiplier = own.impulse;
    last.multiplier = last.impulse;
    if (!row.is_friction()) continue;

    // Friction that unloads its own contact would make the bound swing for ever.
    const double change = BoundOf(row) - own.upper;
    if (change * own.bound_change < -0.25 * own.bound_change * own.bound_change)
      own.relax = std::max(own.relax / 2, 0.1);
    own.bound_change = change;
    own.upper += own.relax * change;
    own.lower = -own.upper;
  }
  return can_converge;
}

// The last factors are kept while they are near enough.
void ConstraintSolver::Factor() {
  for (size_t i = 0; i < rows_.size() && is_factored_; ++i) {
    const Unknown& own = unknowns_[i];
    const double change = std::abs(own.stiffness - own.factored) + std::abs(own.across - own.factored_across);
    is_factored_ = change <= 0.05 * (rows_[i].mass + own.factored);
  }
  if (is_factored_) return;
  factor_.Reset();
  for (size_t i = 0; i < rows_.size(); i += WidthOf(rows_[i])) {
    YieldPoint(100);
    Unknown &own = unknowns_[i], &last = unknowns_[i + WidthOf(rows_[i]) - 1];
    own.factored = own.stiffness;
    last.factored = last.stiffness;
    last.factored_across = 0;
    own.factored_across = own.across;
    const std::span<const Term> first = constraints_->TermsOf(rows_[i]);
    if (own.across == 0) {
      if (own.stiffness > 0) factor_.Add(own.stiffness, first);
      if (rows_[i].starts_disc && last.stiffness > 0)
        factor_.Add(last.stiffness, constraints_->TermsOf(rows_[i + 1]));
      continue;
    }
    const double turning = own.stiffness + last.stiffness;
    const double x = std::sqrt(own.stiffness / turning),
                 y = std::copysign(std::sqrt(last.stiffness / turning), own.across);
    absl::InlinedVector<Term, 2> mixed(first.begin(), first.end());
    for (size_t k = 0; k < mixed.size(); ++k) {
      for (double& entry : mixed[k].jacobian) entry *= x;
      AddScaled(y, constraints_->TermsOf(rows_[i + 1])[k].jacobian, mixed[k].jacobian);
    }
    factor_.Add(turning, mixed);
  }
  factor_.Factor();
  is_factored_ = true;
}

// The Newton step: (M + J^T K J) dv = p + J^T (wanted - g).
void ConstraintSolver::FindStep(std::span<const LinkVector> applied) {
  Factor();
  for (const uint32_t link : members_) step_[link] = applied.empty() ? LinkVector() : applied[link];
  for (size_t i = 0; i < rows_.size(); ++i) {
    YieldPoint(20);
    const double lack = unknowns_[i].wanted - unknowns_[i].impulse;
    unknowns_[i].impulse_change = lack;
    if (lack == 0) continue;
    for (const Term& term : constraints_->TermsOf(rows_[i]))
      AddScaled(lack, term.jacobian, term.is_on_joint ? step_[term.link].joint : step_[term.link].link);
  }
  factor_.Solve(step_);
  for (size_t i = 0; i < rows_.size(); ++i) {
    YieldPoint(20);
    Unknown& own = unknowns_[i];
    own.excess_change = 0;
    for (const Term& term : constraints_->TermsOf(rows_[i]))
      own.excess_change +=
          Dot(term.jacobian, term.is_on_joint ? step_[term.link].joint : step_[term.link].link);
    own.impulse_change -= own.factored * own.excess_change;
    if (i == 0 || !rows_[i - 1].starts_disc) continue;
    Unknown& first = unknowns_[i - 1];
    own.impulse_change -= first.factored_across * first.excess_change;
    first.impulse_change -= first.factored_across * own.excess_change;
  }
}

// The first and second derivatives of the convex function along the step.
std::pair<double, double> ConstraintSolver::SlopeAt(double length) const {
  double slope = 0, curvature = 0;
  for (size_t i = 0; i < rows_.size(); i += WidthOf(rows_[i])) {
    YieldPoint(10);
    const Unknown& own = unknowns_[i];
    const double p = own.excess_change, x = own.multiplier - own.penalty * (own.excess + length * p);
    slope += p * (own.impulse + length * own.impulse_change);
    curvature += p * own.impulse_change;
    if (!rows_[i].starts_disc) {
      slope -= p * std::clamp(x, own.lower, own.upper);
      if (x > own.lower && x < own.upper) curvature += own.penalty * p * p;
      continue;
    }
    const Unknown& next = unknowns_[i + 1];
    const double q = next.excess_change, y = next.multiplier - own.penalty * (next.excess + length * q);
    const double square = x * x + y * y,
                 kept = square > own.upper * own.upper ? own.upper / std::sqrt(square) : 1;
    slope += q * (next.impulse + length * next.impulse_change) - kept * (p * x + q * y);
    curvature += q * next.impulse_change +
                 kept * own.penalty * (kept < 1 ? math::Squared(p * y - q * x) / square : p * p + q * q);
  }
  return {slope, curvature};
}

// Newton's method on the slope, within a bracket.
double ConstraintSolver::SearchLine() const {
  double first_slope = 0;
  for (size_t i = 0; i < rows_.size(); ++i)
    first_slope += unknowns_[i].excess_change * (unknowns_[i].impulse - unknowns_[i].wanted);
  double low = 0, high = 1, length = 1;
  for (int iteration = 0; iteration < 50 && first_slope < 0; ++iteration) {
    const auto [slope, curvature] = SlopeAt(length);
    if (std::abs(slope) <= -0.01 * first_slope || (slope < 0 && length == 1)) break;
    (slope < 0 ? low : high) = length;
    const double next = length - slope / curvature;
    length = next > low && next < high ? next : (low + high) / 2;
  }
  return length;
}

void ConstraintSolver::TakeStep(double length) {
  for (size_t i = 0; i < rows_.size(); ++i) {
    unknowns_[i].excess += length * unknowns_[i].excess_change;
    unknowns_[i].impulse += length * unknowns_[i].impulse_change;
  }
  for (const uint32_t link : members_) {
    YieldPoint(10);
    LinkState& state = states_[link];
    state.twist = state.twist + length * Twist{FirstHalf(step_[link].link), SecondHalf(step_[link].link)};
    if (links_[link].type == JointType::kBall) state.speed += length * FirstHalf(step_[link].joint);
    if (DegreesOfFreedom(links_[link].type) == 1) state.speed.x += length * step_[link].joint[0];
  }
}

Mat6 ConstraintSolver::MobilityOf(uint32_t link) {
  Factor();
  Mat6 mobility;
  for (int axis = 0; axis < 6; ++axis) {
    for (const uint32_t member : members_) step_[member] = {};
    step_[link].link[axis] = 1;
    factor_.Solve(step_);
    mobility[axis] = step_[link].link;
  }
  return mobility;
}

ConstraintSolver::Outcome ConstraintSolver::Solve(std::span<const LinkVector> applied) {
  Start();
  FindStep(applied);
  TakeStep(1);
  return Iterate();
}

ConstraintSolver::Outcome ConstraintSolver::SolveAgain() {
  for (size_t i = 0; i < rows_.size(); ++i) {
    YieldPoint(20);
    Unknown& own = unknowns_[i];
    if (IsRigid(rows_[i])) own.multiplier = own.impulse;
    own.excess = constraints_->RateOf(rows_[i], states_) - rows_[i].target;
    own.violation = HUGE_VAL;
    own.wanted = own.stiffness == own.penalty ? own.multiplier - own.penalty * own.excess : own.impulse;
  }
  FindStep({});
  TakeStep(1);
  return Iterate();
}

// The multipliers wait until the convex problem is all but solved, since impulses from the middle of it may
// be far off.
ConstraintSolver::Outcome ConstraintSolver::Iterate() {
  constexpr int kStrictIterations = 6;
  Outcome outcome = Outcome::kUnfinished;
  double slack = 1;
  for (int iteration = 0; iteration < kTuning.max_iterations; ++iteration) {
    const double residual = Residual();
    if (!(residual > slack)) {
      outcome = Outcome::kConverged;
      break;
    }
    if (iteration >= kStrictIterations) slack = std::min(2 * slack, kTuning.max_slack);
    if (std::exchange(has_unbounded_friction_, false) || Evaluate() <= std::max(slack, 0.1 * residual)) {
      if (!UpdateMultipliers()) {
        outcome = Outcome::kContradictory;
        break;
      }
      Evaluate();
    }
    FindStep({});
    const auto is_lost = [](const Unknown& own) { return !(std::abs(own.impulse_change) < 1e100); };
    if (std::ranges::any_of(std::span(unknowns_).first(rows_.size()), is_lost)) {
      outcome = Outcome::kContradictory;
      break;
    }
    TakeStep(SearchLine());
  }
  for (size_t i = 0; i < rows_.size(); ++i) rows_[i].impulse = unknowns_[i].impulse;
  return outcome;
}

double ConstraintSolver::MobilityOfJoint(uint32_t link) {
  Factor();
  double trace = 0;
  for (int axis = 0; axis < DegreesOfFreedom(links_[link].type); ++axis) {
    for (const uint32_t member : members_) step_[member] = {};
    step_[link].joint[axis] = 1;
    factor_.Solve(step_);
    trace += step_[link].joint[axis];
  }
  return trace;
}

}  // namespace orrery::articulation
