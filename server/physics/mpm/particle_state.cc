// The particles in a snapshot.
#include <tuple>

#include "server/physics/mpm/particles.h"

namespace orrery::mpm {
namespace {

// Returns their packets.
size_t CheckBins(const std::vector<Bin>& bins, const Space& space,
                 const std::vector<EmittersAndSinks>& emission) {
  size_t packets = 0;
  std::vector<size_t> counts(emission.size());
  for (size_t i = 0; i < bins.size(); ++i) {
    const Bin& bin = bins[i];
    Archive::Insist(
        bin.material < emission.size() && bin.count > 0 && bin.first == packets && bin.tile < KeyStep(3),
        "bins");
    Archive::Insist(
        i == 0 || std::tie(bins[i - 1].tile, bins[i - 1].material) < std::tie(bin.tile, bin.material),
        "bins");
    packets += PacketsFor(bin.count);
    counts[bin.material] += bin.count;
    for (int axis = 0; axis < 3; ++axis)
      Archive::Insist(space.WallIn(bin.tile, 2 * axis + 1) >= -kTileReach, "bins");
  }
  for (size_t material = 0; material < emission.size(); ++material)
    Archive::Insist(counts[material] == emission[material].count(), "bins");
  return packets;
}

bool IsFinite(const Packet& packet, int fields) {
  std::array<float, kPacketSize> zeros = {};
  for (int field = 0; field < fields; ++field) {
    for (size_t lane = 0; lane < kPacketSize; ++lane) zeros[lane] += 0 * packet[field][lane];
  }
  return IsSane(zeros);
}

void CheckBin(const Bin& bin, const Particles& particles, const Space& space,
              EmittersAndSinks::IdCheck& roll) {
  for (size_t done = 0; done < bin.count; done += kPacketSize) {
    const size_t packet = bin.first + done / kPacketSize,
                 lanes = std::min<size_t>(kPacketSize, bin.count - done);
    const Packet& state = particles.state[packet];
    Archive::Insist(IsFinite(state, kId), "state");
    Archive::Insist(IsFinite(particles.motion[packet], kFields), "motion");
    for (int axis = 0; axis < 3; ++axis) {
      const float low = std::max(space.WallIn(bin.tile, 2 * axis) - 1e-3f, -kTileReach),
                  high = std::min(space.WallIn(bin.tile, 2 * axis + 1) + 1e-3f, kTileReach);
      for (size_t lane = 0; lane < kPacketSize; ++lane) {
        const float position = state[kPosition + axis][lane];
        Archive::Insist(lane < lanes ? position >= low && position <= high : std::abs(position) <= kTileReach,
                        "state");
      }
    }
    for (size_t lane = 0; lane < lanes; ++lane) Archive::Insist(roll.Call(state.Id(lane)), "state");
  }
}

}  // namespace

void Particles::VisitState(Archive& archive, const Space& space,
                           const std::vector<EmittersAndSinks>& emission,
                           absl::FunctionRef<void(size_t packets)> make_room, Executor& executor) {
  size_t count = 0;
  for (const EmittersAndSinks& own : emission) count += own.count();
  archive.List("bins", bins, count);
  if (!archive.is_hashing()) packets = CheckBins(bins, space, emission);
  if (archive.is_loading()) make_room(packets);
  if (packets > capacity) {
    capacity = CapacityFor(packets);
    for (Buffer<Packet>* buffer : {&state, &motion}) *buffer = Buffer<Packet>::Dense(capacity);
  }
  archive.Block("state", std::span(state.data(), packets));
  archive.Block("motion", std::span(motion.data(), packets));
  if (archive.is_hashing()) return;

  std::vector<EmittersAndSinks::IdCheck> id_checks(emission.begin(), emission.end());
  for (const Bin& bin : bins) {
    executor.Yield();
    CheckBin(bin, *this, space, id_checks[bin.material]);
  }
}

}  // namespace orrery::mpm
