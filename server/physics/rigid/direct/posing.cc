#include "server/physics/rigid/direct/posing.h"

#include <numbers>
#include <numeric>

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/tuning.h"

namespace orrery::rigid {

using articulation::JointType;

namespace {

bool HasPose(const Placement& placement) { return placement.position || placement.rotation; }
bool HasTwist(const Placement& placement) { return placement.velocity || placement.spin; }

}  // namespace

std::vector<Members> MechanismsOf(const Model& model, const Placements& placements) {
  std::map<uint32_t, Members> found;
  const auto mechanism_of = [&](uint32_t body) {
    YieldPoint(50);
    return model.mechanisms->IsArticulated(body) ? model.mechanisms->TreeOf(body)->mechanism : kNone;
  };
  for (const Joint& joint : model.joints) {
    const uint32_t mechanism = mechanism_of(DynamicBodyOf(model, joint));
    if (mechanism != kNone && (placements.contains(joint.a) || placements.contains(joint.b)))
      found.try_emplace(mechanism);
  }
  for (uint32_t i = 0; i < model.joints.size(); ++i) {
    if (const auto own = found.find(mechanism_of(DynamicBodyOf(model, model.joints[i]))); own != found.end())
      own->second.joints.push_back(i);
  }
  for (const uint32_t body : model.mechanisms->link_bodies) {
    if (const auto own = found.find(mechanism_of(body)); own != found.end())
      own->second.bodies.push_back(body);
  }
  std::vector<Members> mechanisms;
  mechanisms.reserve(found.size());
  for (auto& [first, members] : found) mechanisms.push_back(std::move(members));
  return mechanisms;
}

Poser::Poser(Model& model, const Members& mechanism, const Placements& placements)
    : placements_(placements), is_anchored_(model.mechanisms->TreeOf(mechanism.bodies[0])->is_anchored) {
  forest_.Load(model, mechanism.bodies, model.places);
  for (const Forest::Tree& tree : forest_.trees) {
    if (!tree.is_lone()) forest_.Evaluate(tree, forest_.loads);
  }
  joints_.Load(forest_, mechanism.joints, 0);
  first_error_ = joints_.WorstError();
  all_links_.resize(forest_.links.size());
  std::iota(all_links_.begin(), all_links_.end(), 0);
  is_kicked_.resize(forest_.trees.size());
  first_.assign(forest_.states.begin(), forest_.states.end());
}

const Placement* Poser::PlacementAt(uint32_t place) const {
  YieldPoint(30);
  const auto found = placements_.find(forest_.bodies[place]);
  return found == placements_.end() ? nullptr : &found->second;
}

// What is not asked for stays as it is now.
Pose Poser::Wanted(uint32_t place) const {
  const Placement& placement = *PlacementAt(place);
  const Pose now = forest_.states[place].pose * placement.origin;
  return Pose{placement.position.value_or(now.position), placement.rotation.value_or(now.rotation)} *
         placement.origin.Inverse();
}

// The move of its shape's origin, and the turn, that it lacks.
Twist Poser::ErrorOf(uint32_t link) const {
  const Pose &origin = PlacementAt(link)->origin, now = forest_.states[link].pose * origin,
             wanted = Wanted(link) * origin;
  return {wanted.position - now.position, TurnBetween(now.rotation, wanted.rotation)};
}

uint32_t Poser::FirstPlaced(bool (*has_field)(const Placement&)) const {
  uint32_t first = kNone;
  for (const uint32_t link : all_links_) {
    const Placement* const placement = PlacementAt(link);
    if (placement != nullptr && has_field(*placement) &&
        (first == kNone || placement->order < PlacementAt(first)->order))
      first = link;
  }
  return first;
}

void Poser::Carry(const Forest::Tree& tree, const Pose& change) {
  for (uint32_t i = tree.first; i < tree.first + tree.count; ++i) {
    YieldPoint(50);
    const Pose moved = change * forest_.states[i].pose;
    forest_.states[i].pose = {moved.position, moved.rotation.Normalized()};
    if (forest_.links[i].type == JointType::kBall) first_[i].speed = change.rotation * first_[i].speed;
  }
  has_moved_ = true;
}

// Each placed link goes as near as its own joint takes it, with all that hangs on it. If every link is
// placed, that is all.
void Poser::TurnOwnJoints(const Forest::Tree& tree) {
  const std::vector<LinkState> before(forest_.states.begin() + tree.first,
                                      forest_.states.begin() + tree.first + tree.count);
  for (uint32_t i = tree.first; i < tree.first + tree.count; ++i) {
    const articulation::Link& link = forest_.links[i];
    LinkState& state = forest_.states[i];
    const Pose parent =
        link.is_root() ? forest_.BaseOf(tree).pose : forest_.states[i - link.parent_offset].pose;
    if (link.type == JointType::kBall && !link.is_root())
      state.pose.rotation =
          (parent.rotation * before[i - link.parent_offset - tree.first].pose.rotation.Inverse() *
           state.pose.rotation)
              .Normalized();
    articulation::FindPose(link, parent, state);
    const Placement* const placement = PlacementAt(i);
    if (placement == nullptr || !HasPose(*placement)) continue;
    const Pose wanted = Wanted(i);
    const Vec3 axis = state.pose.rotation * link.axis, anchor = state.pose * link.anchor;
    const Vec3 from = state.pose * placement->origin.position - anchor,
               to = wanted * placement->origin.position - anchor;
    if (link.type == JointType::kFree) state.pose = wanted;
    if (link.type == JointType::kBall) state.pose.rotation = wanted.rotation;
    if (link.type == JointType::kSlider) state.coordinate += Dot(to - from, axis);
    if (link.type == JointType::kHinge) {
      const Quat turn = wanted.rotation * state.pose.rotation.Inverse();
      const double across = Dot(from, to) - Dot(from, axis) * Dot(to, axis),
                   along = Dot(Cross(from, to), axis);
      const bool has_lever =
          std::abs(across) + std::abs(along) > 1e-12 * math::Squared(forest_.BodyAt(i).reach);
      state.coordinate += placement->rotation ? std::remainder(2 * math::Atan2(Dot(turn.v, axis), turn.w),
                                                               2 * std::numbers::pi)
                          : has_lever         ? math::Atan2(along, across)
                                              : 0;

      // The other way round may be within its limits.
      const Drive& drive = forest_.model().joints[forest_.JointAt(tree, i)].drives[0];
      const double other = state.coordinate + (state.coordinate > drive.upper ? -2 : 2) * std::numbers::pi;
      const auto excess = [&](double angle) {
        return std::max({drive.lower - angle, angle - drive.upper, 0.0});
      };
      if (excess(other) < excess(state.coordinate)) state.coordinate = other;
    }
    articulation::FindPose(link, parent, state);
  }
}

// Compliant rows, `firmness` times as stiff as the tree is heavy, that ask for rates of the point at `arm`.
void Poser::AddPulls(uint32_t link, const std::optional<Vec3>& linear, const std::optional<Vec3>& angular,
                     const Vec3& arm, double firmness) {
  const double reach = forest_.BodyAt(link).reach, mass = forest_.trees[forest_.tree_of[link]].mass;
  for (int i = 0; i < 6; ++i) {
    const std::optional<Vec3>& target = i < 3 ? linear : angular;
    if (!target) continue;
    const Vec3 axis = Mat3()[i % 3];
    articulation::Row& row =
        NewRow(constraints_, i < 3 ? mass : mass * reach * reach, i < 3 ? 1e-9 * reach : 1e-9);
    row.stiffness = firmness * row.mass;
    row.target = (*target)[i % 3];
    row.terms = 1;
    constraints_.terms.push_back(
        {i < 3 ? articulation::ToVec6(axis, Cross(arm, axis)) : articulation::ToVec6({}, axis), link});
  }
}

void Poser::Solve() {
  solver_.Prepare(forest_.links, forest_.states, all_links_, constraints_);
  solver_.Solve({});
}

// Returns how far the step went, in reaches and radians.
double Poser::ReachOnce() {
  constexpr double kFirmness = 1e3, kLongestTurn = 0.4;
  joints_.Follow();
  joints_.Accept();
  constraints_.clear();
  joints_.AddConstraints(Phase::kProjection, 1, /*is_wary=*/true, is_kicked_, constraints_);
  for (articulation::Row& row : constraints_.rows) row.offset = 0;
  for (const uint32_t link : all_links_) {
    forest_.states[link].twist = {};
    forest_.states[link].speed = {};
    const Placement* const placement = PlacementAt(link);
    if (placement == nullptr || !HasPose(*placement)) continue;
    const Twist error = ErrorOf(link);
    AddPulls(link, placement->position ? std::optional(error.velocity) : std::nullopt,
             placement->rotation ? std::optional(error.spin) : std::nullopt,
             forest_.states[link].pose.rotation * placement->origin.position, kFirmness);
  }
  Solve();
  double turn = 0, move = 0;
  for (const uint32_t link : all_links_) {
    turn = std::max(turn, Norm(forest_.states[link].twist.spin));
    move = std::max(move, Norm(forest_.states[link].twist.velocity) / forest_.BodyAt(link).reach);
  }
  const double share = std::min(kLongestTurn / turn, 1.0);
  for (const uint32_t link : all_links_) {
    forest_.states[link].twist = share * forest_.states[link].twist;
    forest_.states[link].speed = share * forest_.states[link].speed;
  }
  for (const Forest::Tree& tree : forest_.trees) forest_.Displace(tree);
  return share * (turn + move);
}

std::optional<Poser::Miss> Poser::FindPoses() {
  constexpr int kMostSteps = 200, kAttempts = 3;
  for (auto place = static_cast<uint32_t>(forest_.links.size()); place < forest_.states.size(); ++place) {
    if (PlacementAt(place) == nullptr || !HasPose(*PlacementAt(place))) continue;
    const Pose wanted = Wanted(place), change = wanted * forest_.states[place].pose.Inverse();
    forest_.states[place].pose = wanted;
    has_moved_ = true;
    for (const Forest::Tree& tree : forest_.trees) {
      if (tree.base == place) Carry(tree, change);
    }
  }
  const uint32_t first = FirstPlaced(HasPose);
  if (first == kNone && !has_moved_) return std::nullopt;
  has_moved_ = true;
  if (!is_anchored_) {
    const Pose change = Wanted(first) * forest_.states[first].pose.Inverse();
    for (const Forest::Tree& tree : forest_.trees) Carry(tree, change);
  }
  for (const Forest::Tree& tree : forest_.trees) TurnOwnJoints(tree);
  std::optional<Miss> miss;
  for (int attempt = 0; attempt < kAttempts && (attempt == 0 || miss); ++attempt) {
    if (attempt > 0) Bend(attempt);
    for (int step = 0; step < kMostSteps && ReachOnce() > 1e-11;) ++step;
    joints_.Follow();
    joints_.Accept();
    miss = FindMiss();
  }
  return miss;
}

// A straight arm does not know which way to fold, so each joint is turned a little.
void Poser::Bend(int attempt) {
  for (const uint32_t link : all_links_) {
    const double angle = (link + attempt) % 2 == 0 ? 0.3 * attempt : -0.2 * attempt;
    LinkState& state = forest_.states[link];
    state.twist = {{}, forest_.links[link].type == JointType::kBall ? angle * Vec3{0.48, 0.6, 0.64} : Vec3()};
    state.speed = {forest_.links[link].type == JointType::kHinge ? angle : 0, 0, 0};
  }
  for (const Forest::Tree& tree : forest_.trees) forest_.Displace(tree);
}

// A loop that stays open is blamed on the first body that is placed.
std::optional<Poser::Miss> Poser::FindMiss() const {
  constexpr double kNearEnough = 0.02;  // In reaches and radians. Clients round their numbers.
  for (const uint32_t link : all_links_) {
    if (PlacementAt(link) == nullptr) continue;
    const Twist error = ErrorOf(link);
    if (!(Norm(error.velocity) < kNearEnough * forest_.BodyAt(link).reach && Norm(error.spin) < kNearEnough))
      return Miss{forest_.bodies[link], Norm(error.velocity), Norm(error.spin)};
  }
  if (joints_.WorstError() <= first_error_ + kNearEnough / kTuning.touching_gap) return std::nullopt;
  for (uint32_t place = 0; place < forest_.states.size(); ++place) {
    if (PlacementAt(place) != nullptr && HasPose(*PlacementAt(place)))
      return Miss{forest_.bodies[place], 0, 0};
  }
  return std::nullopt;
}

// Joints keep their speeds, unless their links are given others. What a link's own joint cannot give it comes
// from an impulse.
void Poser::FindVelocities() {
  constexpr double kFirmness = 1e9;
  const auto wanted = [&](uint32_t place, const Twist& now) {
    const Placement* const placement = PlacementAt(place);
    return placement == nullptr
               ? now
               : Twist{placement->velocity.value_or(now.velocity), placement->spin.value_or(now.spin)};
  };
  for (uint32_t place = 0; place < forest_.states.size(); ++place) {
    forest_.states[place].speed = first_[place].speed;
    forest_.states[place].twist =
        forest_.IsLink(place) ? first_[place].twist : wanted(place, first_[place].twist);
  }
  for (const Forest::Tree& tree : forest_.trees) {
    // A base that only changes its speed jerks its tree, whose links keep their momenta as far as they can.
    if (has_moved_) {
      forest_.FindTwists(tree);
    } else {
      forest_.TakeMomenta(tree, first_);
    }
  }
  const uint32_t first = FirstPlaced(HasTwist);
  if (first == kNone) return;
  const Twist change =
      is_anchored_ ? Twist() : wanted(first, forest_.states[first].twist) - forest_.states[first].twist;
  for (const uint32_t i : all_links_) {
    const articulation::Link& link = forest_.links[i];
    LinkState& state = forest_.states[i];
    const LinkState& above = forest_.states[i - link.parent_offset];
    const articulation::Base parent = link.is_root() ? forest_.BaseOf(forest_.trees[forest_.tree_of[i]])
                                                     : articulation::Base{above.pose, above.twist};
    if (forest_.tree_of[i] == forest_.tree_of[first])
      state.twist = state.twist +
                    Twist{change.At(state.pose.position - forest_.states[first].pose.position), change.spin};
    articulation::FindTwist(link, parent, state);
    const Twist lack = wanted(i, state.twist) - state.twist;
    const Vec3 axis = state.pose.rotation * link.axis;
    if (link.type == JointType::kFree) state.twist = state.twist + lack;
    if (link.type == JointType::kBall) state.speed += lack.spin;
    if (DegreesOfFreedom(link.type) == 1)
      state.speed.x += Dot(link.type == JointType::kHinge ? lack.spin : lack.velocity, axis);
    articulation::FindTwist(link, parent, state);
  }
  constraints_.clear();
  joints_.AddConstraints(Phase::kImpact, 1, /*is_wary=*/false, is_kicked_, constraints_);
  for (const uint32_t link : all_links_) {
    if (const Placement* const placement = PlacementAt(link))
      AddPulls(link, placement->velocity, placement->spin, {}, kFirmness);
  }
  Solve();
}

void Poser::Store() {
  forest_.Store();
  joints_.StoreCoordinates();
}

}  // namespace orrery::rigid
