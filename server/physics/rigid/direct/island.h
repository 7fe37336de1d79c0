// An island for the direct solver, with the stages of a substep. A substep is RATTLE (Andersen 1983) in joint
// coordinates:
//
//   1. A first kick gives half of the substep's impulses. The constraints' are such that they hold at its
//   end.
//   2. The trees coast. What that does to each constraint is measured, and the kick is repeated if it was
//   misjudged.
//   3. The contacts are found anew.
//   4. A second kick gives the other half. The constraints' are such that the velocities obey them.
//
// That is of second order, and symplectic where nothing slides or hits. A tree that no constraint acts on
// skips the kicks, and moves under its loads at fourth order.
#pragma once

#include "server/physics/rigid/direct/contacts.h"
#include "server/physics/rigid/direct/joint_rows.h"
#include "server/physics/rigid/islands.h"

namespace orrery::rigid {

class DirectIsland {
 public:
  // Contacts are found as far ahead as `horizon` seconds. `members` must outlive the step.
  void Load(Model& model, const Members& members, std::vector<uint32_t>& places, double horizon);

  // Writes the state and the forces to the model, after a step of `dt`.
  void Store(double dt);

  // Takes up the present velocities. Unless it `has_events`, no impact is taken at its own time.
  const IslandContacts::Outlook& LookAhead(bool has_events);

  // The longest substep with kicks that is accurate, s.
  double LongestKickedSubstep() const;

  // Makes the constraints' rows for a substep of h, and returns whether there are any.
  bool HasRows(double h, bool is_wary);

  // Starts the substep that the rows were last made for, and returns whether any tree is kicked.
  bool PlanFirstKick();
  void PlanSecondKick();

  // Solves the kick that was planned last. It may be called again, with other `pushes`.
  void Kick();

  // Moves the trees, with as many first kicks as that needs. It returns the most steps that one took.
  int64_t Move();

  // Finds the contacts at the substep's end. It returns 1, or the share of the substep to try in its place.
  double Collide();

  // Goes back to the substep's start.
  void Undo();

  // Counts the second kick, and ends the substep.
  void FinishSubstep();

  // After the last substep, writes the forces of its second kick to the joints.
  void FindJointForces();

  // Gives the impulses of the impacts that are due. It is in impacts.cc.
  void SolveImpacts();

  // Undoes overlaps and the errors of loops as far as `h` seconds let it. It returns the largest move, as a
  // share of the body's reach.
  double Project(double h);
  bool NeedsProjection() const { return outlook_.has_overlap || joints_.WorstError() > 1; }

  Forest& forest() { return forest_; }
  const Forest& forest() const { return forest_; }
  const IslandContacts::Outlook& outlook() const { return outlook_; }
  bool has_contacts() const { return !contacts_.all.empty(); }
  bool has_joint_rows() const { return !joints_.empty(); }
  double time() const { return time_; }

  // If this is not empty, all trees are kicked, and each link gets its entry in each kick.
  MeteredVector<Impulse> pushes;

 private:
  using Outcome = articulation::ConstraintSolver::Outcome;

  void AddRows(Phase phase, bool is_wary);
  void PrepareSolver();
  void RestoreVelocities(std::span<const LinkState> from);
  void KickAndMeasure(bool is_again);
  bool AddsEnergy() const;
  bool CorrectTargets(bool is_first);
  void KeepForces();
  void SolveOneImpact();

  Forest forest_;
  IslandContacts contacts_;
  JointRows joints_;
  IslandContacts::Outlook outlook_;
  articulation::Constraints constraints_;
  articulation::ConstraintSolver solver_;

  double time_ = 0, h_ = 0, horizon_ = 0;
  double first_limit_error_ = 0;
  Outcome outcome_ = Outcome::kConverged;         // Of the last kick.
  MeteredVector<uint8_t> is_kicked_, is_member_;  // For each tree.
  MeteredVector<uint32_t> members_;               // The links of the trees in the solve.
  MeteredVector<Vec3> accelerations_;             // For each place, over the last substep.
  MeteredVector<LinkState> first_states_, unkicked_, kicked_;
  MeteredVector<IslandContact> first_contacts_;
  MeteredVector<articulation::LinkVector> applied_;
  MeteredVector<double> targets_, rates_, moves_;  // For each row of the first kick.
  MeteredVector<articulation::LinkLoad> last_loads_;
};

}  // namespace orrery::rigid
