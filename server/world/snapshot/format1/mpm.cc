// The material point method. Particles lie in bins, in packets of eight, and their positions count in cells
// from the centre of their bin's tile.
#include <bit>

#include "server/world/snapshot/format1/converters.h"

namespace orrery::format1 {

namespace {

struct MpmProgress {
  double time;
  int64_t substeps;
};

struct SurveyRecord {
  double fastest, square_wave_speed;
  uint32_t stiffest;
  float reach;
};

struct BinRecord {
  uint64_t tile;  // Its block along x, y and z, in 20 bits each.
  uint32_t material, count;
  uint64_t first_packet;
};

// The state's fields are the position, the log volume, six strains, the plastic strain and the id. The
// motion's are the velocity, and its slope for each cell along x, y and z.
using PacketRecord = std::array<std::array<float, 8>, 12>;

template <size_t kCount>
void ConvertFields(const Conversion& c, const char* name, const Units& units,
                   const std::vector<ParticlePlace>& rows, const std::vector<PacketRecord>& packets,
                   const std::array<int, kCount>& fields) {
  c.WriteEach(name, units, rows, [&](ParticlePlace row) {
    std::array<float, kCount> values;
    for (size_t i = 0; i < kCount; ++i) values[i] = packets[row.second / 8][fields[i]][row.second % 8];
    return values;
  });
}

}  // namespace

void ConvertMpm(const Conversion& c, const mpm::MpmDef& def) {
  for (const auto& material : def.materials) {
    c.out.EnterGroup(material.name);
    ConvertEmittersAndSinks(c, material.emission);
  }
  c.out.EnterGroup(def.materials[0].name);
  const auto progress = c.Read<MpmProgress>("progress");
  c.Write("substeps", "", progress.substeps);
  const auto survey = c.Read<SurveyRecord>("survey");
  c.Write("max_speed", "m/s", survey.fastest);
  c.Write("max_square_wave_speed", "m^2/s^2", survey.square_wave_speed);

  const auto bins = c.ReadList<BinRecord>("bins");
  const auto state = c.ReadList<PacketRecord>("state"),
             motion = c.ReadList<PacketRecord>("motion", state.size());
  std::vector<uint64_t> tiles;  // One for each packet.
  std::vector<std::vector<ParticlePlace>> places(def.materials.size());
  for (const BinRecord& bin : bins) {
    const size_t end = tiles.size() + (size_t{bin.count} + 7) / 8;
    c.Require(bin.material < places.size() && bin.first_packet == tiles.size() && end <= state.size(),
              "bins");
    tiles.resize(end, bin.tile);
    for (size_t slot = 8 * bin.first_packet; slot < 8 * bin.first_packet + bin.count; ++slot) {
      YieldPoint(10);
      places[bin.material].emplace_back(std::bit_cast<uint32_t>(state[slot / 8][11][slot % 8]), slot);
    }
  }

  Vec3 cell;
  for (int axis = 0; axis < 3; ++axis) {
    const double length = def.box.max[axis] - def.box.min[axis];
    cell[axis] = length / std::max(std::round(length / def.cell_size), 2.0);
  }
  const auto position_of = [&](ParticlePlace row) {
    const size_t packet = row.second / 8;
    Vec3 position;
    for (int axis = 0; axis < 3; ++axis) {
      const auto block = static_cast<int>(tiles[packet] >> (20 * axis) & 0xFFFFFU);
      const double cells = double{state[packet][axis][row.second % 8]} + 3.5 + (4 * block - 2);
      position[axis] = std::min(def.box.min[axis] + cell[axis] * cells, def.box.max[axis]);
    }
    return position;
  };
  for (size_t material = 0; material < places.size(); ++material) {
    std::vector<ParticlePlace>& rows = places[material];
    std::ranges::sort(rows, Yielding());
    c.Require(std::ranges::adjacent_find(rows, {}, &ParticlePlace::first) == rows.end(), "state");
    c.out.EnterGroup(def.materials[material].name);
    c.WriteEach("position", "m", rows, position_of);
    ConvertFields<3>(c, "velocity", "m/s", rows, motion, {0, 1, 2});
    ConvertFields<9>(c, "velocity_gradient", Units("1/s", {1 / cell.x, 1 / cell.y, 1 / cell.z}), rows, motion,
                     {3, 6, 9, 4, 7, 10, 5, 8, 11});
    c.WriteEach("surface_offset", "m", rows, [](ParticlePlace /*row*/) { return std::array<float, 1>{}; });
    ConvertFields<6>(c, "elastic_strain", "", rows, state, {4, 5, 6, 7, 8, 9});
    ConvertFields<1>(c, "log_volume", "", rows, state, {3});
    ConvertFields<1>(c, "plastic_strain", "", rows, state, {10});
  }
}

}  // namespace orrery::format1
