// Which faces of the grid lie in bodies, and how far the others are from them.
#pragma once

#include <vector>

#include "server/physics/base/memory_meter.h"
#include "server/physics/grid/space.h"
#include "server/physics/solver/collider.h"

namespace orrery::grid {

// Faces along x that lie in one body.
struct ClosedRun {
  ptrdiff_t at;
  int count;
  uint32_t body;       // its place in the list of colliders
  float speed, slope;  // the body's at the first face, and its gain from one to the next
};

// An open face beside closed ones.
//
// Its viscous term should see the body's surface, a share s of a cell away, and not the closed face behind
// it. That is the same as a drag towards the body's speed at the rate viscosity (1 / s - 1) / cell^2 (Luchini
// et al. 2025, J. Comput. Phys. 539:114245). It is second-order, and grows without a jump as a body comes
// near.
struct ImmersedFace {
  ptrdiff_t at;
  uint32_t body;
  float speed;  // that the body would have here
  float grip;   // that rate, over viscosity / finest^2
};

class Footprints {
 public:
  explicit Footprints(const Space& space) : space_(space) {}

  // Returns whether any face has opened or closed.
  bool Find(const std::vector<Collider>& colliders, Executor& executor);

  // Gives the closed faces the speeds that these motions have there.
  void SetSpeeds(std::span<const ColliderMotion> motions);

  // A face on a wall is not, and on a periodic axis the first and the last are the same.
  bool IsClosed(int axis, ptrdiff_t at) const { return !mask_.empty() && (mask_[at] >> axis & 1U) != 0; }

  // Whether nothing can flow through a face, for a body or for a wall.
  bool IsShut(int axis, const Index3& face) const;

  // Whether that holds for all of a cell's faces.
  bool IsSolid(const Index3& cell) const;

  // Whether a row has closed faces, or is beside one that has.
  bool IsNear(int j, int k) const {
    return !near_.empty() && near_[j + static_cast<size_t>(space_.n[1] + 1) * k] != 0;
  }

  size_t Bytes() const;

  // For each axis, in order of place. No face is listed twice.
  std::array<MeteredVector<ClosedRun>, 3> runs;
  std::array<MeteredVector<ImmersedFace>, 3> immersed_faces;

 private:
  class Search;

  void MarkRow(int j, int k);

  const Space& space_;
  std::vector<uint8_t> mask_, last_mask_, near_;
};

}  // namespace orrery::grid
