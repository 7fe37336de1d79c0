// A scene's choice of integrator.
#pragma once

#include <string>
#include <vector>

#include "orrery/v1/equations.pb.h"
#include "server/physics/ode/stepper.h"
#include "server/world/load/scene_check.h"

namespace orrery {

// Returns the names of the methods that can integrate a system. All can integrate one of second order.
std::vector<std::string> IntegratorNames(bool second_order = true);

ode::IntegratorDef LoadIntegrator(const std::string& path, const v1::Integrator& integrator,
                                  bool second_order, SceneCheck& check);

}  // namespace orrery
