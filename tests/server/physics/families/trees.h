// Random trees of links, for the families of joints and of robots.
#pragma once

#include "tests/server/physics/families/common.h"

namespace orrery::test {

// Boxes on random joints, each from a random earlier one. A free tree has no joint to the world.
inline std::string RandomTree(Case& c, double size, int count, bool is_free, double spin) {
  std::string bodies, joints;
  std::vector<Vec3> centers = {c.Point("place", 10 * size)};
  for (int i = 0; i < count; ++i) {
    const std::string name = Yaml("link ", i, " ");
    const int parent = i > 0 ? c.Integer(name + "parent", std::max(i - 2, 0), i - 1) : -1;
    const Vec3 anchor = centers[parent + 1] + size / 2 * c.Direction(name + "anchor"),
               axis = c.Direction(name + "axis");
    centers.push_back(anchor + size / 2 * c.Direction(name + "arm"));
    bodies += Yaml("\n  {", BoxShape(size * (Vec3{0.4, 0.4, 0.4} + c.Point(name + "edges", 0.3))),
                   ", position: ", centers.back(), ", rotation: ", c.Rotation(name + "turn"),
                   ", mass: ", c.LogUniform(name + "mass", 0.1, 10),
                   ", collision_mask: 0, angular_velocity: ", c.Point(name + "spin", spin), "},");
    if (parent < 0 && is_free) continue;
    joints +=
        Yaml("\n  {a: body", i, parent >= 0 ? Yaml(", b: body", parent) : "", ", anchor: ", anchor, ", ",
             c.OneOf(name + "kind", {Yaml("hinge: {axis: ", axis, "}"), Yaml("hinge: {axis: ", axis, "}"),
                                     Yaml("ball: {}"), Yaml("weld: {}"),
                                     Yaml("slider: {axis: ", axis, ", stiffness: ", 100 * spin * spin, "}")}),
             "},");
  }
  return Yaml("bodies: [", bodies, "], joints: [", joints, "]");
}

}  // namespace orrery::test
