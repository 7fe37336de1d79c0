// Impacts in a directly solved island: Newton's law of restitution with Coulomb friction, through the joints
// and all the contacts that do not bounce.
#include "server/physics/parallel/yield.h"
#include "server/physics/rigid/direct/contact_rows.h"
#include "server/physics/rigid/direct/island.h"

namespace orrery::rigid {

void DirectIsland::SolveOneImpact() {
  constexpr double kTolerance = 1e-7;  // As a share of the speed of the impact.
  AddRows(Phase::kImpact, /*is_wary=*/false);
  PrepareSolver();
  rates_.clear();
  double speed = 0;
  for (const articulation::Row& row : constraints_.rows) {
    rates_.push_back(constraints_.RateOf(row, forest_.states));
    speed = std::max(speed, row.lower == 0 ? -rates_.back() : 0);
  }
  for (articulation::Row& row : constraints_.rows)
    row.tolerance = std::max(std::min(row.tolerance, kTolerance * speed), 0.01 * kTolerance * speed);
  solver_.Solve({});

  // With friction or several points, Newton's law can add energy (Kane 1984). Such impulses are cut down
  // until they add none. A share s of them adds s^2 given - s taken.
  double taken = 0, given = 0;
  for (size_t i = 0; i < rates_.size(); ++i) {
    const articulation::Row& row = constraints_.rows[i];
    taken -= row.impulse * rates_[i];
    given += row.impulse * (constraints_.RateOf(row, forest_.states) - rates_[i]) / 2;
  }
  if (given > taken) {
    const double share = std::max(taken, 0.0) / given;
    for (articulation::Row& row : constraints_.rows) row.impulse *= share;
    for (const uint32_t link : members_) {
      YieldPoint(10);
      LinkState &state = forest_.states[link], &before = unkicked_[link];
      state.twist = before.twist + share * (state.twist - before.twist);
      state.speed = before.speed + share * (state.speed - before.speed);
    }
  }
  for (IslandContact& contact : contacts_.all) CountContactImpulses(constraints_, forest_.states, contact);
}

// Bounces that never end are an inelastic collapse, so what is left of them goes to the next kick.
void DirectIsland::SolveImpacts() {
  for (size_t sweep = 0; outlook_.has_impact && sweep < 100 + 2 * forest_.trees.size(); ++sweep) {
    SolveOneImpact();
    LookAhead(/*has_events=*/true);
  }
  contacts_.Collide(horizon_);
  joints_.Accept();
  LookAhead(/*has_events=*/true);
}

}  // namespace orrery::rigid
