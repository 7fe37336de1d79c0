// Other matter in the flow, as an immersed boundary with trilinear weights (Peskin 2002).
#pragma once

#include "server/physics/base/memory_meter.h"
#include "server/physics/grid/space.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/solver/air.h"

namespace orrery::grid {

class Anchors {
 public:
  Anchors(const Space& space, double density) : space_(space), cell_mass_(density * space.cell_volume) {}

  // For a coupling step of this length.
  void Set(std::span<Anchor> anchors, double duration);

  // Adds what h seconds of their lasting forces do.
  void Push(double h, const Fields& velocity) const;

  // Ends a substep of h seconds: drags the fluid towards them, and counts what it has had. `scratch` is
  // spoilt.
  void Pull(double h, const Fields& velocity, float* scratch, bool counts, Executor& executor);

  bool empty() const { return anchors_.empty(); }

 private:
  // The two sites around an anchor along one axis, as offsets in a field, and the weight of the second.
  struct Pair {
    std::array<ptrdiff_t, 2> offsets;
    float past;
    float free_share = 1;  // That of the two which no wall takes.
  };

  // For each axis: among the centres, and among the faces across it.
  using Stencil = std::array<std::array<Pair, 2>, 3>;

  template <typename Visit>
  static void ForSites(const Stencil& stencil, int sites, const Visit& visit);
  void Spread(const Stencil& stencil, const Vec3& impulse, const Fields& velocity) const;

  const Space& space_;
  const double cell_mass_;
  std::span<Anchor> anchors_;
  double duration_ = 0;
  MeteredVector<Stencil> stencils_;
};

}  // namespace orrery::grid
