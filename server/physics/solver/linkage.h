// The velocities of bodies that joints and contacts hold, after they have been given momenta p:
//
//   (M + K + C^T D C) v = p + C^T D s.
//
// M is their mass, and K a drag that matter may add. C has a row for each constraint that holds, with its
// target speed s and its damping D, which is all but infinite for a rigid one. So a body that rests or hangs
// on a joint yields only in the ways that it really can. Constraints whose force would leave its bounds give
// way, which an active set method finds.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "server/physics/linear/sparse_system.h"
#include "server/physics/solver/boundary_solver.h"

namespace orrery {

// The impulse that opposes each unit of a body's velocity and angular velocity. It is symmetric.
using Drag = std::array<Impulse, 6>;

// Spans have an element for each body, in the order of `bodies`.
class Linkage {
 public:
  // The rows name bodies by their places in that list, which must outlive it. They act until `time`, and
  // contacts and limits may also take back what they gave in the `lead` seconds before the start.
  Linkage(std::vector<const Collider*> bodies, std::span<const Constraint> rows, double time, double lead);

  // Moves that time. If that is forwards, dampers keep what they have given by the last revision, and act
  // anew from there. Returns whether it has changed the map of Respond.
  bool SetTime(double time);

  void SetDrags(std::vector<Drag> drags);

  // The velocities at that time, if the bodies would have these momenta without their constraints.
  std::vector<Twist> Velocities(std::span<const Impulse> momenta) const;

  // The part of those that is linear in the momenta. That map is symmetric and positive semidefinite.
  std::vector<Twist> Respond(std::span<const Impulse> impulses) const;

  // Finds anew which constraints hold. Returns whether that has changed the map.
  bool Revise(std::span<const Impulse> momenta);

  // Whether all constraints are rigid and hold for good, so that neither time nor a revision changes
  // anything.
  bool is_rigid() const { return is_rigid_; }

  // Adds what the dampers have taken from impulses to which these are the response.
  void AddDamped(std::span<const Twist> changes, std::span<Impulse> impulses) const;

  // Adds what the constraints that have let go take back.
  void AddReleases(std::span<Impulse> impulses) const;

 private:
  enum State { kHolds, kAtLower, kAtUpper, kFrozen };

  struct Row {
    Constraint of;
    double most_damping;  // That of a rigid constraint.
    double damping;       // The impulse for each unit of speed that is missing.
    double impulse;       // Since the start, by the last revision.
    double kept;          // The part of that which a damper gave before the present interval.
    State state;
  };

  bool FindDampings();
  double LeadOf(const Constraint& row) const;
  void Factor();
  bool UpdateStates(std::span<const Twist> velocities);

  std::vector<const Collider*> bodies_;
  double start_ = 0, time_;  // The interval in which dampers now act.
  double lead_;
  bool is_rigid_ = true;
  std::vector<Drag> drags_;
  MeteredVector<Row> rows_;
  std::shared_ptr<linear::SparseSystem<double>> system_;
};

}  // namespace orrery
