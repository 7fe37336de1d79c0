// Keeps the momentum and the angular momentum of liquid that nothing holds.
//
// The grid finds the surface between its centres, so its cells there do not weigh just what their particles
// do. Forces within the liquid then have a small resultant, which shows in drops that are a few cells wide.
// For each connected part that touches no wall and only loose bodies, a rigid motion of it and those bodies
// takes that away again. It is a projection on the invariants (Hairer, Lubich and Wanner 2006, "Geometric
// Numerical Integration", section IV.4). Among dynamic bodies that joints or contacts hold, only its momentum
// is kept, so that they bear just its weight. On one that slides, that would feed the errors of its friction
// back.
#pragma once

#include "server/physics/liquid/flip/grid.h"
#include "server/physics/liquid/flip/transfers.h"
#include "server/physics/solver/boundaries.h"

namespace orrery::flip {

class FreeParts {
 public:
  explicit FreeParts(const Space& space) : space_(space) {}

  // Finds the parts once the grid has given the bodies these impulses.
  void Find(const Particles& particles, const Grid& grid, std::span<const Collider> bodies,
            const Boundaries& boundaries, std::span<const Impulse> impulses, const Leapfrog& leap,
            Executor& executor);

  // The liquid in a block has given other matter an impulse, in the units of Space; or has pushed on a pin.
  // Only its momentum is then kept, or nothing.
  void Charge(uint32_t block, const Vec3& impulse);
  void Hold(uint32_t block);

  // Sum a bin's particles before the grid acts on them, and after. Bins may be summed in parallel.
  void SumBefore(size_t bin, std::span<const Particle> particles) {
    if (slots_[bin] != kHeld) bins_[slots_[bin]].before = MomentsOf(particles);
  }
  void SumAfter(size_t bin, std::span<const Particle> particles, bool has_met_wall) {
    if (slots_[bin] == kHeld) return;
    bins_[slots_[bin]].after = MomentsOf(particles);
    bins_[slots_[bin]].has_met_wall = has_met_wall;
  }

  // Corrects the particles, and pushes the bodies. Returns the largest speed that it leaves a particle with.
  double Restore(Particles& particles, std::span<Collider> bodies, Executor& executor) const;

 private:
  static constexpr uint32_t kHeld = UINT32_MAX;

  // Sums over masses, about the grid's origin.
  struct Moments {
    void Add(double own_mass, const Vec3& place, const Vec3& velocity);
    void Add(const Moments& other);

    double mass = 0;
    Vec3 first, squares, products, momentum, angular_momentum;
  };
  struct FreeBin {
    uint32_t bin, part;
    Moments before, after;
    bool has_met_wall;
  };
  struct FreeBody {
    uint32_t body, part;
    Vec3 place;
    double mass;
    Impulse impulse;
  };

  struct Debt {
    Vec3 impulse;
    bool is_charged = false, is_held = false;
  };

  Moments MomentsOf(std::span<const Particle> particles) const;

  const Space& space_;
  Leapfrog leap_{};
  uint32_t parts_ = 0;
  MeteredVector<uint32_t> slots_;  // For each bin, its place in `bins_`.
  MeteredVector<FreeBin> bins_;
  std::vector<FreeBody> bodies_;
  MeteredVector<uint32_t> block_parts_;
  MeteredVector<Debt> debts_;  // For each part.
};

}  // namespace orrery::flip
