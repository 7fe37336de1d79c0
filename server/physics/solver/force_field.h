// Accelerations that depend on place and time.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "server/physics/math/vec3.h"

namespace orrery {

// Thrown where a force field is not finite, or beyond all bounds. The message names the field and the place.
class BadForceField : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Where they are no part of a solver's own equations, they are evaluated at least this often, s.
inline constexpr double kFieldStep = 1.0 / 240;

struct ForceField {
  bool ActsOn(const std::string& group) const {
    return groups.empty() || std::find(groups.begin(), groups.end(), group) != groups.end();
  }

  // Adds its value at each point, m/s^2. Any number of threads may call it. It may throw BadForceField.
  std::function<void(std::span<const Vec3> points, double time, std::span<Vec3> accelerations)> add;
  bool reads_time = false;
  std::vector<std::string> groups;  // With none, it acts on all.
};

using ForceFields = std::vector<std::shared_ptr<const ForceField>>;

inline ForceFields FieldsOn(ForceFields fields, const std::string& group) {
  std::erase_if(fields, [&](const auto& field) { return !field->ActsOn(group); });
  return fields;
}

}  // namespace orrery
