// Derives a Model's programs from a system's formulas.
//
// Sensitivities are further state variables, whose formulas are the derivatives of the others'. So every
// method integrates them, with the same control of their error.
#pragma once

#include "server/physics/ode/formula/switches.h"
#include "server/physics/ode/mechanics.h"
#include "server/physics/ode/model.h"
#include "server/physics/ode/stepper.h"

namespace orrery::ode {

// Each has the domain of its variable or its event.
struct SystemFormulas {
  Exprs rates;  // Or residuals. There are none with `mechanics`.
  std::optional<Mechanics> mechanics;
  Exprs noises;  // For all variables, or for none.
  Exprs events;
  Exprs delayed_times;
  Exprs breaks;  // Comparisons that are located although no formula uses them.
};

class ModelBuilder {
 public:
  // `by` has the rows of the parameters of `sensitivities`. The model must have its layout of the state, and
  // of the parameters up to their events.
  ModelBuilder(Graph& graph, std::vector<size_t> by, Model& model)
      : graph_(graph), by_(std::move(by)), model_(model) {}

  // The derivatives by one of those parameters. In a jump, time depends on it too.
  Exprs Sensitivities(const Exprs& values, size_t parameter, bool is_in_jump = false) const;

  // The values, and then their derivatives by each parameter.
  Exprs WithSensitivities(const Exprs& values, bool is_in_jump = false) const;

  // Throws TooComplex. If no Jacobian can be had, it leaves the model without `sparsity`.
  void Build(const SystemFormulas& formulas, const IntegratorDef& integrator, size_t copies, double dt);

  // After that: a program for frames, and the forces of the constraints on each coordinate.
  Program Output(const Exprs& values) { return Program(locker_ ? locker_->WithShares(values) : values); }
  const Exprs& constraint_forces() const { return constraint_forces_; }

 private:
  Exprs Along(const Exprs& values, Expr time_rate) const;
  Exprs BuildMechanics(const Mechanics& mechanics, Exprs& guards);
  void BuildGuards(const Exprs& guards);
  void BuildJacobian(const Exprs& rates, const IntegratorDef& integrator);
  void Fuse(const Exprs& rates, const Tableau& tableau, double step_size);

  Graph& graph_;
  const std::vector<size_t> by_;
  Model& model_;
  std::optional<SwitchLocker> locker_;
  Exprs constraint_forces_;
};

// Whether copies of such a system can share SIMD vectors.
bool CanShareLanes(const Model& model, const IntegratorDef& integrator, size_t copies);

}  // namespace orrery::ode
