// Systems of equations: what the rest of the server sees of them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/physics/ode/model.h"
#include "server/physics/ode/stepper.h"
#include "server/physics/solver/solver.h"

namespace orrery::ode {

// A variable, the rate of a coordinate, or a sensitivity of one of those.
struct StateDef {
  std::string name;
  RowRange rows;
  std::vector<int> lengths;  // Those of an array.
};

// A formula of time, state and parameters that frames can hold.
struct OutputDef {
  std::string name;
  Program program;
  std::vector<int> lengths;
  bool sent_by_default = true;
  std::string field;  // Set if the user has written it.
};

struct ParameterDef {
  std::string name;
  bool is_frozen = false;  // Its value decides a size or an index.
  bool is_set = false;     // An event changes it.
};

struct EquationsDef {
  size_t own_parameters() const { return parameters.size() - shared_parameters.size(); }

  // As "x", or "u[3, 4]".
  std::string NameOfRow(size_t row) const;

  std::string name;
  size_t copies = 1;
  uint64_t seed = 0;
  IntegratorDef integrator;
  Model model;
  std::vector<StateDef> states;  // In order of row.

  std::vector<ParameterDef> parameters;  // As in ParameterLayout.
  std::vector<double> shared_parameters;

  // Gives a copy's own parameters, and then its state. Bank::kExtra has its number, and then `randoms` random
  // ones.
  Program initial;
  size_t randoms = 0;

  std::vector<OutputDef> outputs;
  bool shows_jacobian = false;
  std::vector<size_t> drawn;  // the rows of the state variables x, y and perhaps z
};

// The solver's memory, and that of a frame with the default arrays.
struct EquationsCost {
  double bytes, frame_bytes;
};
EquationsCost EstimateEquations(const EquationsDef& def);

// Looks at as many copies as it can quickly. A fault in a later one fails the first step. It adds a warning
// for each formula of the user's whose value in the first copy is not finite.
std::optional<Fault> CheckStart(const EquationsDef& def, double dt, std::vector<Fault>& warnings);

std::unique_ptr<Solver> MakeEquationsSolver(std::shared_ptr<const EquationsDef> def, double dt,
                                            Executor& executor);

}  // namespace orrery::ode
