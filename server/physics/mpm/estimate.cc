#include "server/physics/mpm/footprint.h"
#include "server/physics/mpm/mpm.h"
#include "server/physics/mpm/substep_size.h"

namespace orrery::mpm {

Estimate EstimateMpm(const MpmDef& def) {
  const Space space(def);
  const Lattice::SiteCounts sites = CountFreePlaces(def.Places(), def.Regions(), def.bodies);
  Estimate estimate{.exact = sites.exact};
  // Emitters and sinks have all particles copied, and what they pour fills its tiles by a quarter.
  const bool has_emitters_or_sinks =
      std::ranges::any_of(def.materials, [](const MaterialDef& m) { return !m.emission.empty(); });
  estimate.metered_bytes_each = kContactBytesPerParticle;
  const double extra =
      (has_emitters_or_sinks ? 2.0 * sizeof(Packet) / kPacketSize + 4 : 0) + estimate.metered_bytes_each;
  const double share = 4.0 / (kBlockNodes * def.particles_per_cell);
  estimate.bytes_each = extra + Footprint(1.0 / kPacketSize + share, share, 2 * share);

  auto count = sites.places.begin();
  for (const MaterialDef& material : def.materials) {
    std::vector<double>& counts = estimate.particles.emplace_back();
    for (const Fill& fill : material.fills) {
      const double particles = counts.emplace_back(*count++);
      const Aabb bounds = BoundsOf(fill.region);
      const Vec3 size = Max(Min(bounds.max, def.box.max) - Max(bounds.min, def.box.min), Vec3());
      double bins = 1, blocks = 1;
      for (int axis = 0; axis < 3; ++axis) {
        const double tiles = std::ceil(size[axis] / space.cell[axis] / kBlockSide) + 1;
        bins *= tiles;
        blocks *= tiles + 1;
      }
      bins = std::min(bins, particles);
      estimate.bytes +=
          extra * particles + Footprint(particles / kPacketSize + bins, bins, std::min(blocks, 8 * bins));
    }
  }
  const std::vector<Material> materials(def.materials.begin(), def.materials.end());
  const SubstepLimit size = LongestSubstep(def, space, SurveyAtStart(def, materials));
  estimate.substep = size.seconds;
  estimate.cause = size.Describe();
  estimate.is_for_stiffness = !size.group.empty();
  return estimate;
}

}  // namespace orrery::mpm
