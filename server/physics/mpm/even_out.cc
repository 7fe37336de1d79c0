#include "server/physics/mpm/even_out.h"
#include "server/physics/mpm/tuning.h"

#include <algorithm>

namespace orrery::mpm {

void EvenOutVolumes(const Bin& bin, Particles& particles) {
  struct Sum {
    float volume, count;
  };
  std::array<Sum, kTileNodes> sums = {};

  const auto visit_all = [&](const auto& visit) {
    for (size_t done = 0; done < bin.count; done += kPacketSize) {
      Packet& packet = particles.state[bin.first + done / kPacketSize];
      std::array<int, kPacketSize> cells;
      for (size_t lane = 0; lane < kPacketSize; ++lane) {
        const auto along = [&](int axis) {
          return static_cast<int>(packet[kPosition + axis][lane] + kTileCenter);
        };
        cells[lane] = along(0) + kTileSide * (along(1) + kTileSide * along(2));
      }
      for (size_t lane = 0; lane < std::min<size_t>(kPacketSize, bin.count - done); ++lane) {
        if (packet[kVolume][lane] < kTuning.volume_averaging_cutoff)
          visit(packet[kVolume][lane], sums[cells[lane]]);
      }
    }
  };
  visit_all([](float volume, Sum& sum) { sum = {sum.volume + volume, sum.count + 1}; });
  visit_all([](float& volume, const Sum& sum) { volume = sum.volume / sum.count; });
}

}  // namespace orrery::mpm
