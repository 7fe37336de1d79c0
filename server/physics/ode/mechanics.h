// The accelerations of a second-order system, from its masses, forces and constraints.
#pragma once

#include "server/physics/ode/formula/algebra.h"

namespace orrery::ode {

// M(q, t) u' = f(q, u, t) + G^T lambda, where G is the gradient of the constraints.
struct Mechanics {
  // It adds -coefficient lambda sign(slip) d slip / du to the forces.
  struct Friction {
    size_t constraint;
    Expr coefficient, slip;
  };

  Exprs positions, velocities;
  Matrix mass;  // If it is empty, the forces are accelerations. They may then be arrays.
  Exprs force;
  Exprs constraints;
  Exprs switches;  // for each constraint: 1 for an equality, and else the parameter that is 1 while it is in
                   // contact
  std::vector<Friction> frictions;
};

// Adds Lagrange's equations for L(q, u, t) to the forces, and sets the mass matrix.
void AddLagrangian(Expr lagrangian, Mechanics& mechanics);

// u dL/du - L.
Expr EnergyOf(Expr lagrangian, const Exprs& velocities);

// See Model for the programs that these become.
struct Dynamics {
  // The anchor's time is that row of Bank::kExtra.
  Dynamics(const Mechanics& mechanics, size_t anchor_time_row);

  Exprs accelerations;
  Exprs free;  // Without the forces that a projection makes.
  Exprs mass_health, constraint_health;
  Exprs constraint_forces;  // On each coordinate.
  Exprs position_fix, velocity_fix, contact;
  Exprs guards;  // For each inequality.
};

}  // namespace orrery::ode
