// The contacts of an island, which are found anew for each substep, in double precision.
#pragma once

#include "server/physics/rigid/direct/forest.h"
#include "server/physics/rigid/inner_edges.h"

namespace orrery::rigid {

struct ContactPoint {
  Vec3 on_b;
  double gap = 0;
  double force = 0;           // Along the normal, in the last kick.
  Vec3 friction;              // Likewise, on b.
  double approach = 0;        // The speed at which the gap shrinks, m/s.
  bool is_fast = false;       // Whether its arrival is an impact, which is taken at its own time.
  bool is_lively = false;     // Whether it would bounce, should it arrive unforeseen.
  bool is_redundant = false;  // Whether others around it, in the same plane, bear its load.
  bool may_touch = false;     // Whether it might within the substep.
  uint32_t normal_row = kNone, friction_row = kNone;
};

using ContactPoints = absl::InlinedVector<ContactPoint, 4>;

// Two pieces that may meet within the step.
struct IslandContact {
  // Where it last pushed, for frames.
  struct Report {
    Vec3 normal;
    size_t points = 0;
    std::array<Vec3, 4> arms_a, arms_b;
    std::array<double, 4> loads;
  };

  bool IsTouching(const ContactPoint& point) const;

  // Links that are deep in each other do not, since their joints may leave them no way out.
  bool Bounces() const;

  uint32_t pair, a, b;  // The last two are places.
  double size, friction, restitution, rolling;
  bool are_links;
  PlacedConvex piece_a, piece_b;
  double distance = 0;  // A lower bound, if it has no points.
  Vec3 normal;
  ContactPoints points;
  Vec3 torque;  // Against rolling, on b, in the last kick.
  uint32_t rolling_row = kNone;

  // At the substep's start; and whether it has pushed in the first kick.
  double first_distance = 0, first_speed = 0;
  bool has_pushed = false;

  double travel = 0;  // Of b from a, since they were last placed.
  Vec3 impulse;       // On b, since the step's start.
  Report report;
};

class IslandContacts {
 public:
  // It starts them with the forces that the model has.
  void Load(Forest& forest, std::span<const uint32_t> pairs, double horizon);

  // Finds the points that may touch within `horizon` seconds, and hands them the forces of the nearest old
  // ones.
  void Collide(double horizon);

  // Sets what each point is about to do, and returns the longest substep that misses no impact and resolves
  // the turning of the pieces, s. `accelerations` are those of the places. Unless it `has_events`, no point
  // is fast.
  struct Outlook {
    double until_impact = HUGE_VAL, longest = HUGE_VAL;
    bool has_impact = false;  // Now.
    bool has_overlap = false;
  };
  Outlook LookAhead(double horizon, std::span<const Vec3> accelerations, bool has_events);

  // The share of a substep of h that should be tried instead, if a contact has gone deep, has pushed without
  // meeting, or may have been passed.
  double ShareToKeep(double h) const;

  // Notes what that compares with.
  void StartSubstep();

  void Store() const;

  MeteredVector<IslandContact> all;

 private:
  void Place(IslandContact& contact) const;
  double ReachOf(const IslandContact& contact, double horizon) const;
  void Collide(IslandContact& contact, double horizon) const;
  void SetPoints(IslandContact& contact, const Manifold& manifold) const;
  void DropRedundantPoints();
  void ReadForces(IslandContact& contact) const;
  void LookAhead(IslandContact& contact, double horizon, std::span<const Vec3> accelerations, bool has_events,
                 Outlook& outlook) const;
  double LongestTurn(const IslandContact& contact) const;

  Forest* forest_ = nullptr;
  InnerEdges inner_edges_;
  MeteredVector<IslandContact*> touching_;
  MeteredVector<ContactPoint*> patch_;
};

// The length of substep by which an impact counts as fast or slow, for bodies of this size, s.
double ReferenceSubstep(double size, const Vec3& gravity);

}  // namespace orrery::rigid
