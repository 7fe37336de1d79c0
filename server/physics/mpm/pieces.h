// Which particles belong together. A piece is a material, or those fills of a solid that join each other.
#pragma once

#include <cstdint>
#include <vector>

#include "server/physics/mpm/mpm_def.h"
#include "server/physics/particles/collider_set.h"

namespace orrery::mpm {

class Pieces {
 public:
  Pieces(const MpmDef& def, const ColliderSet& collider_set);

  uint32_t size() const { return static_cast<uint32_t>(materials_.size()); }
  uint32_t MaterialOf(uint32_t piece) const { return materials_[piece]; }

  // Fills count through all materials.
  uint32_t OfFill(size_t fill) const { return fills_[fill].piece; }
  uint32_t FirstId(size_t fill) const { return fills_[fill].first_id; }

  // What emitters add joins the material's first piece.
  uint32_t OfParticle(uint32_t material, uint32_t id) const;

 private:
  struct FillIds {
    uint32_t first_id = 0, end_id = 0, piece = 0;
  };

  std::vector<uint32_t> materials_;
  std::vector<FillIds> fills_;
  std::vector<uint32_t> first_fills_, first_pieces_;  // For each material. The former has one more.
};

}  // namespace orrery::mpm
