// The arrays and diagnostics of the group "bodies".
#pragma once

#include <map>

#include "server/physics/rigid/model.h"
#include "server/physics/solver/solver.h"
#include "server/physics/solver/collider.h"

namespace orrery::rigid {

struct JointState {
  double coordinate = 0, speed = 0;  // along its axis, or its length
  double error = 0;                  // how far it has opened, m
};
JointState StateOf(const Model& model, const Joint& joint);

// The mean force and torque from other matter in the last step, by id.
using Loads = std::map<uint32_t, Impulse>;

struct Readout {
  GroupInfo Describe() const;
  size_t Rows(size_t array) const;
  void ReadArray(size_t array, size_t stride, std::span<std::byte> out, Executor& executor) const;
  std::vector<double> Diagnostics(int64_t substeps, Executor& executor) const;

  const Model& model;
  const std::vector<std::shared_ptr<const Shape>>& shapes;
  size_t first;  // body that is shown
  const Loads& loads;
};

}  // namespace orrery::rigid
