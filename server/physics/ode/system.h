// What an integrator sees of M y' = f(t, y), for a tile of copies at once. See rows.h for the layout. M is
// the identity, except that it has a 0 for each algebraic variable.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "server/physics/ode/crossings.h"
#include "server/physics/ode/rows.h"

namespace orrery::ode {

// Why a step gave no result for a copy.
enum class Trouble : uint8_t {
  kNone,
  kNewton,
  kKick,
  kProjection,
  kResiduals,  // The algebraic variables could not be found.
  kChatter,    // An event happens ever more often.
  kBadSet,     // An event sets what is not finite.
  kNegativeDelay,
  kLongDelay  // It reaches further back than the history that was kept.
};

struct Traits {
  size_t guards() const { return events + contacts + 2 * switches; }

  bool second_order = false;  // y is the positions, and then as many velocities
  bool constrained = false;
  // The guards are formulas whose zeros are located. They come in this order, and a switch has two.
  size_t events = 0, contacts = 0, switches = 0;
  bool has_linear_guards = false;  // Those of contacts are then as smooth as the state.
  bool guards_need_rate = false;
  bool halves_failed_steps = false;   // fixed ones for which Newton's method finds no solution
  bool has_one_scale = false;         // No component needs more digits than the largest has.
  bool forces_need_velocity = false;  // the applied ones; those of constraints always do
  bool has_residuals = false, has_noise = false, has_delays = false;
  bool limits_steps = false;  // whether LimitSteps does anything
};

class History;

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

  // Replaces x by M x. It has one lane.
  virtual void ApplyMass(double* /*x*/) const {}

  // The factors of dW. Then two independent standard normal numbers for each, which depend only on the time.
  virtual void Noise(const double* /*t*/, const double* /*y*/, double* /*factors*/) {}
  virtual void Draw(const double* /*t*/, double* /*first*/, double* /*second*/) {}

  // Moves the positions onto the constraints at time t, by the least in the metric of the masses. With an
  // `anchor`, a state at `anchor_t`, they move along the forces that the constraints have there.
  virtual void ProjectPositions(const double* t, double* y, const double* anchor_t, const double* anchor) = 0;

  // Removes the velocity that would leave the constraints.
  virtual void ProjectVelocities(const double* t, double* y) = 0;

  // About how many explicit steps an implicit one costs, as far as the fill of its factors tells.
  virtual double ImplicitCost() { return 0; }

  // With noise: the length of a scene's step.
  virtual double output_step() const { return 0; }

  // For implicit methods, which run with one lane. Linearize takes J = df/dy, Factor prepares shift M - J,
  // and Solve replaces x by the inverse of that times x. The real and the complex matrix are kept side by
  // side.
  virtual void Linearize(const double* t, const double* y) = 0;
  virtual void Relinearize(const double* t, const double* y) { Linearize(t, y); }  // one Newton step later
  virtual void Factor(double shift) = 0;
  virtual void Factor(std::complex<double> shift) = 0;
  virtual void Solve(double* x) = 0;
  virtual void Solve(std::complex<double>* x) = 0;
  virtual void SlopeInTime(const double* /*t*/, const double* /*y*/, double* /*slope*/) {}  // df/dt

  // Brings the ends of the lanes' next steps nearer, if they would pass over something. Fixed steps are only
  // checked.
  virtual void LimitSteps(const double* /*t*/, const double* /*y*/, double* /*end*/, bool /*is_adaptive*/) {}

  // For a system with delays, which runs with one lane.
  virtual History* history() { return nullptr; }

  // Writes the guards' values, and then their rates of change. `rate` is f there, if they need it. Those of
  // contacts and switches are positive until something must change.
  virtual void Guards(const double* t, const double* y, const double* rate, double* out) = 0;

  // The rest is for one lane. This records the events between two close probes, and returns whether the step
  // must end there.
  virtual bool NoteEvents(const Probe& /*before*/, const Probe& /*at*/) { return false; }

  // Changes the state or the forces after those events, and for the other guards that have reached 0. Returns
  // false if the copy stops for good.
  virtual bool Jump(std::span<const size_t> guards, const double* t, double* y) = 0;

  // A system that does not have its crossings located must deal with them after each step.
  virtual bool LocatesCrossings() const { return true; }

  // Before each attempt at a fixed step, and with guards after each step. They return whether they may have
  // changed the state or the forces.
  virtual bool BeforeStep(double /*h*/, double* /*y*/) { return false; }
  virtual bool AfterStep(const double* t, double* y) = 0;

  // The positions of a second-order system, or its velocities, which start at half().size().
  Shape half() const { return {shape.rows / 2, shape.lanes}; }

  const Shape shape;
  const Traits traits;
  int64_t evaluations = 0;  // of f, for each lane

  // With delays or switches, a Jacobian depends on more than its point. This then rises wherever a snapshot
  // could be taken, so that a run takes its Jacobian again just as one that is restored there does.
  int64_t epoch = 0;
  std::vector<Trouble> troubles;  // for each lane; whoever takes a step clears them
};

}  // namespace orrery::ode
