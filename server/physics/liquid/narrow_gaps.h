// Finds the narrow gaps between fixed bodies, and between those and the walls, that a liquid has to pass.
//
// A gap matters only if there is no wider way round it, so this is a widest-path search on a
// grid of nodes. It starts in the liquid, and keeps below the liquid's highest level. Its goals are the open
// spaces and the sinks. An edge's width is the shortest chord between two surfaces that face each other
// across it. So a corner, a thin wall, and the wedge under a ball are not gaps.
#pragma once

#include <optional>
#include <span>

#include "server/physics/liquid/liquid_def.h"

namespace orrery::liquid {

struct Gap {
  double width = HUGE_VAL;        // m
  Vec3 position;                  // Of its middle, m.
  std::array<uint32_t, 2> ids{};  // Of the bodies on its sides. The second may be kWall.

  static constexpr uint32_t kWall = UINT32_MAX;
};

// Returns the narrowest such gap that is less than `limit` metres wide. The work is bounded, so it may miss
// one that is oblique to the axes or inside a mesh, if that is narrower than the nodes are apart.
std::optional<Gap> FindNarrowGap(const TankDef& tank, std::span<Collider> fixed_bodies, double limit);

}  // namespace orrery::liquid
