// Sensors on bodies and joints. They only read, so they cannot disturb a run.
#pragma once

#include <string>

#include "server/physics/rigid/rigid_solver.h"

namespace orrery::rigid {

class Observer;

struct SensorDef {
  enum class Kind : uint8_t { kImu, kTouch, kForceTorque, kRange, kDepth, kFrame, kEncoder };

  bool casts_rays() const { return kind == Kind::kRange || kind == Kind::kDepth; }

  // The numbers that it has before `entries` picks among them.
  size_t WholeSize() const;
  ArrayInfo Describe() const;

  std::string name;
  Kind kind = Kind::kImu;
  uint32_t body = kNone, joint = kNone, tendon = kNone;
  Pose mount;                         // In the frame in which its body's shape was given.
  std::shared_ptr<const Shape> zone;  // It is null if a touch sensor has the whole body.
  std::vector<Vec3> rays;             // Of unit length.
  size_t width = 0, height = 0;
  double pixel = 0;  // The side of a pixel at unit depth.
  double max_distance = 0;
  std::vector<uint32_t> entries;
  double scale = 1;
};

// `bodies` is needed only if it casts rays.
std::vector<double> ReadSensor(const SensorDef& sensor, const Observer& observer, const RigidSolver* bodies,
                               Executor& executor);

}  // namespace orrery::rigid
