// A Model, running on one thread for one tile of copies at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/physics/ode/model.h"

namespace orrery::ode {

// What is wrong with a state, and the field of the scene that is to blame.
struct Fault {
  size_t lane = 0;
  std::string field, cause;
};

class FormulaSystem final : public System {
 public:
  FormulaSystem(const Model& model, double restitution, size_t parameter_rows, size_t lanes);
  ~FormulaSystem() override;

  // The rows that formulas read as Bank::kParameter. Contacts keep their switches there.
  double* parameters() { return parameters_.data(); }

  void Rate(const double* t, const double* y, double* rate) override;
  bool StepAtOnce(double t, double end, double* y) override;
  void FreeRate(const double* t, const double* y, double* rate) override;
  void ProjectPositions(const double* t, double* y, const double* anchor_t, const double* anchor) override;
  void ProjectVelocities(const double* t, double* y) override;
  void Linearize(const double* t, const double* y) override;
  void Factor(double shift) override;
  void Factor(std::complex<double> shift) override;
  void Solve(double* x) override;
  void Solve(std::complex<double>* x) override;
  void Guards(const double* t, const double* y, double* out) override;
  void Switch(size_t contact, const double* t, double* y, double output_step) override;

  // A singular mass matrix, or constraints that repeat each other.
  std::optional<Fault> FindSingularity(const double* t, const double* y);

  // A constraint that the state misses by more than the rounding of typed numbers.
  std::optional<Fault> FindViolation(const double* t, const double* y);

  // Puts a state that comes from outside on the constraints, and finds which contacts it has.
  void Settle(const double* t, double* y, double output_step);

 private:
  struct Dense;

  // In contacts.cc.
  void Collide(const double* t, double* y, double output_step);

  const Model& model_;
  const double restitution_;
  Numbers parameters_, work_, anchor_;
  Numbers interval_;  // a row of t, and one of the end
  const bool step_reads_time_;
  Machine step_, rate_, free_rate_, jacobian_, guards_, position_fix_, velocity_fix_, contact_;
  std::shared_ptr<Dense> dense_;  // A factorisation that is abandoned keeps it until it ends.
};

}  // namespace orrery::ode
