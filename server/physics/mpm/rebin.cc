#include "server/physics/mpm/rebin.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "server/physics/parallel/yield.h"

namespace orrery::mpm {
namespace {

constexpr int kStay = 13, kDirections = 27;
using Tally = std::array<uint32_t, size_t{kDirections} * kSides>;

// -1, 0 or 1 tiles.
int Shift(float position) {
  return static_cast<int>(position >= kHomeReach) - static_cast<int>(position < -kHomeReach);
}

std::array<int, kPacketSize> TargetsOf(const Particles& particles, size_t index,
                                       std::span<const uint8_t> sides) {
  const Packet& packet = particles.state[index];
  std::array<int, kPacketSize> targets;
  for (size_t lane = 0; lane < kPacketSize; ++lane) {
    targets[lane] = kStay + Shift(packet[kPosition][lane]) + 3 * Shift(packet[kPosition + 1][lane]) +
                    9 * Shift(packet[kPosition + 2][lane]);
  }
  for (size_t lane = 0; lane < kPacketSize && !sides.empty(); ++lane)
    targets[lane] += kDirections * sides[index * kPacketSize + lane];
  return targets;
}

FieldKey NameOf(const Bin& from, uint32_t target) {
  Key tile = from.tile;
  for (int axis = 0; axis < 3; ++axis, target /= 3) tile += (target % 3) * KeyStep(axis) - KeyStep(axis);
  return {tile, FieldOf(PieceOf(from.field), target)};
}

}  // namespace

Rebinning::Rebinning(const Particles& particles, std::span<const uint8_t> sides, Executor& executor)
    : sides_(sides), moves_(particles.bins.size()) {
  executor.ForRanges(moves_.size(), 8 * kBinChunk, [&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index) {
      const Bin& bin = particles.bins[index];
      Tally counts = {};
      for (size_t done = 0; done < bin.count; done += kPacketSize) {
        const auto targets = TargetsOf(particles, bin.first + done / kPacketSize, sides);
        for (size_t lane = 0; lane < std::min<size_t>(kPacketSize, bin.count - done); ++lane)
          ++counts[targets[lane]];
      }
      for (uint32_t target = 0; target < counts.size(); ++target) {
        if (counts[target] > 0) moves_[index].push_back({target, counts[target], 0});
      }
    }
  });

  struct Arrival {
    auto operator<=>(const Arrival&) const = default;

    FieldKey name;
    uint32_t from, move;
  };
  std::vector<Arrival> arrivals;
  for (uint32_t from = 0; from < moves_.size(); ++from) {
    YieldPoint(100);
    for (uint32_t move = 0; move < moves_[from].size(); ++move)
      arrivals.push_back({NameOf(particles.bins[from], moves_[from][move].target), from, move});
  }
  std::ranges::sort(arrivals, Yielding());
  for (size_t first = 0, last = 0; first < arrivals.size(); first = last) {
    size_t count = 0;
    for (; last < arrivals.size() && arrivals[last].name == arrivals[first].name; ++last) {
      YieldPoint(20);
      Move& move = moves_[arrivals[last].from][arrivals[last].move];
      move.first_slot = next_.packets * kPacketSize + count;
      count += move.count;
    }
    next_.AddBin(arrivals[first].name, particles.bins[arrivals[first].from].material, count);
  }
}

void Rebinning::MoveBin(const Particles& particles, size_t index, const Packet* from, Packet* to) const {
  const Bin& bin = particles.bins[index];
  Tally slots;
  for (const Move& move : moves_[index]) slots[move.target] = move.first_slot;
  for (size_t done = 0; done < bin.count; done += kPacketSize) {
    Packet packet = from[bin.first + done / kPacketSize];
    const auto targets = TargetsOf(particles, bin.first + done / kPacketSize, sides_);
    for (int axis = 0; axis < 3 && from == particles.state.data(); ++axis) {
      for (float& position : packet.field[kPosition + axis])
        position -= static_cast<float>(kBlockSide * Shift(position));
    }
    for (size_t lane = 0; lane < std::min<size_t>(kPacketSize, bin.count - done); ++lane) {
      const uint32_t slot = slots[targets[lane]]++;
      for (int field = 0; field < kFields; ++field)
        std::memcpy(&to[slot / kPacketSize][field][slot % kPacketSize], &packet[field][lane], sizeof(float));
    }
  }
}

void Rebinning::Apply(Particles& particles, Buffer<Packet>& spare, Executor& executor) {
  // The state goes last, since its positions tell where all go.
  for (Buffer<Packet>* const packets : {&particles.motion, &particles.state}) {
    if (spare.size() < next_.packets) {
      spare = {};  // The new one can then take its place.
      spare = Buffer<Packet>::Dense(CapacityFor(next_.packets));
    }
    executor.ForRanges(next_.bins.size(), 1024, [&](size_t begin, size_t end) {
      for (size_t index = begin; index < end; ++index)
        spare[next_.bins[index].first + PacketsFor(next_.bins[index].count) - 1] = {};
    });
    executor.ForRanges(moves_.size(), 4 * kBinChunk, [&](size_t begin, size_t end) {
      for (size_t index = begin; index < end; ++index)
        MoveBin(particles, index, packets->data(), spare.data());
    });
    std::swap(*packets, spare);
  }
  particles.bins = std::move(next_.bins);
  particles.packets = next_.packets;
}

}  // namespace orrery::mpm
