// What an integrator sees of y' = f(t, y), for a tile of copies at once. See rows.h for the layout.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "server/physics/ode/rows.h"

namespace orrery::ode {

// Why a step gave no result for a copy.
enum class Trouble : uint8_t { kNone, kNewton, kKick, kProjection };

struct Traits {
  bool second_order = false;  // y is the positions, and then as many velocities
  bool constrained = false;
  size_t guards = 0;  // formulas whose zeros are located: the events, and then one for each contact
  bool halves_failed_steps = false;   // fixed ones for which Newton's method finds no solution
  bool forces_need_velocity = false;  // the applied ones; those of constraints always do
};

class System {
 public:
  System(Shape shape, Traits traits) : shape(shape), traits(traits), troubles(shape.lanes) {}
  virtual ~System() = default;

  // f, with the forces that keep the constraints.
  virtual void Rate(const double* t, const double* y, double* rate) = 0;

  // Takes a whole fixed step of its method in all lanes, if it has a quicker way than through Rate.
  virtual bool StepAtOnce(double /*t*/, double /*end*/, double* /*y*/) { return false; }

  // f without the constraints' forces.
  virtual void FreeRate(const double* t, const double* y, double* rate) = 0;

  // Moves the positions onto the constraints at time t, by the least in the metric of the masses. With an
  // `anchor`, a state at `anchor_t`, they move along the forces that the constraints have there.
  virtual void ProjectPositions(const double* t, double* y, const double* anchor_t, const double* anchor) = 0;

  // Removes the velocity that would leave the constraints.
  virtual void ProjectVelocities(const double* t, double* y) = 0;

  // For implicit methods, which run with one lane. Linearize takes J = df/dy, Factor prepares shift I - J,
  // and Solve replaces x by the inverse of that times x. The real and the complex matrix are kept side by
  // side.
  virtual void Linearize(const double* t, const double* y) = 0;
  virtual void Relinearize(const double* t, const double* y) { Linearize(t, y); }  // one Newton step later
  virtual void Factor(double shift) = 0;
  virtual void Factor(std::complex<double> shift) = 0;
  virtual void Solve(double* x) = 0;
  virtual void Solve(std::complex<double>* x) = 0;

  // For systems with guards, which run with one lane. Guards writes their values, and then their rates of
  // change. A contact's guard is positive until it closes or opens, and Switch then changes the state or the
  // forces to suit.
  virtual void Guards(const double* t, const double* y, double* out) = 0;
  virtual void Switch(size_t contact, const double* t, double* y, double output_step) = 0;

  // A system that does not have its crossings located must deal with them after each step.
  virtual bool LocatesCrossings() const { return true; }
  virtual void BeforeStep(double /*h*/, double* /*y*/) {}  // each attempt at a fixed one
  virtual void AfterStep(double* /*y*/) {}

  // The positions of a second-order system, or its velocities, which start at half().size().
  Shape half() const { return {shape.rows / 2, shape.lanes}; }

  const Shape shape;
  const Traits traits;
  int64_t evaluations = 0;        // of f, for each lane
  std::vector<Trouble> troubles;  // for each lane; whoever takes a step clears them
};

}  // namespace orrery::ode
