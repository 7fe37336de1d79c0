// Point masses as a system that any integrator can step. The state is all positions, and then all velocities.
#pragma once

#include "server/physics/ode/points/forces.h"
#include "server/physics/ode/points/jacobian.h"

namespace orrery::ode {

class PointSystem final : public System {
 public:
  PointSystem(const PointMassesDef& def, double dt);

  // Before any other call, and after the executor has changed.
  void Use(Executor& executor) { executor_ = &executor; }
  void SetTime(double time) { forces_.SetTime(time); }
  void BeginOutputStep() { impacts_ = 0; }

  void Rate(const double* t, const double* y, double* rate) override;
  void FreeRate(const double* t, const double* y, double* rate) override;
  void ProjectPositions(const double* t, double* y, const double* anchor_t, const double* anchor) override;
  void ProjectVelocities(const double* /*t*/, double* y) override { constraints_.ProjectVelocities(y); }
  void Linearize(const double* /*t*/, const double* y) override { Linearize(y, false); }
  void Relinearize(const double* /*t*/, const double* y) override { Linearize(y, true); }
  void Factor(double shift) override;
  void Factor(std::complex<double> shift) override;
  void Solve(double* x) override { jacobian_->Solve(x); }
  void Solve(std::complex<double>* x) override { jacobian_->Solve(x); }
  void Guards(const double* /*t*/, const double* y, const double* /*rate*/, double* out) override {
    constraints_.Guards(y, out);
  }
  bool Jump(std::span<const size_t> /*guards*/, const double* /*t*/, double* /*y*/) override {
    ++impacts_;
    return true;
  }
  bool LocatesCrossings() const override { return impacts_ < most_impacts_; }
  bool BeforeStep(double h, double* y) override {
    if (!LocatesCrossings()) constraints_.Anticipate(h, y);
    return true;
  }
  bool AfterStep(const double* /*t*/, double* y) override {
    Meet(y);
    return true;
  }

  // Makes the points that have reached a wall bounce, and finds which rest.
  void Meet(double* y);

  // Puts a state that comes from outside on the constraints. False if it cannot be.
  bool Settle(double* y);

  // The largest acceleration that the forces give a point, without rods and walls.
  double LargestAcceleration(const double* y, Executor& executor);

  // The forces of rods and walls on each point, and each rod's tension.
  void Reactions(const double* y, std::vector<double>& on_points, std::vector<double>& tensions);

  const Forces& forces() const { return forces_; }
  Constraints& constraints() { return constraints_; }

  // Forces from outside, on each coordinate.
  std::vector<double>& pushes() { return pushes_; }

 private:
  void Evaluate(const double* y, double* rate, bool with_rods);
  void Linearize(const double* y, bool moved);

  const PointMassesDef& def_;
  const double dt_;
  const int most_impacts_;
  Executor* executor_ = nullptr;
  Forces forces_;
  Constraints constraints_;
  std::optional<PointJacobian> jacobian_;
  std::vector<double> pushes_, applied_;
  int impacts_ = 0;  // located in this output step
};

}  // namespace orrery::ode
