// Keeps each particle on its own side of the sheets, which the grid's flow does only roughly.
//
// Spray has no pressure to push a sheet with. So it goes through the sheets' own substeps as a guest.
#pragma once

#include "server/physics/liquid/flip/grid.h"
#include "server/physics/liquid/flip/transfers.h"
#include "server/physics/solver/sheets.h"

namespace orrery::flip {

class SheetSides {
 public:
  explicit SheetSides(const Space& space) : space_(space) {}

  // Once the grid has its flow, and before the sheets move. `wet` holds the particles.
  void Start(DeformableBoundary& boundary, const Particles& particles, const Aabb& wet, const Grid& grid,
             const Leapfrog& leap, Executor& executor);

  // After both have moved. The spare particles must be those before. Returns the largest speed of the spray.
  double Finish(DeformableBoundary& boundary, Particles& particles, Executor& executor);

 private:
  Aabb BoxOf(std::span<const Particle> particles) const;

  const Space& space_;
  Aabb wet_;
  MeteredVector<Vec3> starts_;  // Of the sheets' points.
  MeteredVector<Guest> guests_;
  MeteredVector<uint32_t> places_;  // Of the guests among the particles.
};

}  // namespace orrery::flip
