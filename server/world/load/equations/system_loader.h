// Checks one system of equations, and compiles it.
#pragma once

#include "server/world/load/equations/delays.h"

namespace orrery {

class SystemLoader {
 public:
  // The definition must have its name. The system must have passed CheckOutline.
  SystemLoader(const v1::Equations& in, const std::string& path, ode::Graph& graph, ode::EquationsDef& def,
               SceneCheck& check);

  // Fills in the definition, and returns false after errors.
  bool Load(double dt);

 private:
  // A value that frames hold.
  struct Output {
    std::string name, field;
    ode::Expr value;
    std::vector<int> lengths;
    bool sent_by_default = true;
  };

  // What an event sets, before its sensitivities are added.
  struct Sets {
    ode::Exprs values;
    std::vector<ode::EventDef::Target> targets;
  };

  bool failed() const { return check_.error_count() > errors_; }
  std::string At(const std::string& field) const { return names_.At(field); }

  // A formula for each element of a variable.
  ode::Expr FormulaFor(const SystemNames::Variable& variable, const char* field, const std::string& text,
                       const ode::Scope& scope, std::optional<double> fallback = std::nullopt);

  void LoadIntegration();
  void LoadStart();
  void LoadRates();
  void LoadObserved();
  bool HasArrays() const;
  void Compile(double dt);
  void CompileStart(const ode::ModelBuilder& builder);
  void CompileOutputs(ode::ModelBuilder& builder);
  void FindDrawn();

  // In load_events.cc.
  void LoadEvents();
  ode::Shaped LoadTrigger(const v1::Event& in, const std::string& path, ode::EventDef& event);
  Sets LoadSets(const v1::Event& in, const std::string& field, const ode::Axes& axes);
  void CompileEvents(ode::ModelBuilder& builder);

  // In load_mechanics.cc.
  void LoadMechanics();
  bool ReadsVelocities(ode::Expr value) const;
  ode::Expr WithoutVelocities(const std::string& path, ode::Expr value);
  ode::Matrix LoadMass();
  void LoadConstraints(ode::Mechanics& mechanics);
  void LoadFriction(ode::Mechanics& mechanics);

  const v1::Equations& in_;
  const std::string path_;
  ode::Graph& graph_;
  ode::EquationsDef& def_;
  SceneCheck& check_;
  const size_t errors_;
  SystemNames names_;
  std::optional<Delays> delays_;

  ode::SystemFormulas formulas_;
  ode::Exprs starts_;  // For each of the names' variables.
  std::vector<Output> outputs_;
  std::vector<Sets> sets_;  // For each event.
};

}  // namespace orrery
