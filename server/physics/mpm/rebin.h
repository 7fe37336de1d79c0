// Sorts particles that have strayed back into the tile whose middle they are in.
#pragma once

#include <vector>

#include "server/physics/mpm/particles.h"

namespace orrery::mpm {

// Planning allocates little, so that the memory for the new bins can be asked for in between.
class Rebinning {
 public:
  Rebinning(const Particles& particles, Executor& executor);

  const std::vector<Bin>& bins() const { return bins_; }
  size_t packets() const { return packets_; }

  // Particles from one bin keep their order, and bins merge in theirs. The particles' motion is lost.
  void Apply(Particles& particles, Executor& executor);

 private:
  // For each old bin, and each of the 27 tiles around it: the number that go there, and then the first's
  // place.
  std::vector<std::array<uint32_t, 27>> slots_;
  std::vector<Bin> bins_;
  size_t packets_ = 0;
};

}  // namespace orrery::mpm
