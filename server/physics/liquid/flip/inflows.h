// Emitters as inflow boundaries. An opening closes the faces just ahead of it, and its flow enters the cells
// beyond them. Up to there it is a nozzle, which carries its particles along it at its own speed.
#pragma once

#include "server/physics/liquid/flip/grid.h"

namespace orrery::flip {

class Inflows {
 public:
  // Takes the emitters that are flowing now.
  Inflows(const Space& space, std::span<const EmittersAndSinks> emission, const ColliderSet& bodies);

  bool empty() const { return nozzles_.empty(); }

  // The liquid and the number in it of an inflow's emitter.
  std::pair<size_t, size_t> EmitterOf(size_t inflow) const { return nozzles_[inflow].emitter; }

  // Adds them to the grid's `twists` and `body_faces`, after the bodies. The surface must be known.
  void CloseFaces(Grid& grid) const;

  // Corrects the last h seconds of a block's particles, which `before` has as they were at their start.
  void Carry(const Index3& corner, double h, std::span<const Particle> before,
             std::span<Particle> particles) const;

 private:
  // Lengths are in cells.
  struct Nozzle {
    std::pair<size_t, size_t> emitter;
    Opening opening;
    Vec3 center, direction;
    double speed, radius;
  };

  const Space& space_;
  const ColliderSet& bodies_;
  std::vector<Nozzle> nozzles_;
};

}  // namespace orrery::flip
