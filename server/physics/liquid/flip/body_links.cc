#include "server/physics/liquid/flip/body_links.h"

namespace orrery::flip {

void BodyLinks::Find(const Grid& grid, std::span<const Collider> bodies) {
  const auto row_of = [&](uint32_t cell) {
    return Grid::Has(grid.is_wet, cell) ? grid.centers[cell].row : kDry;
  };
  links_.clear();
  for (const bool is_dynamic : {true, false}) {
    for (const MeteredVector<BodyFace>& faces : grid.body_faces) {
      YieldPoint(5 + 20 * faces.size());
      for (const BodyFace& face : faces) {
        if ((face.body < bodies.size() && bodies[face.body].is_dynamic()) != is_dynamic) continue;
        const Link link = {face.only_side > 0 ? kDry : row_of(grid.blocks.Neighbor(face.cell, face.axis, 0)),
                           face.only_side < 0 ? kDry : row_of(face.cell), face};
        if (link.lower != kDry || link.upper != kDry) links_.push_back(link);
      }
    }
    if (is_dynamic) dynamic_count_ = links_.size();
  }
}

}  // namespace orrery::flip
