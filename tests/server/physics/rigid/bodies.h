// Scenes of rigid bodies for tests, at the default settings.
#pragma once

#include "tests/support/simulation.h"

namespace orrery::test {

inline constexpr const char* kCube = "shape: {box: {size: [1, 1, 1]}}";

// The parts are joined into the fields of a scene in YAML.
template <typename... Parts>
Simulation Bodies(const Parts&... parts) {
  return Simulation(PlanOfFields(parts...));
}

}  // namespace orrery::test
