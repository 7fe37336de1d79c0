#include "server/physics/mpm/rebin.h"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "server/physics/parallel/yield.h"

namespace orrery::mpm {
namespace {

constexpr int kStay = 13;

// -1, 0 or 1 tiles.
int Shift(float position) {
  return static_cast<int>(position >= kHomeReach) - static_cast<int>(position < -kHomeReach);
}

std::array<int, kPacketSize> Directions(const Packet& packet) {
  std::array<int, kPacketSize> directions;
  for (size_t lane = 0; lane < kPacketSize; ++lane) {
    directions[lane] = kStay + Shift(packet[kPosition][lane]) + 3 * Shift(packet[kPosition + 1][lane]) +
                       9 * Shift(packet[kPosition + 2][lane]);
  }
  return directions;
}

Key Neighbor(Key tile, int direction) {
  for (int axis = 0; axis < 3; ++axis, direction /= 3)
    tile += (direction % 3) * KeyStep(axis) - KeyStep(axis);
  return tile;
}

struct Move {
  Key tile;
  uint32_t material, from;
  int direction;
};

void MoveBin(const Bin& bin, const Packet* from, std::array<uint32_t, 27>& slots, Packet* to) {
  for (size_t done = 0; done < bin.count; done += kPacketSize) {
    Packet packet = from[bin.first + done / kPacketSize];
    const std::array<int, kPacketSize> directions = Directions(packet);
    for (int axis = 0; axis < 3; ++axis) {
      for (float& position : packet.field[kPosition + axis])
        position -= static_cast<float>(kBlockSide * Shift(position));
    }
    for (size_t lane = 0; lane < std::min<size_t>(kPacketSize, bin.count - done); ++lane) {
      const uint32_t slot = slots[directions[lane]]++;
      for (int field = 0; field < kFields; ++field)
        std::memcpy(&to[slot / kPacketSize][field][slot % kPacketSize], &packet[field][lane], sizeof(float));
    }
  }
}

}  // namespace

Rebinning::Rebinning(const Particles& particles, Executor& executor) : slots_(particles.bins.size()) {
  executor.ForRanges(slots_.size(), 8 * kBinChunk, [&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index) {
      const Bin& bin = particles.bins[index];
      for (size_t done = 0; done < bin.count; done += kPacketSize) {
        const auto directions = Directions(particles.state[bin.first + done / kPacketSize]);
        for (size_t lane = 0; lane < std::min<size_t>(kPacketSize, bin.count - done); ++lane)
          ++slots_[index][directions[lane]];
      }
    }
  });

  // The moves in one direction are in order already, so merging the 27 lists sorts them.
  const auto by_target = [](const Move& a, const Move& b) {
    return std::tie(a.tile, a.material) < std::tie(b.tile, b.material);
  };
  std::array<std::vector<Move>, 27> lists;
  for (uint32_t index = 0; index < slots_.size(); ++index) {
    YieldPoint(100);
    const Bin& bin = particles.bins[index];
    for (int direction = 0; direction < 27; ++direction) {
      if (slots_[index][direction] > 0)
        lists[direction].push_back({Neighbor(bin.tile, direction), bin.material, index, direction});
    }
  }
  for (size_t width = 1; width < lists.size(); width *= 2) {
    for (size_t first = 0; first + width < lists.size(); first += 2 * width) {
      executor.Yield();
      std::vector<Move> merged(lists[first].size() + lists[first + width].size());
      std::ranges::merge(lists[first], std::exchange(lists[first + width], {}), merged.begin(), by_target);
      lists[first] = std::move(merged);
    }
  }

  for (const Move& move : lists[0]) {
    YieldPoint(20);
    if (bins_.empty() || bins_.back().tile != move.tile || bins_.back().material != move.material)
      bins_.push_back({move.tile, move.material, 0, packets_});
    Bin& bin = bins_.back();
    bin.count += std::exchange(slots_[move.from][move.direction], bin.first * kPacketSize + bin.count);
    packets_ = bin.first + PacketsFor(bin.count);
  }
}

void Rebinning::Apply(Particles& particles, Executor& executor) {
  const bool grows = packets_ > particles.capacity;
  if (grows) {
    particles.capacity = CapacityFor(packets_);
    particles.motion = Buffer<Packet>::Dense(particles.capacity);
  }
  Packet* const to = particles.motion.data();
  executor.ForRanges(bins_.size(), 1024, [&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index)
      to[bins_[index].first + PacketsFor(bins_[index].count) - 1] = {};
  });
  executor.ForRanges(slots_.size(), 4 * kBinChunk, [&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index)
      MoveBin(particles.bins[index], particles.state.data(), slots_[index], to);
  });
  std::swap(particles.state, particles.motion);
  if (grows) particles.motion = Buffer<Packet>::Dense(particles.capacity);
  particles.bins = std::move(bins_);
  particles.packets = packets_;
}

}  // namespace orrery::mpm
