// Other solvers' grains in the liquid's projection.
//
// A solid counts as one more liquid of its own density, so the pressure gives it its buoyancy and its added
// mass. Within it, the flow keeps the solid's own divergence. On the faces at its rim the liquid slips past
// it, as below with no drag.
//
// Sand, ropes and point masses leave pores, and the liquid slips through those (Anderson and Jackson 1967;
// Tampubolon et al. 2017). On a face with the pores' share n, where the pressure's impulse has the slope G:
//
//   liquid:  rho n (u - u*) = -n G - sum of D (u - v)
//   grain:   m (v - v*)     = -V G + D (u - v)
//
// V is the grain's volume, and D its drag over the substep. Both velocities are eliminated, so the projection
// acts on the whole flow n u + sum of V v, with a conductance that becomes Darcy's in a bed. That is stable
// for any drag and any density.
#pragma once

#include "server/physics/linear/sparse_poisson.h"
#include "server/physics/liquid/flip/free_parts.h"
#include "server/physics/solver/grains.h"

namespace orrery::flip {

class ImmersedGrains {
 public:
  explicit ImmersedGrains(const Space& space) : space_(space) {}

  bool empty() const { return samples_.empty(); }
  bool has_solids() const { return has_solids_ && !empty(); }

  // The stages of a substep, in order. The first returns the keys of the blocks that solids need.
  MeteredVector<uint64_t> Start(std::span<Immersed> grains, const Leapfrog& leap);

  // Before the surface is found: counts solids as liquid, and the liquid by the room that the pores leave it.
  void Displace(Grid& grid, Executor& executor);

  // After the faces have their velocities: makes those the whole flow, and fills in `mobilities`.
  void Mix(const Leapfrog& leap, Grid& grid, Executor& executor);

  // Corrects the right-hand sides within solids.
  void Amend(const Grid& grid, std::span<float> inflow, std::span<float> excess, Executor& executor) const;

  // Shuts solids out of the rows, for the solve that evens out the particles. That does not move the solids,
  // so it must not send liquid through them.
  void Seal(const Grid& grid, std::span<linear::SparsePoisson::Row> rows, Executor& executor) const;

  // After the projection: gives the faces the liquid's own velocity again, and the grains their changes.
  void Separate(Grid& grid, Executor& executor);

  void Charge(FreeParts& parts) const;

  // Moves a block's particles out of solids. `before` has them as they were at the start of the substep.
  void Expel(const Grid& grid, uint32_t block, std::span<const Particle> before,
             std::span<Particle> particles) const;

 private:
  // A grain, or a part of one that is larger than a particle. All is in the units of Space.
  struct Sample {
    Vec3 place, velocity;
    double mass, volume, share;
    uint32_t grain, block;
    bool is_solid;
    Vec3 drag, change;
  };

  // With w for a sample's weight there, and K = 1 / (m + D).
  struct Face {
    // The share of it that is open to the particles' shift. A trace is left, so that no row is empty.
    float Passage() const { return std::max(1 - 2 * solid_volume, 0.01f); }

    float solid_mass, solid_momentum, solid_volume;
    float solid_speed;                 // What the solid is taken to have with no pressure.
    float volume;                      // Of the other grains, for which the rest is.
    float held, held_momentum;         // The sums of w K D m, and of w K D m v.
    float dragged, yielding, carried;  // The sums of w K D V, of w K V^2, and of w K V m v.
    float flow, speed, slope;          // The whole flow and the liquid's speed with no pressure; and then G.
    float conductance, gain;           // What a unit G takes from each of those two.
    bool has_liquid, is_projected;
    bool slips;  // Whether the liquid and a solid each have a velocity of their own.
  };

  struct Cell {
    // A lesser part of a solid only takes room from the liquid. Were it counted as liquid, the surface would
    // seem to stand higher beside it.
    bool is_solid() const { return solid_volume > 0.5f; }

    std::array<Face, 3> faces;
    float solid_mass, solid_volume, volume;
  };

  void Subdivide(uint32_t index);
  void MakeCells(Grid& grid);
  void KeepFromBodies(const Grid& grid, Sample& sample) const;
  const Cell& At(uint32_t cell) const {
    return cells_[slots_[cell / SparseBlocks::kCells] + cell % SparseBlocks::kCells];
  }
  Cell& At(uint32_t cell) {
    return cells_[slots_[cell / SparseBlocks::kCells] + cell % SparseBlocks::kCells];
  }

  // Calls visit(cell, weight) for the eight faces across an axis around a place, or for axis 3 the centres.
  template <typename Visit>
  void ForAround(const Grid& grid, uint32_t block, const Vec3& place, int axis, const Visit& visit) const;

  // No two at a time share a cell.
  void ForSamples(Executor& executor, absl::FunctionRef<void(Sample&)> visit);
  void ForCells(const Grid& grid, Executor& executor, absl::FunctionRef<void(uint32_t)> visit) const;

  void FindDrag(const Leapfrog& leap, const Grid& grid, Sample& sample) const;
  void SlipPastSolid(uint32_t cell, int axis, Grid& grid);
  void MixFace(uint32_t cell, int axis, Grid& grid);

  const Space& space_;
  std::span<Immersed> grains_;
  double ahead_ = 0;               // The share of the substep that the liquid's very first kick leaves out.
  MeteredVector<Sample> samples_;  // By block, once there is a grid.
  std::array<MeteredVector<std::pair<size_t, size_t>>, 8> colors_;  // Ranges of them.
  MeteredVector<size_t>
      slots_;  // For each block, its first cell. Those that no grain reaches share the first.
  MeteredVector<Cell> cells_;
  bool has_solids_ = false;
};

}  // namespace orrery::flip
