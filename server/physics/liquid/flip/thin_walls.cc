#include "server/physics/liquid/flip/thin_walls.h"

#include <map>

namespace orrery::flip {

float SpeedAtThinWall(const Space& space, std::span<const Collider> bodies, const Grid& grid,
                      const BodyFace& face) {
  const double speed = SpeedAt(face, grid.twists[face.body], space.cell);
  const Vec3 normal = face.wall_normal.xyz();
  if (Square(normal) == 0 || std::abs(normal[face.axis]) > 0.999) return static_cast<float>(speed);
  const Twist& twist = grid.twists[face.body];
  double sum = 0, count = 0;
  for (const uint32_t cell : {grid.blocks.Neighbor(face.cell, face.axis, 0), face.cell}) {
    if (!Grid::Has(grid.is_wet, cell)) continue;
    const auto [x, y, z] = grid.blocks.CoordinatesOf(cell);
    Vec3 wall = twist.velocity / space.cell;
    if (face.body < bodies.size())
      wall += Cross(twist.spin,
                    Vec3{x + 0.5, y + 0.5, z + 0.5} - space.ToGrid(bodies[face.body].motion.pose.position));
    Vec3 slip;
    for (int axis = 0; axis < 3; ++axis) {
      const uint32_t upper = grid.blocks.Neighbor(cell, axis, 1);
      const double low = grid.room[cell].open[axis], high = grid.room[upper].open[axis];
      if (low + high > 0)
        slip[axis] = (low * grid.faces[axis][cell][kVelocity] + high * grid.faces[axis][upper][kVelocity]) /
                         (low + high) -
                     wall[axis];
    }
    sum += slip[face.axis] - Dot(slip, normal) * normal[face.axis];
    ++count;
  }
  return static_cast<float>(speed + sum / count);
}

void ReceiveOnThinWalls(const Space& space, const Grid& grid, const Boundaries& boundaries,
                        std::span<Collider> bodies) {
  for (const MeteredVector<BodyFace>& faces : grid.body_faces) {
    YieldPoint(5 + 20 * faces.size());
    for (const BodyFace& face : faces) {
      if (face.only_side != 0 || !Grid::Has(grid.is_thin_wall[face.axis], face.cell) ||
          face.body >= bodies.size() || boundaries.IsLoose(face.body) ||
          !(Grid::Has(grid.is_wet, face.cell) ||
            Grid::Has(grid.is_wet, grid.blocks.Neighbor(face.cell, face.axis, 0))))
        continue;
      // What follows from the body's own acceleration is the inertia of its lining.
      const double gain =
          2 * SpeedAt(face, grid.twists[face.body] - bodies[face.body].motion.twist(), space.cell);
      Impulse jacobian = {{}, face.lever.xyz()};
      jacobian.linear[face.axis] = 1 / space.cell;
      bodies[face.body].received += space.unit_energy * grid.sums[face.cell].faces[face.axis].mass *
                                    (gain - grid.faces[face.axis][face.cell][kChange]) * jacobian;
    }
  }
}

std::vector<std::pair<uint32_t, Drag>> CarryLinings(const Space& space, std::span<const Collider> bodies,
                                                    const Grid& grid, const Leapfrog& leap,
                                                    std::span<Impulse> impulses) {
  std::map<uint32_t, Drag> inertias;
  for (const MeteredVector<BodyFace>& faces : grid.body_faces) {
    YieldPoint(5 + 20 * faces.size());
    for (const BodyFace& face : faces) {
      double mass = 0;
      for (int side = 0; side < 2; ++side) {
        if (face.linings[side] == 0) continue;
        const Grid::Center& center =
            grid.centers[side == 0 ? grid.blocks.Neighbor(face.cell, face.axis, 0) : face.cell];
        mass += center.is_wet() ? center.density * face.linings[side] : 0;
      }
      if (mass == 0) continue;
      Impulse jacobian = {{}, face.lever.xyz()};
      jacobian.linear[face.axis] = 1 / space.cell;

      // The body's velocity is known half a substep before the mean that is solved for.
      const double inertia = space.unit_energy * mass * leap.kick / (leap.drift / 2);
      impulses[face.body] += (space.unit_energy * mass * leap.kick * space.gravity[face.axis] +
                              inertia * Dot(jacobian, bodies[face.body].motion.twist())) *
                             jacobian;
      Drag& sum = inertias[face.body];
      sum[face.axis] += inertia / space.cell * jacobian;
      for (int axis = 0; axis < 3; ++axis) sum[3 + axis] += inertia * jacobian.angular[axis] * jacobian;
    }
  }
  return {inertias.begin(), inertias.end()};
}

}  // namespace orrery::flip
