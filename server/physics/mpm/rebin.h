// Sorts particles that have strayed back into the tile whose middle they are in, and into their side's field.
#pragma once

#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "server/physics/mpm/particles.h"

namespace orrery::mpm {

// Planning allocates little, so that the memory for the new bins can be asked for in between.
class Rebinning {
 public:
  // `sides` has one for each slot, or none if all are 0. It must outlive this.
  Rebinning(const Particles& particles, std::span<const uint8_t> sides, Executor& executor);

  // It has bins, and no packets yet.
  const Particles& next() const { return next_; }

  // Particles from one bin keep their order, and bins merge in theirs. `spare` is scratch memory.
  void Apply(Particles& particles, Buffer<Packet>& spare, Executor& executor);

 private:
  // Those of a bin's particles that go to one of the 27 tiles around it, and to one side.
  struct Move {
    uint32_t target, count, first_slot;
  };

  void MoveBin(const Particles& particles, size_t bin, const Packet* from, Packet* to) const;

  std::span<const uint8_t> sides_;
  std::vector<absl::InlinedVector<Move, 8>> moves_;  // For each old bin.
  Particles next_;
};

}  // namespace orrery::mpm
