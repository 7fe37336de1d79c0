#include "server/world/coupling/registry.h"

namespace orrery {
namespace {

using enum MatterKind;

constexpr auto kMeetings = std::to_array<Meeting>({
    {kGridFluid, kPositionBased, "drag, displacement", {CoupleGrainsInAir}},
    {kGridFluid, kFlip, "drag, displacement", {CoupleGrainsInAir}},
    {kGridFluid, kPoints, "drag, buoyancy", {CoupleGrainsInAir}},
    {kGridFluid, kMpm, "drag, displacement", {CoupleGrainsInAir}},
    {kGridFluid, kSoft, "pressure, drag", {CoupleGrainsInAir, CoupleSheetsInAir}},
    {kGridFluid, kBodies, "pressure, no slip"},
    {kPositionBased, kFlip, nullptr},
    {kPositionBased, kPoints, "drag, buoyancy", {CoupleGrainsInLiquid}},
    {kPositionBased, kMpm, "contact, seepage", {CoupleGrainsInLiquid}},
    {kPositionBased, kSoft, "contact, drag", {CoupleGrainsInLiquid, HostOnSheets}},
    {kPositionBased, kBodies, "pressure, no slip"},
    {kFlip, kPoints, "drag, buoyancy", {CoupleGrainsInLiquid}},
    {kFlip, kMpm, "pressure, seepage", {CoupleGrainsInLiquid}},
    {kFlip, kSoft, "pressure, drag", {CoupleGrainsInLiquid, LendSheets}},
    {kFlip, kBodies, "pressure, no slip"},
    {kPoints, kMpm, "contact", {HostAsBalls}},
    {kPoints, kSoft, "contact", {HostOnSheets}},
    {kPoints, kBodies, "contact"},
    {kMpm, kSoft, "contact", {LendSheets}},
    {kMpm, kBodies, "contact"},
    {kSoft, kBodies, "contact, ties"},
});

constexpr bool HasEachPair() {
  size_t row = 0;
  for (size_t first = 0; first < kMatterNames.size(); ++first) {
    for (size_t second = first + 1; second < kMatterNames.size(); ++second, ++row) {
      if (row == kMeetings.size() || kMeetings[row].first != MatterKind(first) ||
          kMeetings[row].second != MatterKind(second))
        return false;
    }
  }
  return row == kMeetings.size();
}
static_assert(HasEachPair(), "a kind of matter must say how it meets each of the others");

}  // namespace

std::span<const Meeting> Meetings() { return kMeetings; }

}  // namespace orrery
