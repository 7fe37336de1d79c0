// Keeps particles out of the walls and the bodies, which the grid's flow does only roughly.
#include <algorithm>

#include "server/physics/liquid/flip/solids.h"

namespace orrery::flip {
namespace {

void CollideWithBody(const Space& space, const ColliderSet& bodies, uint32_t body, double h, const Aabb& box,
                     Mask wet, std::span<const Particle> before, std::span<Particle> particles, Hits& hits) {
  const ColliderMotion &then = bodies.colliders()[body].motion, now = then.After(h);
  const Pose into_then = then.pose.Inverse(), into_now = now.pose.Inverse();
  const SurfaceQuery& surface = bodies.SurfaceOf(body);
  const double gap = kTuning.gap * space.cell, travel = h * bodies.colliders()[body].FastestSpeed();
  const SurfaceQuery::Items items =
      surface.Gather(into_now * CenterOf(box), BoxReach(into_now.rotation.Matrix(), (box.max - box.min) / 2),
                     travel + space.cell);
  if (items.empty()) return;

  Impulse received;
  for (size_t i = 0; i < particles.size(); ++i) {
    Particle& particle = particles[i];
    const Vec3 from = into_then * space.ToWorld(before[i].position.xyz());
    const Vec3 to = into_now * space.ToWorld(particle.position.xyz()),
               end = surface.Slide(items, from, to, gap);
    if (Square(end - to) < 1e-12 * gap * gap) continue;
    const Vec3 point = now.pose * end, normal = now.pose.rotation * Unit(end - to);
    particle.position = ToFloat3(space.ToGrid(point));

    // In the liquid, the pressure has done this already.
    const Float3& start = before[i].position;
    const int cell = static_cast<int>(start.x) % 4 + 4 * (static_cast<int>(start.y) % 4) +
                     16 * (static_cast<int>(start.z) % 4);
    if ((wet & SparseBlocks::BitOf(cell)) != 0) continue;
    const double approach =
        std::max(Dot(now.VelocityAt(point) - space.cell * particle.velocity.xyz(), normal), 0.0);
    particle.velocity = ToFloat3(particle.velocity.xyz() + approach / space.cell * normal);
    const double density = space.unit_density * space.densities[space.LiquidOf(particle.id)];
    const double mass = density * space.cell * space.cell * space.cell / 8;
    received += Impulse::At(point - now.pose.position, -mass * approach * normal);
  }
  if (Square(received.linear) > 0) hits.emplace_back(body, received);
}

}  // namespace

void Collide(const Space& space, const ColliderSet& bodies, double h, Mask wet,
             std::span<const Particle> before, std::span<Particle> particles, Hits& hits) {
  if (!bodies.colliders().empty()) {
    Aabbf bounds = Aabbf::Empty();
    for (size_t i = 0; i < particles.size(); ++i)
      bounds = bounds.Including(before[i].position).Including(particles[i].position);
    const Aabb box = {space.ToWorld(bounds.min.xyz()), space.ToWorld(bounds.max.xyz())};
    std::vector<uint32_t> near;
    bodies.FindNear(box.Grown(space.cell), near);
    for (const uint32_t body : near)
      CollideWithBody(space, bodies, body, h, box, wet, before, particles, hits);
  }

  const float low = Space::kLow + kTuning.gap;
  const Float3 high = {space.high.x - kTuning.gap, space.high.y - kTuning.gap, space.high.z - kTuning.gap};
  const auto confine = [&](float upper, float& position, float& velocity) {
    if (position > upper) {
      position = upper;
      velocity = std::min(velocity, 0.0f);
    } else if (!(position >= low)) {
      position = low;
      velocity = std::max(velocity, 0.0f);
    }
  };
  for (Particle& particle : particles) {
    confine(high.x, particle.position.x, particle.velocity.x);
    confine(high.y, particle.position.y, particle.velocity.y);
    confine(high.z, particle.position.z, particle.velocity.z);
  }
}

}  // namespace orrery::flip
