// A coupler makes two kinds of matter act on each other. It knows their solvers only by their roles.
#pragma once

#include <memory>
#include <vector>

#include "server/physics/solver/air.h"
#include "server/physics/solver/force_field.h"
#include "server/physics/solver/matter_solver.h"

namespace orrery {

// A solver of matter in a world.
struct Party {
  MatterSolver* solver;
  MatterBounds bounds;  // At the start of the coupling step.

  // What couplers give it for its next Proceed: further colliders, after the bodies; grains, if it is a
  // liquid; and anchors, if it is the air. Each finds its own again after that.
  std::vector<Collider> guests;
  MeteredVector<Immersed> immersed;
  MeteredVector<Anchor> anchors;
};

// A coupling step, or what is known of the next one.
struct Moment {
  double time, h;  // Its start and its length, s.
  Vec3 gravity;
};

class Coupler {
 public:
  virtual ~Coupler() = default;

  // The longest that the next coupling step may be, s. The moment's is all that is left of the step.
  virtual double LongestStep(const Moment& next, Executor& executor) = 0;

  // In a coupling step, Begin comes first. Prepare and Conclude come around each solver's Proceed, and Finish
  // when all have moved.
  virtual void Begin(const Moment& /*now*/, Executor& /*executor*/) {}
  virtual void Prepare(Party& /*party*/, const Moment& /*now*/, Executor& /*executor*/) {}
  virtual void Conclude(Party& /*party*/, const Moment& /*now*/, Executor& /*executor*/) {}
  virtual void Finish(const Moment& /*now*/, Executor& /*executor*/) {}

  // What it keeps from step to step is canonical state, or a cache that it can do without, whose array has
  // `name`.
  virtual void HashState(StateHasher& /*hasher*/) const {}
  virtual void VisitState(Archive& /*archive*/) {}
  virtual void VisitCaches(Archive& /*archive*/, const std::string& /*name*/) {}
};

// How long two parties stay further apart than their resolutions, at least, s.
inline double TimeApart(const Party& a, const Party& b, const Vec3& gravity) {
  const Aabb &one = a.bounds.box, &other = b.bounds.box;
  const double gap = Norm(Max(Max(one.min - other.max, other.min - one.max), {})) -
                     4 * std::max(a.solver->Resolution(), b.solver->Resolution());
  return TimeToMeet(gap, a.bounds.speed + b.bounds.speed,
                    std::max(Norm(gravity), a.bounds.acceleration + b.bounds.acceleration));
}

// The couplers. Of the two parties, the first takes its coupling step before the second.

// A liquid, and the grains of another solver in it.
std::unique_ptr<Coupler> CoupleGrainsInLiquid(Party& liquid, Party& grains);

// The air, and another solver's grains or sheets in it.
std::unique_ptr<Coupler> CoupleGrainsInAir(Party& air, Party& grains);
std::unique_ptr<Coupler> CoupleSheetsInAir(Party& air, Party& sheets);

// Lends the sheets to a SheetConsumer while they are near it.
std::unique_ptr<Coupler> LendSheets(Party& consumer, Party& sheets);

// Takes particles through the substeps of the sheets as guests, or point masses through those of other matter
// as balls.
std::unique_ptr<Coupler> HostOnSheets(Party& particles, Party& sheets);
std::unique_ptr<Coupler> HostAsBalls(Party& points, Party& matter);

// Gives a solver's grains the accelerations of the fields that name their groups.
std::unique_ptr<Coupler> CoupleForceFields(Party& party, const ForceFields& fields);

}  // namespace orrery
