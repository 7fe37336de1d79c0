// A backward Euler step on a grid that has been laid, for stiff matter under slow loads.
//
// The nodes' displacements u minimise an incremental potential (Gast and others 2015), whose gradient is
//
//   M (u - h v - h^2 g) / h^2 - f(u),
//
// where f has the particles' stresses after their return maps, and the contacts as an augmented Lagrangian.
// The method is nonlinear conjugate gradients (Polak and Ribiere 1969), which needs only f.
//
// Backward Euler damps what it does not resolve, so a step is refused if it takes more than a trace of any
// piece's energy. An impact or a vibration is so left to explicit substeps.
#pragma once

#include "server/physics/mpm/lagrangian_step.h"

namespace orrery::mpm {

class ImplicitStep {
 public:
  struct Outcome {
    bool is_taken;
    double growth;    // By what factor the next try may be longer.
    int evaluations;  // Of the forces.
  };

  // `explicit_substep` is the longest that is stable.
  ImplicitStep(const Matter& matter, LagrangianStep& step, double h, double explicit_substep,
               Executor& executor);

  // If it is not taken, nothing but the grid has changed, and that must be laid anew.
  Outcome Try(int most_evaluations);

 private:
  // There is one for each node with mass, and there are two for each dynamic body that is touched: its
  // displacement, and its rotation vector times its reach.
  using Vector = MeteredVector<Quad>;

  void ListUnknowns();
  void KickFromRest(std::span<double> energies);
  void FindFirstForces();
  void Guess();
  void Evaluate(const Vector& shifts, Vector& gradient, bool updates_multipliers = false);
  bool Minimize(int most_evaluations);
  double LargestLoss() const;
  bool IsInBalance(const Vector& gradient) const;
  void Take();
  Twist BodyMove(const Vector& shifts, size_t body) const;
  void MoveBodies(const Vector& shifts);
  bool ReviseBodies();
  static double Product(const Vector& a, const Vector& b);

  const Matter& matter_;
  Grid& grid_;
  LagrangianStep& step_;
  ContactRows& rows_;
  const double h_, explicit_substep_;
  Executor& executor_;

  MeteredVector<uint32_t> nodes_;
  std::vector<uint32_t> bodies_;
  MeteredVector<float> compliances_;  // The diagonal preconditioner.
  std::vector<uint8_t> is_touching_;  // For each piece.
  Vector first_accelerations_, shifts_, gradient_;
  Vector accelerations_at_rest_;  // With no contacts.
  std::vector<double> energies_;  // For each bin.
  Survey survey_;
  double stored_energy_ = 0;
  double scale_ = 0;  // The energy of the last shifts, against which the error is measured.
  int evaluations_ = 0;
};

}  // namespace orrery::mpm
