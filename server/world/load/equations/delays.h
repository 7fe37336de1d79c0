// What delay() means in the formulas of one system.
#pragma once

#include <set>

#include "server/physics/ode/model_builder.h"
#include "server/world/load/equations/system_names.h"

namespace orrery {

class Delays {
 public:
  // It reads the variables' histories, and lets the formulas of the motion use delay().
  Delays(const v1::Equations& in, SystemNames& names);
  Delays(const Delays&) = delete;

  // After all formulas have been read.
  void AddTo(ode::SystemFormulas& formulas, ode::EquationsDef& def) const;

  // Whether any formula so far has delayed that variable.
  bool Recalls(const std::string& name) const;

 private:
  ode::Expr Delayed(ode::Expr value, ode::Expr lag);
  ode::Expr Recall(const ode::Graph::Node& node, ode::Expr time);

  const SystemNames& names_;
  ode::Graph& graph_;
  std::map<size_t, ode::Expr> histories_;  // By the place of the variable, like the next.
  std::set<size_t> recalled_;
  std::set<int> times_, constant_lags_;
  bool are_constant_ = true;
};

}  // namespace orrery
