#include "server/physics/mpm/readout.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "server/physics/parallel/flush_denormals.h"
#include "server/physics/solver/motion_totals.h"

namespace orrery::mpm {
namespace {

// In the order of Describe.
enum Array : size_t { kPositions, kVelocities, kIds, kStresses, kVolumeRatios, kPlasticStrains };

constexpr size_t kChunk = 4 * kBinChunk;

struct Particle {
  const Packet &state, &motion;
  const Exchange& measures;
  size_t lane;
  Key tile;
  const Space& space;

  Vec3 Position() const { return space.ToWorld(tile, state.Vector(kPosition, lane)); }
  Vec3 Velocity() const { return motion.Vector(kVelocity, lane); }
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
        std::ranges::fill(exchanges[packet].crowding, 1.0f);
        for (int entry = 0; entry < 9; ++entry) {
          const auto per_cell = static_cast<float>(1 / readout.space.cell[entry / 3]);
          for (size_t lane = 0; lane < kPacketSize; ++lane)
            exchanges[packet].gradient[entry][lane] = per_cell * motion[packet][kSlope + entry][lane];
        }
      }
      if (with_measures)
        Respond(readout.materials[material], {}, copies.data(), exchanges.data(), PacketsFor(count), true);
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
  double energy = 0, volume = 0;

  void Add(const Sums& part) {
    points.Add(part.points);
    energy += part.energy;
    volume += part.volume;
  }
};

}  // namespace

GroupInfo Readout::Describe(size_t material, const std::string& name) const {
  const auto rows = static_cast<int64_t>(emission[material].count());
  std::vector<DiagnosticInfo> diagnostics = MotionDiagnostics();
  diagnostics.insert(diagnostics.end(), {{"elastic_energy", "J"}, {"volume", "m^3"}, {"substeps", ""}});
  GroupInfo info = {.name = name,
                    .arrays = {{"position", ElementType::kFloat32, {rows, 3}, "m", true},
                               {"velocity", ElementType::kFloat32, {rows, 3}, "m/s", true},
                               {"id", ElementType::kUint32, {rows}, "", true},
                               {"stress", ElementType::kFloat32, {rows, 3, 3}, "Pa", false},
                               {"volume_ratio", ElementType::kFloat32, {rows}, "", false},
                               {"plastic_strain", ElementType::kFloat32, {rows}, "", false}},
                    .diagnostics = diagnostics,
                    .point_radius = space.spacing / 2};
  emission[material].Describe(info);
  return info;
}

void Readout::ReadArray(size_t material, size_t array, size_t stride, std::span<std::byte> out,
                        Executor& executor) const {
  const auto write = [&](const auto& value_of) {
    executor.ForRanges(particles.bins.size(), kChunk, [&](size_t begin, size_t end) {
      ForParticles(*this, material, array == kStresses || array == kVolumeRatios, begin, end,
                   [&](const Particle& particle) {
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
  switch (static_cast<Array>(array)) {
    case kPositions:
      return write([](const Particle& p) { return ToFloat3(p.Position()); });
    case kVelocities:
      return write([](const Particle& p) { return ToFloat3(p.Velocity()); });
    case kIds:
      return write([](const Particle& p) { return p.state.Id(p.lane); });
    case kStresses:
      return write([&](const Particle& p) { return CauchyStress(p, materials[material].modulus); });
    case kVolumeRatios:
      return write([](const Particle& p) { return p.measures.volume_ratio[p.lane]; });
    case kPlasticStrains:
      return write([](const Particle& p) { return p.state[kPlasticStrain][p.lane]; });
  }
}

std::vector<double> Readout::Diagnostics(size_t material, Executor& executor) const {
  const Sums sums = executor.Reduce(particles.bins.size(), kChunk, Sums(), [&](size_t begin, size_t end) {
    Sums part;
    ForParticles(*this, material, true, begin, end, [&](const Particle& p) {
      part.Add({EqualPoints::One(p.Position(), p.Velocity()), p.measures.energy[p.lane],
                p.measures.volume_ratio[p.lane]});
    });
    return part;
  });
  const double volume = space.spacing * space.spacing * space.spacing,
               mass = materials[material].density * volume;
  std::vector<double> values = sums.points.Totals(mass, space.gravity).Values();
  values.insert(values.end(), {volume * materials[material].modulus * sums.energy, volume * sums.volume,
                               static_cast<double>(substeps)});
  emission[material].AddDiagnostics(values);
  return values;
}

}  // namespace orrery::mpm
