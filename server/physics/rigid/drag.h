// The medium's drag in the general solver. It is a force that holds for a collision step, so those are kept
// short.
#pragma once

#include "server/physics/rigid/model.h"
#include "server/physics/solver/collider.h"

namespace orrery::rigid {

// The force on a dynamic body, and the torque about its centre.
Impulse DragOn(const Medium& medium, const Body& body);

// The longest collision step for which the drag may count as constant, s.
double LongestDraggedStep(const Model& model);

// Adds the drag to the forces on the moving bodies, for as long as it lives.
class DragScope {
 public:
  explicit DragScope(Model& model);
  ~DragScope();
  DragScope(const DragScope&) = delete;
  DragScope& operator=(const DragScope&) = delete;

 private:
  Model& model_;
  std::vector<std::pair<uint32_t, Impulse>> others_;  // The forces that the bodies had before.
};

}  // namespace orrery::rigid
