// What a tank will cost, found without making its particles.
#include <algorithm>
#include <cmath>

#include "server/physics/liquid/body_contacts.h"
#include "server/physics/liquid/liquid.h"
#include "server/physics/liquid/particles.h"
#include "server/physics/liquid/substep_size.h"
#include "server/physics/math/elementary.h"
#include "server/physics/particles/cell_sort.h"
#include "server/physics/particles/lattice.h"
#include "server/physics/particles/neighbor_lists.h"

namespace orrery {
namespace {

static_assert(kMaxLiquidParticles <= NeighborLists::kMaxPoints);

constexpr double kFixedBytes = 256 << 10;
constexpr double kBytesPerParticle =
    liquid::Particles::kBytesEach + CellSort::kBytesPerPoint + NeighborLists::kBytesPerPoint;

// Each fill counts as the part of its bounding box that is inside the tank.
liquid::Motion StartingMotion(const TankDef& tank, const std::vector<std::vector<double>>& particles) {
  const double gravity = Norm(tank.gravity);
  const Vec3 down = gravity > 0 ? tank.gravity / gravity : Vec3();
  double fastest = 0, count = 0, height = 0, height2 = 0;
  for (size_t i = 0; i < tank.liquids.size(); ++i) {
    for (size_t j = 0; j < tank.liquids[i].fills.size(); ++j) {
      if (particles[i][j] == 0) continue;
      const Fill& fill = tank.liquids[i].fills[j];
      Aabb box = BoundsOf(fill.region);
      double variance = 0;
      for (int axis = 0; axis < 3; ++axis) {
        box.min[axis] = std::max(box.min[axis], tank.domain.min[axis]);
        box.max[axis] = std::min(box.max[axis], tank.domain.max[axis]);
        variance += math::Squared((box.max[axis] - box.min[axis]) * down[axis]) / 12;
      }
      for (int corner = 0; corner < 8; ++corner) {
        Vec3 point;
        for (int axis = 0; axis < 3; ++axis)
          point[axis] = (corner >> axis & 1) != 0 ? box.max[axis] : box.min[axis];
        fastest = std::max(fastest,
                           Norm(fill.velocity + Cross(fill.angular_velocity, point - CenterOf(fill.region))) +
                               fill.field.fastest);
      }
      const double middle = Dot(CenterOf(box) - tank.domain.min, down);
      count += particles[i][j];
      height += particles[i][j] * middle;
      height2 += particles[i][j] * (middle * middle + variance);
    }
  }
  if (count == 0) return {};
  const double variance = std::max(height2 / count - math::Squared(height / count), 0.0);
  return {fastest / tank.spacing, std::max(std::sqrt(12 * variance) / tank.spacing, 1.0)};
}

}  // namespace

TankEstimate EstimateTank(const TankDef& tank) {
  const Lattice::SiteCounts sites =
      CountFreePlaces(LatticeOf(tank), RegionsOf(tank), tank.bodies, ClearanceOf(tank), tank.occupied);
  TankEstimate estimate{.exact = sites.exact, .bytes = kFixedBytes, .bytes_each = kBytesPerParticle};
  if (!tank.bodies.empty()) estimate.metered_bytes_each = liquid::BodyContacts::kBytesPerParticle;
  estimate.bytes_each += estimate.metered_bytes_each;
  auto places = sites.places.begin();
  for (const LiquidDef& liquid : tank.liquids) {
    const auto first = places;
    std::advance(places, liquid.fills.size());
    estimate.particles.emplace_back(first, places);
  }
  for (const double count : sites.places) estimate.bytes += count * estimate.bytes_each;
  liquid::Motion motion = StartingMotion(tank, estimate.particles);
  for (const LiquidDef& liquid : tank.liquids) {
    for (const EmitterDef& emitter : liquid.emission.emitters)
      motion.fastest = std::max(motion.fastest, emitter.speed / tank.spacing);
  }
  estimate.fastest = tank.spacing * motion.fastest;
  estimate.substep = LongestSubstep(liquid::Tank(tank), motion);
  return estimate;
}

}  // namespace orrery
