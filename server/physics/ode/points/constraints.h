// The forces of rods and walls on point masses.
//
// Which points press on a wall is decided between steps, by Meet. Inside a step, the forces on those follow
// Coulomb's law in Moreau's form (1988, "Unilateral contact and dry friction in finite freedom dynamics"),
// which is continuous in the state, so lifting off and starting to slide need no event.
#pragma once

#include "server/physics/ode/points/rods.h"

namespace orrery::ode {

class Constraints {
 public:
  // With more, finding the forces of contacts at every evaluation takes too long.
  static constexpr size_t kFewRods = 4;

  // Among more, a point that flies a parabola bounces in closed form, and does not end the others' step.
  static constexpr size_t kFewPoints = 64;

  // `substep` is the longest that the integrator takes.
  Constraints(const PointMassesDef& def, double substep);

  // Adds the constraints' part to the applied accelerations `a`. Without `with_rods`, it may leave theirs for
  // a projection to make.
  void Accelerate(const double* y, double* a, bool with_rods, Executor& executor);

  bool ProjectPositions(double* q, const double* anchor, Executor& executor);
  void ProjectVelocities(double* y);

  // For each point and wall, what is positive until they collide. Then the rates of those.
  void Guards(const double* y, double* out) const;

  // Takes points out of the walls, makes them bounce, and finds which rest. `applied` gives the accelerations
  // in `y`. A bounce shorter than `resolution` seconds is the last. False if walls and rods leave no room.
  bool Meet(double* y, absl::FunctionRef<const std::vector<double>&()> applied, double resolution,
            Executor& executor);

  // Before a fixed implicit step whose impacts will not be located. A linked point that would enter a wall is
  // slowed so that it just arrives, since lifting it out would strain its springs. Meet gives it its speed
  // back.
  void Anticipate(double h, double* y);

  // Forgets which points rest, as before a Meet with a state from outside.
  void Release();

  // Inverse masses by coordinate, with 0 where a wall holds it.
  const std::vector<double>& held_weights() const { return held_weights_; }

  // For each point, the friction's force over its speed, while a fixed implicit step keeps that constant.
  const std::vector<double>& drags() const { return drags_; }

  // Each rod's tension over its length, at the last Accelerate.
  const std::vector<double>& multipliers() const { return multipliers_; }

  const Rods& rods() const { return rods_; }

  void HashState(StateHasher& hasher) const;
  void VisitState(Archive& archive, bool has_caches);

 private:
  struct Contact {
    uint32_t point, wall;
    Vec3 given;       // what the wall adds to the point's acceleration, velocity or move
    uint32_t slides;  // 0 if it stood still at the start of the step
    uint32_t sticks;  // 1 if friction was enough to meet the target
    Vec3 target;
  };

  double Gap(const double* q, const Contact& contact) const;
  void Resolve(std::span<Contact> contacts, double friction_share, double* x, Executor& executor);
  void Press(std::span<Contact> contacts, const double* y, double* a, Executor& executor);
  void AimAtAccelerations(const double* u);
  void Touch(const double* q, std::vector<Contact>& contacts, bool keep_resting) const;
  bool Separate(double* q, std::vector<Contact>& contacts, Executor& executor);
  void FlyOn(double* y, const Contact& impact, Vec3 acceleration, Vec3 kick, double time) const;
  void Bounce(double* y, std::vector<Contact>& contacts, const std::vector<double>& depths,
              const std::vector<double>& applied, Executor& executor);
  void Hold(double* u, const std::vector<double>& a);
  std::span<Contact> resting() { return std::span(resting_).first(resting_count_); }

  const PointMassesDef& def_;
  // Newton's method cannot follow contacts that come and go under stiff springs. So a fixed implicit step
  // keeps them as they were at its start (Baraff and Witkin 1998, "Large steps in cloth simulation").
  const bool drags_implicitly_;
  const bool frozen_;  // for that reason, or for many rods
  const double substep_;
  const double grip_time_;  // in which friction stops a point that is nearly still
  Rods rods_;
  std::vector<double> weights_, held_weights_, drags_, targets_, multipliers_;
  const bool has_parabolas_;  // whether points with no link bounce in closed form
  std::vector<char> is_linked_;
  std::vector<Contact> resting_;  // with room for three walls at each point
  size_t resting_count_ = 0;
  std::vector<std::pair<size_t, double>> slowed_;  // coordinates and their velocities, during a step
};

}  // namespace orrery::ode
