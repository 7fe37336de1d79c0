// The stages that turn a model into a scene's messages, and what they share. mjcf.cc runs them in order.
#pragma once

#include <limits>

#include "client/assets/mjcf/kinematics.h"
#include "client/assets/robot_parts.h"

namespace orrery::assets::mjcf {

// A weighted sum of the positions of hinges and sliders, by the joints' numbers.
using Terms = std::map<int, double>;

struct Tendon {
  Terms terms;     // A spatial tendon has none.
  int place = -1;  // Among the parts' tendons, if it is a fixed one.
  std::optional<Range> effort_range;
  Range written_range;  // An actuator may inherit it even if it limits nothing.
};

// What an actuator drives. Its length is `gear` times the position of that.
struct Transmission {
  int joint = -1, tendon = -1;  // At most one is given, and none if the actuator is left out.
  double gear = 1;
};

// Where a control has its value from in a State: an actuator's control, or else a joint's position.
struct ControlSource {
  int actuator = -1, joint = -1;
};

struct Translation {
  Translation(Model& model, const v1::Robot& robot, const Pose& origin, State start)
      : model(model),
        robot(robot),
        origin(origin),
        start(std::move(start)),
        at_start(model, this->start, origin),
        at_reference(model, model.reference, origin) {}

  // Returns what the scene's joints call a body. The world has no name there.
  std::string JointSideOf(int body) const { return body == kWorld ? "" : model.bodies[body].name; }

  Model& model;
  const v1::Robot& robot;
  const Pose origin;  // Of the file's world in the scene's.
  const State start;
  const Kinematics at_start, at_reference;
  RobotParts parts;

  // Each of these is filled by the stage that is named.
  std::vector<std::string> part_names;  // AddBodies: for each geom, empty unless it is a part of a shape.
  int ground = -1;                      // AddBodies: the geom that is the ground.
  std::vector<std::string> carried;  // AddBodies: for each joint, the body or massless frame that it moves.
  std::vector<int> joint_places;     // AddJoints: for each joint that is not free, its place in the parts.
  std::vector<std::pair<int, int>> joined;  // AddJoints and later: pairs of bodies that share a joint.
  std::vector<Tendon> tendons;              // AddTendons.
  Names tendon_names{"tendon"};
  std::vector<Transmission> transmissions;  // AddControls: for each actuator.
  Names actuator_names{"actuator"};
  std::vector<ControlSource> control_sources;  // AddControls: for each control.
};

// The geoms of a link whose friction the scene gives have this priority.
inline constexpr int kOverridingPriority = std::numeric_limits<int>::max();

inline constexpr const char* kSpinWarning =
    "torsional and rolling friction are left out: condim 4 and 6 act as 3";

// A <pair>.
struct GeomPair {
  int first = 0, second = 0;
  double friction = 0;
};

// These are in contacts.cc. A scene whose ground has a friction of its own keeps it.
std::vector<GeomPair> ReadPairs(Model& model);
bool PassesFilter(const Geom& first, const Geom& second);
void AddContactRules(const std::vector<GeomPair>& pairs, bool sets_ground_friction, Translation& translation);

// These are in bodies.cc. The world is a body only if something needs it, so it comes last.
void AddBodies(const std::vector<GeomPair>& pairs, Translation& translation);
void DropIdleWorld(Translation& translation);

void AddJoints(Translation& translation);                    // It is in joints.cc.
void AddTendons(Translation& translation);                   // It is in couplings.cc.
void AddEqualities(Translation& translation);                // It is in couplings.cc.
void AddControls(Translation& translation);                  // It is in controls.cc.
void AddSensors(int free_places, Translation& translation);  // It is in sensors.cc.

// These are in states.cc.
std::vector<Keyframe> ReadKeyframes(const Model& model);
State StartOf(const Model& model, const v1::Robot& robot, const std::vector<Keyframe>& keyframes);
void AddStates(const std::vector<Keyframe>& keyframes, Translation& translation);

// Returns a sphere, a capsule, a cylinder or a box, or a hull for an ellipsoid. It is in bodies.cc.
v1::Shape PrimitiveShapeOf(const Solid& solid);

inline void SetNumbers(const Vector3d& vector, google::protobuf::RepeatedField<double>& field) {
  field.Assign(vector.begin(), vector.end());
}

// Sets a message's `position` and `rotation`.
template <typename Message>
void SetPose(const Pose& pose, Message& message) {
  SetNumbers(pose.translation(), *message.mutable_position());
  const Eigen::AngleAxisd turn(pose.linear());
  if (turn.angle() == 0) return;
  message.mutable_rotation()->set_degrees(turn.angle() * kDegreesPerRadian);
  SetNumbers(turn.axis(), *message.mutable_rotation()->mutable_axis());
}

// Calls `visit` with the joint's hinge or slider, which have many fields in common.
template <typename Visit>
auto VisitScalar(v1::Joint& joint, const Visit& visit) {
  return joint.has_hinge() ? visit(*joint.mutable_hinge()) : visit(*joint.mutable_slider());
}

// Sets the limits of a hinge or a slider, in radians or metres. It is in joints.cc.
void SetLimits(const Range& range, v1::Joint& joint);

}  // namespace orrery::assets::mjcf
