// Systems of equations: what the rest of the server sees of them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/physics/ode/formula_system.h"
#include "server/physics/ode/stepper.h"
#include "server/physics/solver/solver.h"

namespace orrery::ode {

struct EventDef {
  std::string name;
  bool on_rising = true, on_falling = true;
  bool stop = false;
  size_t keep = 16;  // so many of the latest crossings
};

// A formula of time, state and parameters that frames can hold.
struct OutputDef {
  std::string name;
  Program program;
  bool sent_by_default = true;
};

struct EquationsDef {
  std::string name;
  size_t copies = 1;
  uint64_t seed = 0;
  IntegratorDef integrator;
  Model model;
  double restitution = 0;
  std::vector<std::string> state_names;

  // Bank::kParameter has the shared parameters, then those of each copy, then the contacts' switches.
  std::vector<std::string> parameter_names;
  std::vector<double> shared_parameters;
  size_t contacts = 0;

  // Gives a copy's own parameters, and then its state. Bank::kExtra has its number, and then `randoms` random
  // ones.
  Program initial;
  size_t randoms = 0;

  std::vector<OutputDef> outputs;
  std::vector<EventDef> events;
  std::vector<size_t> drawn;  // the state variables x, y and perhaps z

  size_t own_parameters() const { return parameter_names.size() - shared_parameters.size(); }
};

// The solver's memory, and that of a frame with the default arrays.
struct EquationsCost {
  double bytes, frame_bytes;
};
EquationsCost EstimateEquations(const EquationsDef& def);

// Looks at as many copies as it can quickly. A fault in a later one fails the first step.
std::optional<Fault> CheckStart(const EquationsDef& def);

std::unique_ptr<Solver> MakeEquationsSolver(std::shared_ptr<const EquationsDef> def, double dt,
                                            Executor& executor);

}  // namespace orrery::ode
