// Robots that a scene welds to something else, as a gripper is to an arm.
#pragma once

#include "orrery/v1/scene.pb.h"

namespace orrery::assets {

// The lengths of a scene's lists before its robots were added.
struct OwnCounts {
  int bodies, joints, articulations;
};

// Takes a robot's free root out of its coordinates and keyframes, if one of the scene's own joints welds that
// body to the world, to one that is not dynamic, or to another robot.
void JoinWeldedRobots(const OwnCounts& own, v1::Scene& scene);

}  // namespace orrery::assets
