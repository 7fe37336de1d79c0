// Reads the names and formulas of one system of equations, and reports their errors by path.
#pragma once

#include <map>
#include <set>
#include <string>

#include "server/physics/ode/formula/parser.h"
#include "server/world/load/scene_check.h"

namespace orrery {

class FormulaReader {
 public:
  explicit FormulaReader(SceneCheck& check) : check_(check) {}

  // Checks a name that formulas or frames will use, and that nothing else in the system has it.
  void Claim(const std::string& path, const std::string& name);

  // For a name that only frames use, and that gives way to any other. Returns whether it was free.
  bool TryClaim(const std::string& path, const std::string& name) {
    return claims_.emplace(name, path).second;
  }
  bool IsClaimed(const std::string& name) const { return claims_.contains(name); }

  // These parse a formula or a relation. After an error they return a harmless value. Empty text means
  // `fallback`, and is an error if there is none.
  ode::Expr Formula(const std::string& path, const std::string& text, const ode::Scope& scope,
                    std::optional<double> fallback = std::nullopt, const ode::Axes& axes = {});
  ode::Shaped AnyShape(const std::string& path, const std::string& text, const ode::Scope& scope);
  ode::Relation Relation(const std::string& path, const std::string& text, const ode::Scope& scope);

 private:
  void Report(const std::string& path, const std::string& text, const ode::FormulaError& error);

  SceneCheck& check_;
  std::map<std::string, std::string> claims_;  // For each name, the path of the field that has it.
  std::set<std::string> reported_;             // The definitions whose faults have been told.
};

}  // namespace orrery
