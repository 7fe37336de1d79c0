// The parameters, variables and definitions of one system of equations, and what its formulas may call them.
#pragma once

#include "server/physics/ode/equations.h"
#include "server/world/load/formula_reader.h"

namespace orrery {

template <typename Map>
std::map<std::string, typename Map::mapped_type> InOrderOfName(const Map& map) {
  return {map.begin(), map.end()};
}

class SystemNames {
 public:
  // A variable, a coordinate, or the rate of one.
  struct Variable {
    std::string name, path;
    ode::Axes axes;
    size_t first = 0;  // Its first row of the state.
    ode::Expr value;   // For all of its elements.
  };

  // It fills in the parameters and the states of `def`, and the layouts of its model up to the contacts.
  SystemNames(const v1::Equations& in, std::string path, ode::Graph& graph, ode::EquationsDef& def,
              SceneCheck& check);
  SystemNames(const SystemNames&) = delete;

  std::string At(const std::string& field) const;
  std::string KeyAt(const std::string& map, const std::string& key) const;

  const Variable* FindVariable(const std::string& name) const;

  void ClaimSensitivity(const std::string& name);

  // Reports the faults of the definitions that no formula has used.
  void CheckUnusedDefinitions();

  FormulaReader reader;
  ode::Scope start, motion;
  ode::Scope past;                    // As `motion`, without the state.
  std::vector<Variable> variables;    // In order of row.
  std::vector<size_t> sensitivities;  // The rows of those parameters.

  // The starting values of a copy's own parameters. Each of `sensitivities` also has its own row added, so
  // that there is something to differentiate by.
  ode::Exprs own_parameters;

 private:
  void LoadParameters();
  void LoadSensitivities();
  ode::Expr Freeze(ode::Expr value);
  template <typename Entry>
  ode::Axes LoadAxes(const Entry& entry, const std::string& path);
  template <typename Entry>
  void AddVariable(const Entry& entry, const std::string& path, const ode::Axes& axes, size_t first,
                   bool is_rate);
  template <typename Entries>
  void LoadVariables(const Entries& entries, const char* field);
  void ListStates();

  const v1::Equations& in_;
  const std::string path_;
  ode::Graph& graph_;
  ode::EquationsDef& def_;
  SceneCheck& check_;
  ode::ByName<ode::Definition> definitions_;
};

// That of the derivative of a value by a parameter.
std::string SensitivityName(const std::string& value, const std::string& parameter);

}  // namespace orrery
