#include "client/assets/welded_robots.h"

#include <map>
#include <set>

namespace orrery::assets {
namespace {

// Where a free body is among an articulation's coordinates, positions and velocities.
struct FreeRoot {
  int robot, coordinate, position, velocity;
};

std::map<std::string, FreeRoot> FreeRootsOf(const v1::Scene& scene, int first_robot) {
  std::set<std::string> balls;
  for (const v1::Joint& joint : scene.joints()) {
    if (joint.has_ball()) balls.insert(joint.name());
  }
  std::map<std::string, FreeRoot> roots;
  for (int robot = first_robot; robot < scene.articulations_size(); ++robot) {
    FreeRoot place{robot, 0, 0, 0};
    for (const v1::Articulation::Coordinate& own : scene.articulations(robot).coordinates()) {
      if (own.has_body()) roots.emplace(own.body(), place);
      const int dofs = own.has_body() ? 6 : balls.contains(own.joint()) ? 3 : 1;
      place = {robot, place.coordinate + 1, place.position + dofs + (dofs > 1 ? 1 : 0),
               place.velocity + dofs};
    }
  }
  return roots;
}

void Drop(const FreeRoot& root, v1::Articulation& robot) {
  robot.mutable_coordinates()->DeleteSubrange(root.coordinate, 1);
  for (v1::Articulation::Keyframe& keyframe : *robot.mutable_keyframes()) {
    if (keyframe.qpos_size() >= root.position + 7)
      keyframe.mutable_qpos()->ExtractSubrange(root.position, 7, nullptr);
    if (keyframe.qvel_size() >= root.velocity + 6)
      keyframe.mutable_qvel()->ExtractSubrange(root.velocity, 6, nullptr);
  }
}

}  // namespace

void JoinWeldedRobots(const OwnCounts& own, v1::Scene& scene) {
  // The empty name stands for the world.
  std::set<std::string> carriers = {""};
  for (int i = 0; i < scene.bodies_size(); ++i) {
    const v1::Body& body = scene.bodies(i);
    if (i >= own.bodies || body.fixed() || body.kinematic() || body.has_path() || !body.keyframes().empty())
      carriers.insert(body.name());
  }
  std::map<std::string, FreeRoot> roots = FreeRootsOf(scene, own.articulations);
  std::vector<FreeRoot> dropped;
  const auto join = [&](const std::string& body, const std::string& base) {
    const auto root = roots.find(body);
    if (root == roots.end() || !carriers.contains(base)) return false;
    dropped.push_back(root->second);
    roots.erase(root);
    return true;
  };
  for (int i = 0; i < own.joints; ++i) {
    const v1::Joint& joint = scene.joints(i);
    if (joint.has_weld() && !join(joint.a(), joint.b())) join(joint.b(), joint.a());
  }

  // The last go first, so that the others keep their places. With no coordinates, an articulation would take
  // all that are left.
  std::ranges::sort(dropped, std::greater(),
                    [](const FreeRoot& root) { return std::pair(root.robot, root.coordinate); });
  for (const FreeRoot& root : dropped) {
    Drop(root, *scene.mutable_articulations(root.robot));
    if (scene.articulations(root.robot).coordinates().empty())
      scene.mutable_articulations()->DeleteSubrange(root.robot, 1);
  }
}

}  // namespace orrery::assets
