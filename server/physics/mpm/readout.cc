#include "server/physics/mpm/readout.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "server/physics/parallel/flush_denormals.h"
#include "server/physics/particles/material_group.h"

namespace orrery::mpm {
namespace {

constexpr size_t kChunk = 4 * kBinChunk;

struct Particle {
  const Packet &state, &motion;
  const Exchange& measures;
  size_t lane;
  Key tile;
  const Space& space;

  Vec3 Position() const { return space.ToWorld(tile, state.Position(lane)); }
  Vec3 Velocity() const { return motion.Vector(kVelocity, lane); }

  // Its own affine motion has the second moment of the splines, which is a quarter of a cell squared.
  MotionTotals Spin(double mass) const {
    MotionTotals totals;
    for (int axis = 0; axis < 3; ++axis) {
      Vec3 side;
      side[axis] = space.cell[axis];
      const Vec3 slope = motion.Vector(kSlope + 3 * axis, lane);
      totals.angular_momentum += mass / 4 * Cross(side, slope);
      totals.kinetic_energy += mass / 8 * Square(slope);
    }
    return totals;
  }
};

// Visits the material's particles in the bins from `begin` to `end`.
template <typename Visit>
void ForParticles(const Readout& readout, size_t material, bool with_measures, size_t begin, size_t end,
                  const Visit& visit) {
  const FlushDenormals flush;
  std::array<Packet, kBatch> copies;
  std::array<Exchange, kBatch> exchanges;
  for (size_t index = begin; index < end; ++index) {
    const Bin& bin = readout.particles.bins[index];
    for (size_t done = 0; bin.material == material && done < bin.count; done += kBatch * kPacketSize) {
      const size_t count = std::min(kBatch * kPacketSize, bin.count - done);
      const Packet* const state = &readout.particles.state[bin.first + done / kPacketSize];
      const Packet* const motion = &readout.particles.motion[bin.first + done / kPacketSize];
      for (size_t packet = 0; with_measures && packet < PacketsFor(count); ++packet) {
        copies[packet] = state[packet];
        exchanges[packet] = {};
      }
      if (with_measures)
        Respond(readout.materials[material], {.measures = true}, copies.data(), exchanges.data(),
                PacketsFor(count));
      for (size_t i = 0; i < count; ++i) {
        const size_t packet = i / kPacketSize;
        visit(Particle{state[packet], motion[packet], exchanges[packet], i % kPacketSize, bin.tile,
                       readout.space});
      }
    }
  }
}

std::array<float, 9> CauchyStress(const Particle& particle, double modulus) {
  constexpr std::array<int, 9> kEntries = {0, 3, 5, 3, 1, 4, 5, 4, 2};
  const double scale = modulus / particle.measures.volume_ratio[particle.lane];
  std::array<float, 9> stress;
  for (size_t i = 0; i < 9; ++i)
    stress[i] = static_cast<float>(scale * particle.measures.stress[kEntries[i]][particle.lane]);
  return stress;
}

struct Sums {
  EqualPoints points;
  MotionTotals spins;
  double energy = 0, volume = 0;

  void Add(const Sums& part) {
    points.Add(part.points);
    spins.Add(part.spins);
    energy += part.energy;
    volume += part.volume;
  }
};

}  // namespace

void Readout::ReadArray(size_t material, size_t array, size_t stride, std::span<std::byte> out,
                        Executor& executor) const {
  const auto kind = static_cast<MaterialArray>(array);
  const auto write = [&](const auto& value_of) {
    executor.ForRanges(particles.bins.size(), kChunk, [&](size_t begin, size_t end) {
      ForParticles(*this, material, kind == MaterialArray::kStress || kind == MaterialArray::kVolumeRatio,
                   begin, end, [&](const Particle& particle) {
                     size_t row = emission[material].RowOf(particle.state.Id(particle.lane));
                     if (stride > 1) {
                       if (row % stride != 0) return;
                       row /= stride;
                     }
                     const auto value = value_of(particle);
                     std::memcpy(&out[row * sizeof(value)], &value, sizeof(value));
                   });
    });
  };
  if (array == kPlacesInDomain)
    return write([&](const Particle& p) { return ToFloat3(p.Position() - space.box.min); });
  switch (kind) {
    case MaterialArray::kPosition:
      return write([](const Particle& p) { return ToFloat3(p.Position()); });
    case MaterialArray::kVelocity:
      return write([](const Particle& p) { return ToFloat3(p.Velocity()); });
    case MaterialArray::kId:
      return write([](const Particle& p) { return p.state.Id(p.lane); });
    case MaterialArray::kStress:
      return write([&](const Particle& p) { return CauchyStress(p, materials[material].modulus); });
    case MaterialArray::kVolumeRatio:
      return write([](const Particle& p) { return p.measures.volume_ratio[p.lane]; });
    case MaterialArray::kPlasticStrain:
      return write([](const Particle& p) { return p.state[kPlasticStrain][p.lane]; });
  }
}

std::vector<double> Readout::Diagnostics(size_t material, Executor& executor) const {
  const double volume = space.ParticleVolume(), mass = materials[material].density * volume;
  const Sums sums = executor.Reduce(particles.bins.size(), kChunk, Sums(), [&](size_t begin, size_t end) {
    Sums part;
    ForParticles(*this, material, true, begin, end, [&](const Particle& p) {
      part.Add({EqualPoints::One(p.Position(), p.Velocity()), p.Spin(mass), p.measures.energy[p.lane],
                p.measures.volume_ratio[p.lane]});
    });
    return part;
  });
  MotionTotals totals = sums.points.Totals(mass, space.gravity);
  totals.Add(sums.spins);
  std::vector<double> values = totals.Values();
  values.insert(values.end(), {volume * materials[material].modulus * sums.energy, volume * sums.volume,
                               static_cast<double>(substeps)});
  emission[material].AddDiagnostics(values);
  return values;
}

}  // namespace orrery::mpm
