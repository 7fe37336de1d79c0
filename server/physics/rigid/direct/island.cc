#include "server/physics/rigid/direct/island.h"

#include <ranges>

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/direct/contact_rows.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {

using articulation::Row;
using articulation::Term;

void DirectIsland::Load(Model& model, const Members& members, std::vector<uint32_t>& places, double horizon) {
  time_ = 0;
  horizon_ = horizon;
  forest_.Load(model, members.bodies, places);

  contacts_.Load(forest_, members.pairs, horizon);
  constraints_.clear();
  is_kicked_.assign(forest_.trees.size(), 0);
  for (const Forest::Tree& tree : forest_.trees) {
    const auto lacks_inertia = [&](uint32_t i) {
      return forest_.responses[i].inertia == 0 && DegreesOfFreedom(forest_.links[i].type) % 6 != 0;
    };
    if (std::ranges::any_of(std::views::iota(tree.first, tree.first + tree.count), lacks_inertia))
      forest_.Evaluate(tree, forest_.loads);
  }

  joints_.Load(forest_, members.joints, horizon);

  // A lone body falls freely, unless it carries a load.
  if (!has_contacts()) return;
  accelerations_.assign(forest_.states.size(), {});
  for (const Forest::Tree& tree : forest_.trees) {
    const Body& body = forest_.BodyAt(tree.first);
    if (tree.source == kNone) accelerations_[tree.first] = model.gravity + body.inverse_mass * body.force;
  }
  for (const IslandContact& contact : contacts_.all) {
    if (std::ranges::any_of(contact.points, [](const ContactPoint& point) { return point.force > 0; }))
      accelerations_[contact.a] = accelerations_[contact.b] = {};
  }
}

const IslandContacts::Outlook& DirectIsland::LookAhead(bool has_events) {
  outlook_ = contacts_.LookAhead(horizon_, accelerations_, has_events);
  return outlook_;
}

// A link that swings about its anchor, or swings a child, turns little in a substep. A wheel may spin more.
double DirectIsland::LongestKickedSubstep() const {
  const auto swing = [&](size_t link, const Vec3& arm) {
    const LinkState& state = forest_.states[link];
    return Square(Cross(state.twist.spin, state.pose.rotation * arm)) /
           (Square(arm) + 0.01 * math::Squared(forest_.BodyAt(link).reach));
  };
  double square = 0;
  for (size_t i = 0; i < forest_.links.size(); ++i) {
    YieldPoint(50);
    const articulation::Link& link = forest_.links[i];
    if (forest_.trees[forest_.tree_of[i]].source == kNone) continue;
    square = std::max({square, swing(i, link.anchor),
                       math::Squared(kTuning.max_direct_angle) * Square(forest_.states[i].twist.spin)});
    if (!link.is_root()) square = std::max(square, swing(i - link.parent_offset, link.parent_anchor));
  }
  return std::min(kTuning.max_direct_angle / std::sqrt(square), joints_.LongestSubstep());
}

void DirectIsland::AddRows(Phase phase, bool is_wary) {
  constraints_.clear();
  joints_.AddConstraints(phase, h_, is_wary, is_kicked_, constraints_);
  for (IslandContact& contact : contacts_.all)
    AddContactRows(forest_, phase, h_, is_wary, contact, constraints_);
  is_member_.assign(forest_.trees.size(), pushes.empty() ? 0 : 1);
  for (const Term& term : constraints_.terms) is_member_[forest_.tree_of[term.link]] = 1;
}

void DirectIsland::PrepareSolver() {
  members_.clear();
  for (uint32_t link = 0; link < forest_.links.size(); ++link) {
    if (is_member_[forest_.tree_of[link]] != 0) members_.push_back(link);
  }
  if (members_.empty()) return;
  solver_.Prepare(forest_.links, forest_.states, members_, constraints_);
  unkicked_.assign(forest_.states.begin(), forest_.states.end());
}

bool DirectIsland::HasRows(double h, bool is_wary) {
  h_ = h;
  AddRows(Phase::kFirstKick, is_wary);
  return !constraints_.rows.empty();
}

bool DirectIsland::PlanFirstKick() {
  is_kicked_ = is_member_;
  joints_.AddSprings(Phase::kFirstKick, h_, is_kicked_, constraints_);
  PrepareSolver();
  targets_.clear();
  for (const Row& row : constraints_.rows) targets_.push_back(row.target);
  if (!has_contacts() && !has_joint_rows() && members_.empty()) return false;

  first_states_.assign(forest_.states.begin(), forest_.states.end());
  first_limit_error_ = joints_.WorstLimit();
  contacts_.StartSubstep();
  first_contacts_ = contacts_.all;
  return !members_.empty();
}

void DirectIsland::PlanSecondKick() {
  AddRows(Phase::kSecondKick, /*is_wary=*/false);
  joints_.AddSprings(Phase::kSecondKick, h_, is_kicked_, constraints_);
  for (size_t i = 0; i < is_member_.size(); ++i) is_member_[i] |= is_kicked_[i];
  PrepareSolver();
}

void DirectIsland::RestoreVelocities(std::span<const LinkState> from) {
  for (const uint32_t link : members_) forest_.states[link] = from[link];
}

void DirectIsland::Kick() {
  if (members_.empty()) return;
  RestoreVelocities(unkicked_);
  applied_.resize(forest_.links.size());
  for (const uint32_t i : members_) {
    YieldPoint(20);
    const articulation::LinkLoad& load = forest_.loads[i];
    const double time = is_kicked_[forest_.tree_of[i]] != 0 ? h_ / 2 : 0;
    Impulse impulse =
        time * Impulse{forest_.links[i].mass * forest_.model().gravity + load.force, load.torque};
    if (!pushes.empty()) impulse += pushes[i];
    applied_[i] = {articulation::ToVec6(impulse.linear, impulse.angular), {time * load.effort}};
  }
  outcome_ = solver_.Solve(applied_);
}

// A row's mean rate over the substep is its rate after the kick, plus what the coasting adds. That part is
// measured, and taken from its target. It returns whether any has changed by enough to repeat the kick.
//
// The error of a gap is mended in the next substep. That of a slip would add up to creep, so where friction
// holds or a motor has its way, it must be far less. So must that of a loop, whose redundant rows would lock
// it if it were open.
bool DirectIsland::CorrectTargets(bool is_first) {
  moves_.assign(rates_.size(), NAN);
  joints_.Measure(moves_);
  for (const IslandContact& contact : contacts_.all)
    MeasureContactRows(contact, first_states_, forest_.states, moves_);
  const double gap_slack = std::max(1 / h_, 1.0), slip_slack = is_first ? 1 : std::max(0.05 / h_, 1.0);
  const double lock_slack = 0.01 / h_;
  bool has_changed = false;
  for (size_t i = 0; i < moves_.size(); ++i) {
    YieldPoint(10);
    Row& row = constraints_.rows[i];
    if (std::isnan(moves_[i])) continue;
    const double target = targets_[i] - (moves_[i] / h_ - rates_[i]);
    const bool stays_idle =
        row.impulse == 0 && (row.is_friction() || (row.lower == 0 && rates_[i] > target) ||
                             (row.upper == 0 && rates_[i] < target));
    const bool holds =
        std::abs(rates_[i] - row.target) < 10 * row.tolerance && (row.is_friction() || !row.is_passive);
    const double felt = row.stiffness == HUGE_VAL ? 1 : row.stiffness / (row.stiffness + row.mass);
    const bool is_lock = row.is_passive && row.stiffness < HUGE_VAL;
    const double slack = is_lock             ? lock_slack
                         : holds             ? slip_slack
                         : row.is_friction() ? 100 * gap_slack
                                             : gap_slack;
    has_changed = has_changed || (!stays_idle && row.lower != row.upper &&
                                  felt * std::abs(target - row.target) > slack * row.tolerance);
    row.target = target;
  }
  return has_changed;
}

void DirectIsland::KickAndMeasure(bool is_again) {
  if (is_again) {
    RestoreVelocities(kicked_);
    outcome_ = solver_.SolveAgain();
  } else {
    Kick();
  }
  kicked_.assign(forest_.states.begin(), forest_.states.end());
  rates_.clear();
  for (const Row& row : constraints_.rows) rates_.push_back(constraints_.RateOf(row, forest_.states));
}

// The work of the constraints in a first kick is about a quarter of the squared angle times the kinetic
// energy, and the second kick takes it back. Rows that all but contradict each other can do any amount.
bool DirectIsland::AddsEnergy() const {
  double work = 0, allowed = 0;
  for (size_t i = 0; i < rates_.size(); ++i) {
    YieldPoint(20);
    const Row& row = constraints_.rows[i];
    if (!row.is_passive) continue;
    work += row.impulse * (rates_[i] + constraints_.RateOf(row, unkicked_)) / 2;
    allowed += std::abs(row.impulse) * row.tolerance;
  }
  for (size_t i = 0; i < members_.size() && work > allowed; ++i) {
    YieldPoint(20);
    const LinkState& state = forest_.states[members_[i]];
    allowed += math::Squared(kTuning.max_direct_angle) *
               Dot(articulation::MomentumOf(forest_.links[members_[i]], state.pose.rotation, state.twist),
                   state.twist) /
               2;
  }
  return work > allowed;
}

int64_t DirectIsland::Move() {
  constexpr int kMostPasses = 6;
  int64_t steps = 1;
  for (size_t i = 0; i < forest_.trees.size(); ++i) {
    if (is_kicked_[i] == 0) steps = std::max(steps, forest_.Move(forest_.trees[i], h_, /*coasts=*/false));
  }
  for (int pass = 0; !members_.empty(); ++pass) {
    KickAndMeasure(/*is_again=*/pass > 0);

    // Targets that rest meets can only take energy. The errors that they leave are for the projection.
    const bool is_cautious = outcome_ == Outcome::kContradictory || AddsEnergy();
    for (size_t i = 0; i < targets_.size() && is_cautious; ++i) {
      Row& row = constraints_.rows[i];
      if (outcome_ == Outcome::kContradictory) row.impulse = 0;
      row.target = !row.is_passive  ? targets_[i]
                   : row.lower == 0 ? std::min(targets_[i], 0.0)
                   : row.upper == 0 ? std::max(targets_[i], 0.0)
                                    : 0;
    }
    if (is_cautious) KickAndMeasure(/*is_again=*/false);
    for (size_t i = 0; i < forest_.trees.size(); ++i) {
      if (is_kicked_[i] != 0) steps = std::max(steps, forest_.Move(forest_.trees[i], h_, /*coasts=*/true));
    }
    forest_.MoveOthers(time_ + h_);
    joints_.Follow();

    if (pass + 1 == kMostPasses || is_cautious || (pass > 0 && outcome_ != Outcome::kConverged) ||
        !CorrectTargets(pass == 0))
      break;
    std::copy(first_states_.begin() + std::ssize(forest_.links), first_states_.end(),
              forest_.states.begin() + std::ssize(forest_.links));
  }
  return steps;
}

// The impulses of constraints that contradict each other mean nothing. Those of a solve that was cut short
// may have a stress that is wedged in and would only grow, so they fade. A sliver of a substep has no digits
// for a force.
void DirectIsland::KeepForces() {
  const double kept = outcome_ == Outcome::kConverged ? 1 : outcome_ == Outcome::kUnfinished ? 0.5 : 0;
  for (size_t i = 0; i < constraints_.rows.size() && kept < 1; ++i) {
    Row& row = constraints_.rows[i];
    if (row.is_passive) row.impulse *= kept;
  }
  const bool has_digits = h_ > 0.01 * horizon_;
  joints_.KeepForces(has_digits ? h_ : 0, constraints_);
  for (IslandContact& contact : contacts_.all) {
    YieldPoint(50);
    if (has_digits) KeepContactForces(h_, constraints_, contact);
  }
  outcome_ = Outcome::kConverged;
}

double DirectIsland::Collide() {
  if (members_.empty()) {
    forest_.MoveOthers(time_ + h_);
    joints_.Follow();
  }
  for (IslandContact& contact : contacts_.all)
    contact.has_pushed = CountContactImpulses(constraints_, first_states_, contact);
  KeepForces();
  contacts_.Collide(horizon_);
  const bool breaks_limit =
      joints_.WorstLimit() > first_limit_error_ + kTuning.max_new_depth / kTuning.touching_gap;
  return std::min(contacts_.ShareToKeep(h_), breaks_limit ? 0.9 : 1.0);
}

void DirectIsland::Undo() {
  forest_.states.assign(first_states_.begin(), first_states_.end());
  contacts_.all = first_contacts_;
  joints_.Follow();
  joints_.Accept();
}

void DirectIsland::FinishSubstep() {
  for (IslandContact& contact : contacts_.all) CountContactImpulses(constraints_, forest_.states, contact);
  KeepForces();
  joints_.Accept();
  time_ += h_;
  for (size_t i = 0; i < forest_.links.size() && has_contacts() && h_ > 0.01 * horizon_; ++i) {
    const bool falls =
        is_kicked_[forest_.tree_of[i]] == 0 && forest_.trees[forest_.tree_of[i]].source == kNone;
    const Body& body = forest_.BodyAt(i);
    accelerations_[i] = falls ? forest_.model().gravity + body.inverse_mass * body.force
                              : (forest_.states[i].twist.velocity - first_states_[i].twist.velocity) / h_;
  }
}

// The rows' forces act on the kicked trees as loads, so that the articulated-body algorithm gives those of
// the joints.
void DirectIsland::FindJointForces() {
  bool has_loads = false;
  for (size_t i = 0; i < forest_.trees.size(); ++i)
    has_loads = has_loads || (is_kicked_[i] != 0 && !forest_.trees[i].is_lone());
  if (has_loads) {
    last_loads_.clear();
    for (const articulation::LinkLoad& load : forest_.loads)
      last_loads_.push_back({load.force, load.torque, load.effort});
    for (size_t i = 0; i < pushes.size(); ++i) {
      last_loads_[i].force += pushes[i].linear / (h_ / 2);
      last_loads_[i].torque += pushes[i].angular / (h_ / 2);
    }
    for (const Row& row : constraints_.rows) {
      YieldPoint(30);
      const double force = row.impulse / (h_ / 2);
      for (const Term& term : constraints_.TermsOf(row)) {
        const articulation::Link& link = forest_.links[term.link];
        articulation::LinkLoad& load = last_loads_[term.link];
        const Vec3 first = force * articulation::FirstHalf(term.jacobian);
        if (!term.is_on_joint) {
          load.force += first;
          load.torque += force * articulation::SecondHalf(term.jacobian);
        } else if (link.type == articulation::JointType::kBall) {
          load.torque += first;
          if (!link.is_root()) last_loads_[term.link - link.parent_offset].torque -= first;
        } else {
          load.effort += first.x;
        }
      }
    }
    for (size_t i = 0; i < forest_.trees.size(); ++i) {
      if (is_kicked_[i] != 0 && !forest_.trees[i].is_lone()) forest_.Evaluate(forest_.trees[i], last_loads_);
    }
  }
  forest_.StoreJointForces();
  joints_.Store(h_, constraints_);
}

double DirectIsland::Project(double h) {
  const double substep = std::exchange(h_, h);
  AddRows(Phase::kProjection, /*is_wary=*/true);
  h_ = substep;
  for (Row& row : constraints_.rows) row.offset = 0;

  // Overlaps may contradict each other or the joints, so they give way.
  const double stiffness = 1e3 * std::ranges::max(forest_.trees, {}, &Forest::Tree::mass).mass;
  for (const IslandContact& contact : contacts_.all) {
    for (const ContactPoint& point : contact.points) {
      if (point.normal_row != kNone) constraints_.rows[point.normal_row].stiffness = stiffness;
    }
  }
  PrepareSolver();
  if (members_.empty()) return 0;
  for (const uint32_t link : members_) {
    forest_.states[link].twist = {};
    forest_.states[link].speed = {};
  }
  solver_.Solve({});

  // The move is cut to what the rows' linear model is good for.
  double largest = 0, turn = 0;
  for (const uint32_t link : members_) {
    const Twist& move = forest_.states[link].twist;
    largest = std::max(largest, Norm(move.velocity) / forest_.BodyAt(link).reach + Norm(move.spin));
    turn = std::max(turn, Norm(move.spin));
  }
  const double share = std::min(kTuning.max_direct_angle / turn, 1.0);
  for (size_t i = 0; i < forest_.trees.size(); ++i) {
    const Forest::Tree& tree = forest_.trees[i];
    if (is_member_[i] == 0) continue;
    for (LinkState& state : std::span(forest_.states).subspan(tree.first, tree.count)) {
      state.twist = share * state.twist;
      state.speed = share * state.speed;
    }
    forest_.Displace(tree);

    // Each link keeps its velocity, and its spin in its own axes. So no energy comes of the move.
    for (uint32_t link = tree.first; link < tree.first + tree.count; ++link) {
      LinkState &state = forest_.states[link], &before = unkicked_[link];
      before.twist.spin = state.pose.rotation * (before.pose.rotation.Inverse() * before.twist.spin);
      std::tie(state.twist, state.speed) = std::tie(before.twist, before.speed);
    }
    if (!tree.is_lone()) forest_.TakeMomenta(tree, unkicked_);
  }
  joints_.Follow();
  joints_.Accept();
  contacts_.Collide(horizon_);
  return share * largest;
}

void DirectIsland::Store(double dt) {
  Model& model = forest_.model();
  for (size_t i = 0; i < forest_.links.size(); ++i) {
    YieldPoint(30);
    Body& body = model.bodies[forest_.bodies[i]];
    const LinkState& state = forest_.states[i];
    body.shift = state.pose.position - body.pose.position;
    body.turn = 2 * Norm((state.pose.rotation * body.pose.rotation.Inverse()).v);

    // A joint bends its body's path about as much in the next step.
    if (forest_.trees[forest_.tree_of[i]].source != kNone)
      body.next_stray = 0.75 * dt * Norm(state.twist.velocity - body.velocity) +
                        body.reach * std::min(0.5 * dt * Norm(state.twist.spin - body.spin), 0.25);
  }
  forest_.Store();
  contacts_.Store();
}

}  // namespace orrery::rigid
