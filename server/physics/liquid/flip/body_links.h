// How the bodies' faces enter the pressure's equations (Batty et al. 2007): the matrix J, which gives the
// flow into each wet cell from the bodies' velocities, and its transpose, which gives their impulses from the
// pressure.
#pragma once

#include "server/physics/liquid/flip/grid.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {

class BodyLinks {
 public:
  static constexpr uint32_t kDry = UINT32_MAX;

  // A body's face with a wet cell on at least one side.
  struct Link {
    uint32_t lower, upper;  // Rows, or kDry.
    BodyFace face;
  };

  explicit BodyLinks(const Space& space) : space_(space) {}

  void Find(const Grid& grid, std::span<const Collider> bodies);

  std::span<const Link> all() const { return links_; }
  std::span<const Link> dynamic() const { return all().first(dynamic_count_); }

  // Adds the pressure's impulses, in SI units.
  template <typename Real>
  void AddImpulses(std::span<const Link> links, const Real* pressure, std::span<Impulse> impulses) const {
    const double linear = space_.unit_energy / space_.cell, angular = space_.unit_energy;
    YieldPoint(5 * links.size());
    for (const auto& [lower, upper, face] : links) {
      const double push =
          face.share * ((lower == kDry ? 0 : pressure[lower]) - (upper == kDry ? 0 : pressure[upper]));
      impulses[face.body].linear[face.axis] += linear * push;
      impulses[face.body].angular += angular * push * face.lever.xyz();
    }
  }

  // Adds `factor` times the flow into each row's cell.
  template <typename Real>
  void AddInflow(std::span<const Link> links, std::span<const Twist> twists, Real factor,
                 Real* inflow) const {
    YieldPoint(5 * links.size());
    for (const auto& [lower, upper, face] : links) {
      const auto flux =
          static_cast<Real>(factor * face.share * SpeedAt(face, twists[face.body], space_.cell));
      if (lower != kDry) inflow[lower] -= flux;
      if (upper != kDry) inflow[upper] += flux;
    }
  }

 private:
  const Space& space_;
  MeteredVector<Link> links_;  // Those of dynamic bodies come first.
  size_t dynamic_count_ = 0;
};

}  // namespace orrery::flip
