#include "server/physics/rigid/direct/stepper.h"

#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/free_motion.h"
#include "server/physics/rigid/tuning.h"
#include "server/physics/solver/substep_driver.h"

namespace orrery::rigid {

// What is at rest needs no substeps.
void Stepper::Start(Model& model, const Members& members, std::vector<uint32_t>& places, double dt,
                    int least_substeps) {
  double reach = HUGE_VAL, still_time = HUGE_VAL;
  for (const uint32_t body : members.bodies) {
    YieldPoint(10);
    const Mechanisms::Tree* const tree = model.mechanisms->TreeOf(body);
    reach = std::min(reach, tree != nullptr ? tree->reach : model.bodies[body].reach);
    still_time = std::min(still_time, model.bodies[body].still_time);
  }
  members_ = &members;
  dt_ = dt;
  longest_ = dt / std::max(least_substeps, 1);
  horizon_ =
      still_time > 0 ? longest_ : EqualPart(longest_, ReferenceSubstep(2 * reach, model.gravity), 1e-6);
  retry_ = HUGE_VAL;
  projected_ = 0;
  substeps_ = tries_ = retries_ = 0;
  is_waiting_ = is_done_ = false;
  island_.Load(model, members, places, horizon_);
}

// Returns whether any tree is kicked.
bool Stepper::StartSubstep() {
  ++tries_;
  const bool has_events = tries_ < kTuning.max_direct_substeps;
  if (island_.LookAhead(has_events).has_impact) island_.SolveImpacts();
  const IslandContacts::Outlook& outlook = island_.outlook();
  const double left = dt_ - island_.time(), sliver = 1e-7 * dt_;
  const auto fitted = [&](double longest) {
    const double h = std::min(EqualPart(left, std::max(longest, dt_ / kTuning.max_direct_substeps), 1e-6),
                              std::max(std::min(outlook.until_impact, retry_), sliver));
    return h > left - sliver ? left : h;
  };
  const bool is_wary = retry_ < HUGE_VAL;
  const double longest =
      std::min(island_.has_contacts() || island_.has_joint_rows() ? horizon_ : longest_, outlook.longest);
  h_ = fitted(longest);
  if (!island_.HasRows(h_, is_wary)) return island_.PlanFirstKick();
  if (const double h = fitted(
          std::min(longest, std::max(island_.LongestKickedSubstep(), horizon_ / kTuning.max_load_substeps)));
      h < h_) {
    h_ = h;
    island_.HasRows(h_, is_wary);
  }
  return island_.PlanFirstKick();
}

void Stepper::FinishSubstep() {
  const double share = island_.Collide();
  if (share < 1 && tries_ < kTuning.max_direct_substeps && h_ > 1e-3 * horizon_ && retries_ < 8) {
    island_.Undo();
    retry_ = std::min(share, retries_ > 1 ? 0.5 : 1) * h_;
    ++retries_;
    return;
  }
  retry_ = HUGE_VAL;
  retries_ = 0;
  is_done_ = h_ == dt_ - island_.time();
  island_.LookAhead(/*has_events=*/tries_ < kTuning.max_direct_substeps);
  island_.PlanSecondKick();
  island_.Kick();
  island_.FinishSubstep();
  if (is_done_) island_.FindJointForces();
  if (island_.NeedsProjection()) projected_ = std::max(projected_, island_.Project(h_));
}

// A body is still only if its speed is next to nothing and does not grow, so no net force is slept through.
void Stepper::Finish() {
  Forest& forest = island_.forest();
  const double gravity = Norm(forest.model().gravity);
  const bool is_heap = forest.trees.size() > kTuning.max_plain_bodies &&
                       island_.has_contacts();  // It is as still as a pile must be.
  for (size_t i = 0; i < forest.links.size(); ++i) {
    YieldPoint(30);
    Body& body = forest.model().bodies[forest.bodies[i]];
    const Twist& twist = forest.states[i].twist;
    const double square = body.reach * body.reach,
                 scale = math::Squared(kTuning.still_speed) * (gravity * body.reach + square);
    const double now = Square(twist.velocity) + square * Square(twist.spin),
                 before = Square(body.velocity) + square * Square(body.spin);
    const bool is_slow =
        now < math::Squared(kTuning.slow_speed) * gravity * body.reach && projected_ < kTuning.slow_speed &&
        Square(twist.velocity - body.velocity) < math::Squared(kTuning.slight_acceleration * gravity * dt_);
    const bool is_still =
        is_heap ? is_slow
                : now < scale && (now <= before || now < 1e-4 * scale) && projected_ < kTuning.still_speed;
    body.still_time = is_still && !body.is_pushed() ? body.still_time + dt_ : 0;
  }

  // A projection moves bodies without their velocities, which changes the angular momentum a little.
  std::optional<SpinKeeper> keeper;
  if (projected_ > 0 && forest.states.size() == forest.links.size())
    keeper.emplace(forest.model(), members_->bodies, dt_);
  island_.Store(dt_);
  if (keeper) keeper->Restore(forest.model());
}

articulation::FlowTask* Stepper::Continue() {
  Forest& forest = island_.forest();
  if (std::exchange(is_waiting_, false)) {
    forest.model().bodies[forest.bodies[0]].flow_step = task_.step;
    substeps_ += task_.steps;
    FinishSubstep();
  }
  while (!is_done_) {
    if (!StartSubstep() && forest.trees.size() == 1 && !forest.trees[0].is_lone()) {
      task_ = forest.TaskFor(forest.trees[0], h_, /*coasts=*/false);
      is_waiting_ = true;
      return &task_;
    }
    substeps_ += island_.Move();
    FinishSubstep();
  }
  Finish();
  return nullptr;
}

int64_t StepperTeam::Run(Model& model, std::span<const Members> islands, std::vector<uint32_t>& places,
                         double dt, int least_substeps) {
  // Large trees would overflow the cache in lanes.
  constexpr size_t kMostLinksInLanes = 256;
  std::array<articulation::FlowTask*, articulation::kMaxTreesAtOnce> waiting{};
  int64_t most = 0;
  const auto go_on = [&](size_t i) {
    waiting[i] = steppers_[i].Continue();
    most = std::max(most, steppers_[i].substeps());
  };
  for (size_t next = 0;;) {
    for (size_t i = 0; i < waiting.size(); ++i) {
      while (waiting[i] == nullptr && next < islands.size()) {
        steppers_[i].Start(model, islands[next++], places, dt, least_substeps);
        go_on(i);
      }
    }
    absl::InlinedVector<articulation::FlowTask*, articulation::kMaxTreesAtOnce> alike;
    for (articulation::FlowTask* const task : waiting) {
      if (task != nullptr && (alike.empty() || (task->links.size() <= kMostLinksInLanes &&
                                                HaveSameTopology(alike[0]->links, task->links))))
        alike.push_back(task);
    }
    if (alike.empty()) return most;
    flow_.Advance(alike);
    for (size_t i = 0; i < waiting.size(); ++i) {
      if (std::ranges::count(alike, waiting[i]) > 0) go_on(i);
    }
  }
}

}  // namespace orrery::rigid
