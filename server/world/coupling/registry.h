// The one list of how each kind of matter meets each other kind. The table in docs/coupling.md and the test
// of all pairs are made from it.
#pragma once

#include <span>

#include "server/physics/coupling/coupler.h"

namespace orrery {

// In the order in which they take a coupling step.
enum class MatterKind { kGridFluid, kPositionBased, kFlip, kPoints, kMpm, kSoft, kBodies };

// What the manual calls each.
inline constexpr auto kMatterNames =
    std::to_array<const char*>({"grid fluid", "`position_based` liquids", "`flip` liquids", "point masses",
                                "`mpm`", "ropes, cloth, soft bodies", "bodies"});
static_assert(kMatterNames.size() == static_cast<size_t>(MatterKind::kBodies) + 1);

struct Meeting {
  MatterKind first, second;  // In their order.
  // By what they act on each other. It is null for two that no scene can have together.
  const char* means;
  // The exchange itself gives the bodies to all matter, so those need none.
  std::array<std::unique_ptr<Coupler> (*)(Party& first, Party& second), 2> couplers = {};
};

// It has each pair of two kinds once.
std::span<const Meeting> Meetings();

}  // namespace orrery
