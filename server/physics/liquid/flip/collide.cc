// Keeps particles out of the walls and the bodies, which the grid's flow does only roughly.
#include <algorithm>

#include "server/physics/liquid/flip/solids.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

// The share of its slip that a film one particle thick loses to a surface in h seconds.
double FilmDrag(const Space& space, const Particle& particle, double h) {
  const size_t liquid = space.LiquidOf(particle.id);
  const double diffusion = 12 * h * space.materials[liquid].viscosity / space.densities[liquid];
  return diffusion / (1 + diffusion);
}

// No body was nearer than this to a particle at the start of the substep, in cells.
float ClearanceAt(const Grid& grid, uint32_t block, const Float3& start) {
  const auto offset = [](float coordinate) {
    return coordinate - static_cast<float>(static_cast<int>(coordinate)) - 0.5f;
  };
  const float x = offset(start.x), y = offset(start.y), z = offset(start.z);
  return grid.room[Grid::CellOf(block, start)].clearance - std::sqrt(x * x + y * y + z * z);
}

// Slows spray along a wall that has just taken the speed `approach` from it.
void RubOnWall(const Space& space, double h, bool holds, float approach, const Particle& before, int axis,
               Particle& particle) {
  const double speed = Norm(particle.velocity.xyz());
  const auto drag = static_cast<float>(
      holds ? FilmDrag(space, particle, h) : std::min(space.wall_friction * approach / (speed + 1e-30), 1.0));
  for (const int along : {(axis + 1) % 3, (axis + 2) % 3}) {
    particle.velocity[along] *= 1 - drag;
    particle.position[along] += drag * (before.position[along] - particle.position[along]);
  }
}

void CollideWithBody(const Space& space, const ColliderSet& bodies, uint32_t body, double h, const Aabb& box,
                     const Grid& grid, uint32_t block, std::span<const Particle> before,
                     std::span<Particle> particles, Hits& hits) {
  const ColliderMotion &then = bodies.colliders()[body].motion, now = then.After(h);
  const Pose into_now = now.pose.Inverse();
  const SurfaceQuery& surface = bodies.SurfaceOf(body);
  const double gap = kTuning.gap * space.cell, travel = h * bodies.colliders()[body].FastestSpeed();
  const SurfaceQuery::Items items =
      surface.Gather(into_now * CenterOf(box), BoxReach(into_now.rotation.Matrix(), (box.max - box.min) / 2),
                     travel + space.cell);
  if (items.empty()) return;
  const Mat3 axes_then = space.AxesOf(then.pose.rotation), axes_now = space.AxesOf(now.pose.rotation);
  const Vec3 center_then = space.ToGrid(then.pose.position), center_now = space.ToGrid(now.pose.position);
  const double outer = bodies.colliders()[body].reach + gap;
  YieldPoint(particles.size() * (5 + 5 * items.size()));

  for (size_t i = 0; i < particles.size(); ++i) {
    Particle& particle = particles[i];
    const Vec3 from = axes_then.Into(before[i].position.xyz() - center_then),
               to = axes_now.Into(particle.position.xyz() - center_now);
    const double travel_square = Square(to - from);
    if (Square(from) > 2 * (outer * outer + travel_square)) continue;
    const double reach = std::sqrt(travel_square) + gap;
    if (reach < space.cell * ClearanceAt(grid, block, before[i].position) ||
        surface.ProximityOf(items, from, reach, /*is_signed=*/false).distance >= reach)
      continue;
    Vec3 end = surface.Slide(items, from, to, gap);
    if (Square(end - to) < 1e-12 * gap * gap) continue;
    const Vec3 normal = Unit(end - to);
    if (!Grid::Has(grid.is_wet, Grid::CellOf(block, before[i].position))) {
      hits.push_back({&particle, body, now.pose * end, now.pose.rotation * normal});
      if (const double drag = FilmDrag(space, particle, h); drag > 0.01)
        end = surface.Slide(items, from, end + drag * (from - end), gap);
    }
    particle.position = ToFloat3(space.ToGrid(now.pose * end));
  }
}

}  // namespace

bool Collide(const Space& space, const ColliderSet& bodies, double h, const Grid& grid, uint32_t block,
             std::span<const Particle> before, std::span<Particle> particles, Hits& hits) {
  if (!bodies.colliders().empty()) {
    Aabbf bounds = Aabbf::Empty();
    for (size_t i = 0; i < particles.size(); ++i)
      bounds = bounds.Including(before[i].position).Including(particles[i].position);
    const Aabb box = {space.ToWorld(bounds.min.xyz()), space.ToWorld(bounds.max.xyz())};
    std::vector<uint32_t> near;
    bodies.FindNear(box.Grown(space.cell), near);
    for (const uint32_t body : near)
      CollideWithBody(space, bodies, body, h, box, grid, block, before, particles, hits);
  }

  const float low = Space::kLow + kTuning.gap;
  const Float3 high = {space.high.x - kTuning.gap, space.high.y - kTuning.gap, space.high.z - kTuning.gap};
  bool has_met_wall = false;
  const bool rubs = space.HasRoughWalls();
  for (size_t i = 0; i < particles.size(); ++i) {
    Particle& particle = particles[i];
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; ++axis) {
      float &position = particle.position[axis], &velocity = particle.velocity[axis];
      if (position >= low && position <= high[axis]) continue;
      const float side = position > high[axis] ? 1 : -1, approach = std::max(side * velocity, 0.0f);
      position = side > 0 ? high[axis] : low;
      velocity -= side * approach;
      particle.acceleration[axis] -= side * std::max(side * particle.acceleration[axis], 0.0f);
      has_met_wall = true;
      if (rubs && !Grid::Has(grid.is_wet, Grid::CellOf(block, before[i].position)))
        RubOnWall(space, h, space.holds[2 * axis + (side > 0 ? 1 : 0)], approach, before[i], axis, particle);
    }
  }
  return has_met_wall;
}

void ResolveHits(const Space& space, std::span<const Hit> hits, double h, std::span<Collider> bodies) {
  for (const auto& [particle, index, point, normal] : hits) {
    YieldPoint(100);
    Collider& body = bodies[index];
    const double mass = space.unit_density * space.densities[space.LiquidOf(particle->id)] * space.cell *
                        space.cell * space.cell / 8;
    const Vec3 slip = body.motion.VelocityAt(point) - space.cell * particle->velocity.xyz(),
               arm = point - body.motion.pose.position;
    const double approach = Dot(slip, normal);
    const Vec3 change =
        std::max(approach, 0.0) * normal + FilmDrag(space, *particle, h) * (slip - approach * normal);
    if (Square(change) == 0) continue;
    const Vec3 acceleration = particle->acceleration.xyz();
    particle->acceleration = ToFloat3(acceleration - std::min(Dot(acceleration, normal), 0.0) * normal);
    const Vec3 impulse = change / (1 / mass + body.InverseEffectiveMass(arm, Unit(change)));
    particle->velocity = ToFloat3(particle->velocity.xyz() + impulse / (mass * space.cell));
    body.Push(Impulse::At(arm, -impulse));
  }
}

}  // namespace orrery::flip
