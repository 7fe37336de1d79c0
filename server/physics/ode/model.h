// A system of equations as the programs that integrators run.
#pragma once

#include <string>
#include <vector>

#include "server/physics/ode/formula/algebra.h"
#include "server/physics/ode/formula/program.h"
#include "server/physics/ode/method.h"

namespace orrery::ode {

// M(q, t) u' = f(q, u, t) + G^T lambda, where G is the gradient of the constraints.
struct Mechanics {
  Matrix mass;
  Exprs force;
  Exprs constraints;
  Exprs switches;  // for each constraint: 1 for an equality, and else the parameter that is 1 while it is in
                   // contact
};

// Adds Lagrange's equations for L(q, u, t) to the forces, and sets the mass matrix.
void AddLagrangian(Expr lagrangian, Mechanics& mechanics);

// u dL/du - L.
Expr EnergyOf(Expr lagrangian, size_t coordinates);

struct Model {
  // The state is Bank::kState's first rows: for mechanics, q and then u. These throw TooComplex.
  static Model FirstOrder(const Exprs& rates, const Exprs& events, bool with_jacobian);
  static Model SecondOrder(const Mechanics& mechanics, const Exprs& events, bool with_jacobian);

  // Makes `step`, if the system is small, and has no constraints and no guards. Only as long as the graph
  // lives.
  void Fuse(const Tableau& tableau, double step_size);

  size_t size = 0;
  Traits traits;
  Exprs rates;  // only as long as the graph lives
  Program rate, free_rate;
  Program step;  // a whole step, in place; Bank::kExtra has its end. May be empty
  int step_evaluations = 0;
  Program jacobian;  // by columns
  Program guards;
  Program mass_health;  // see Factors::health

  size_t constraints = 0;
  std::vector<int> switch_rows;  // for each: its row of parameters, or -1 for an equality
  Exprs constraint_forces;       // on each coordinate; only as long as the graph lives
  Program
      position_fix;  // a Newton step to subtract from q; Bank::kExtra has the anchor's q, and then its time
  Program velocity_fix;  // to subtract from u
  Program constraint_health;

  // For each constraint: its value, the sum of its terms' sizes, its rate, the like sum for that, and its
  // acceleration under the applied forces. Then G M^-1 G^T, and M^-1 G^T by columns.
  Program contact;
};

}  // namespace orrery::ode
