// A scene's choice of integrator.
#pragma once

#include <string>
#include <vector>

#include "orrery/v1/equations.pb.h"
#include "server/physics/ode/stepper.h"
#include "server/world/load/scene_check.h"

namespace orrery {

// What a method must be able to integrate.
struct SystemKind {
  bool is_second_order = false;
  bool is_of_points = false;
  bool has_residuals = false;
  bool has_noise = false;
  bool is_large = false;  // A factorisation then costs more than the rest of a step.
};

std::vector<std::string> IntegratorNames();

ode::IntegratorDef LoadIntegrator(const std::string& path, const v1::Integrator& integrator,
                                  const SystemKind& kind, SceneCheck& check);

}  // namespace orrery
