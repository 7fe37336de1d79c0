#include "server/physics/mpm/state.h"

#include <map>

namespace orrery::mpm {

namespace {

// A slot counts particles from the first packet's first lane.
template <size_t kCount>
std::array<float, kCount> FieldsAt(const Buffer<Packet>& packets, size_t slot, int first) {
  std::array<float, kCount> values;
  for (size_t i = 0; i < kCount; ++i)
    values[i] = packets[slot / kPacketSize].field[first + i][slot % kPacketSize];
  return values;
}

template <size_t kCount>
void SetFields(Buffer<Packet>& packets, size_t slot, int first, const std::array<float, kCount>& values) {
  for (size_t i = 0; i < kCount; ++i)
    packets[slot / kPacketSize].field[first + i][slot % kPacketSize] = values[i];
}

std::array<float, 9> Transposed(const std::array<float, 9>& m) {
  return {m[0], m[3], m[6], m[1], m[4], m[7], m[2], m[5], m[8]};
}

class ParticleArchive {
 public:
  ParticleArchive(Archive& archive, const MpmDef& def, const Space& space,
                  const std::vector<EmittersAndSinks>& emission, Particles& particles,
                  absl::FunctionRef<void()> make_room)
      : archive_(archive),
        def_(def),
        space_(space),
        emission_(emission),
        particles_(particles),
        make_room_(make_room) {}

  // The caches are the bins, each slot's exact position and id, and the slots that pad the bins.
  void VisitCaches() {
    size_t count = 0;
    for (const EmittersAndSinks& own : emission_) count += own.count();
    archive_.List("bins", kCache, particles_.bins, count);
    CheckBins();
    if (archive_.is_loading()) Allocate();

    struct Slots {
      float position[3][kPacketSize], id[kPacketSize];
    };
    Buffer<Packet>&state = particles_.state, &motion = particles_.motion;
    const auto get = [&](size_t packet) {
      Slots slots;
      std::memcpy(slots.position, &state[packet].field[kPosition], sizeof(slots.position));
      std::memcpy(slots.id, state[packet][kId], sizeof(slots.id));
      return slots;
    };
    archive_.Rows("slots", kCache, particles_.packets, get, [&](size_t packet, const Slots& slots) {
      std::memcpy(&state[packet].field[kPosition], slots.position, sizeof(slots.position));
      std::memcpy(state[packet][kId], slots.id, sizeof(slots.id));
    });

    std::vector<uint32_t> padding;
    for (const Bin& bin : particles_.bins) {
      YieldPoint(20);
      for (size_t slot = bin.count; slot % kPacketSize != 0; ++slot)
        padding.push_back(bin.first * kPacketSize + slot);
    }
    struct Record {
      std::array<float, kId> state;
      std::array<float, kFields> motion;
    };
    const auto get_padding = [&](size_t i) {
      return Record{FieldsAt<kId>(state, padding[i], 0), FieldsAt<kFields>(motion, padding[i], 0)};
    };
    archive_.Rows("padding", kCache, padding.size(), get_padding, [&](size_t i, const Record& record) {
      SetFields(state, padding[i], 0, record.state);
      SetFields(motion, padding[i], 0, record.motion);
    });
    for (size_t i = 0; i < padding.size(); ++i) {
      YieldPoint(100);
      const Record record = get_padding(i);
      const auto is_in_tile = [](float position) { return std::abs(position) <= kTileReach; };
      archive_.Require(AreSane(record.state, record.motion) &&
                           std::all_of(&record.state[kPosition], &record.state[kPosition + 3], is_in_tile),
                       "~padding");
    }
  }

  // Makes the bins from the canonical positions, which it reads twice: to count, and to place.
  void SortAnew() {
    std::map<std::pair<Key, uint32_t>, uint64_t, std::less<>,
             MeteredAllocator<std::pair<const std::pair<Key, uint32_t>, uint64_t>>>
        slots;
    ForPositions([&](uint32_t material, size_t /*row*/, Key tile, const Vec3& /*position*/) {
      ++slots[{tile, material}];
    });
    particles_.bins.clear();
    particles_.packets = 0;
    for (auto& [name, slot] : slots) {
      YieldPoint(50);
      particles_.bins.push_back({name.first, name.second, static_cast<uint32_t>(slot), particles_.packets});
      particles_.packets += PacketsFor(std::exchange(slot, particles_.packets * kPacketSize));
    }
    Allocate();
    archive_.executor().ForRanges(particles_.packets, 1024, [&](size_t begin, size_t end) {
      for (Buffer<Packet>* buffer : {&particles_.state, &particles_.motion})
        std::fill_n(&(*buffer)[begin], end - begin, Packet{});
    });
    ForPositions([&](uint32_t material, size_t row, Key tile, const Vec3& position) {
      const uint64_t slot = slots[{tile, material}]++;
      Packet& packet = particles_.state[slot / kPacketSize];
      packet.SetVector(kPosition, slot % kPacketSize, position);
      packet[kId][slot % kPacketSize] = std::bit_cast<float>(emission_[material].IdOf(row));
    });
  }

  void VisitCanonical() {
    const std::vector<std::vector<Place>> places = PlacesOfRows();
    for (size_t material = 0; material < places.size(); ++material) {
      archive_.EnterGroup(def_.materials[material].name);
      VisitMaterial(places[material]);
    }
    archive_.EnterGroup(def_.materials[0].name);
  }

 private:
  struct Place {
    uint32_t bin, slot;
  };

  // Sets the number of packets.
  void CheckBins() {
    const std::vector<Bin>& bins = particles_.bins;
    size_t packets = 0;
    std::vector<size_t> counts(emission_.size());
    for (size_t i = 0; i < bins.size(); ++i) {
      YieldPoint(30);
      const Bin& bin = bins[i];
      const bool is_in_order =
          i == 0 || std::tie(bins[i - 1].tile, bins[i - 1].material) < std::tie(bin.tile, bin.material);
      archive_.Require(is_in_order && bin.material < counts.size() && bin.count > 0 && bin.first == packets &&
                           bin.tile < KeyStep(3),
                       "~bins");
      for (int axis = 0; axis < 3; ++axis)
        archive_.Require(space_.WallIn(bin.tile, 2 * axis + 1) >= -kTileReach, "~bins");
      packets += PacketsFor(bin.count);
      counts[bin.material] += bin.count;
    }
    for (size_t material = 0; material < counts.size(); ++material)
      archive_.Require(counts[material] == emission_[material].count(), "~bins");
    particles_.packets = packets;
  }

  void Allocate() {
    make_room_();
    if (particles_.packets <= particles_.capacity) return;
    particles_.capacity = CapacityFor(particles_.packets);
    for (Buffer<Packet>* buffer : {&particles_.state, &particles_.motion})
      *buffer = Buffer<Packet>::Dense(particles_.capacity);
  }

  void ForPositions(
      absl::FunctionRef<void(uint32_t material, size_t row, Key tile, const Vec3& position)> visit) {
    const Aabb room = space_.box.Grown(1e-3 * space_.shortest_side);
    for (uint32_t material = 0; material < emission_.size(); ++material) {
      archive_.EnterGroup(def_.materials[material].name);
      archive_.Pieces<Vec3>("position", "m", emission_[material].count(),
                            [&](size_t first, std::span<Vec3> rows) {
                              for (size_t i = 0; i < rows.size(); ++i) {
                                YieldPoint(100);
                                archive_.Require(room.Contains({rows[i], rows[i]}), "position");
                                const auto [tile, position] = space_.Locate(rows[i]);
                                visit(material, first + i, tile, position);
                              }
                            });
    }
  }

  // For each material, where the particle of each row is. It also checks the slots.
  std::vector<std::vector<Place>> PlacesOfRows() const {
    std::vector<std::vector<Place>> places(emission_.size());
    for (size_t material = 0; material < places.size(); ++material)
      Resize(places[material], emission_[material].count());
    std::vector<EmittersAndSinks::IdCheck> checks(emission_.begin(), emission_.end());
    for (uint32_t index = 0; index < particles_.bins.size(); ++index) {
      const Bin& bin = particles_.bins[index];
      Aabb room;
      for (int axis = 0; axis < 3; ++axis) {
        room.min[axis] = std::max(space_.WallIn(bin.tile, 2 * axis) - 2e-3f, -kTileReach);
        room.max[axis] = std::min(space_.WallIn(bin.tile, 2 * axis + 1) + 2e-3f, kTileReach);
      }
      for (uint32_t slot = bin.first * kPacketSize, end = slot + bin.count; slot < end; ++slot) {
        YieldPoint(30);
        const Packet& packet = particles_.state[slot / kPacketSize];
        const Vec3 position = packet.Vector(kPosition, slot % kPacketSize);
        const uint32_t id = packet.Id(slot % kPacketSize);
        archive_.Require(room.Contains({position, position}) && checks[bin.material].Add(id), "~slots");
        places[bin.material][emission_[bin.material].RowOf(id)] = {index, slot};
      }
    }
    return places;
  }

  template <size_t kCount>
  void VisitFields(const char* name, const Units& units, const std::vector<Place>& places,
                   Buffer<Packet>& packets, int first) {
    archive_.Rows(
        name, units, places.size(),
        [&](size_t row) { return FieldsAt<kCount>(packets, places[row].slot, first); },
        [&](size_t row, const auto& values) { SetFields(packets, places[row].slot, first, values); });
  }

  void VisitMaterial(const std::vector<Place>& places) {
    Buffer<Packet>&state = particles_.state, &motion = particles_.motion;
    const auto position = [&](size_t row) {
      const auto [bin, slot] = places[row];
      return space_.ToWorld(particles_.bins[bin].tile,
                            state[slot / kPacketSize].Vector(kPosition, slot % kPacketSize));
    };
    // The slots have their positions by now, and only have to agree.
    archive_.Rows("position", "m", places.size(), position, [&](size_t row, const Vec3& stored) {
      archive_.Require(Norm(stored - position(row)) < 0.01 * space_.shortest_side, "position");
    });
    VisitFields<3>("velocity", "m/s", places, motion, kVelocity);
    archive_.Rows(
        "velocity_gradient", Units("1/s", {1 / space_.cell.x, 1 / space_.cell.y, 1 / space_.cell.z}),
        places.size(), [&](size_t row) { return Transposed(FieldsAt<9>(motion, places[row].slot, kSlope)); },
        [&](size_t row, const auto& values) {
          SetFields(motion, places[row].slot, kSlope, Transposed(values));
        });
    VisitFields<6>("elastic_strain", "", places, state, kStrain);
    VisitFields<1>("log_volume", "", places, state, kVolume);
    VisitFields<1>("plastic_strain", "", places, state, kPlasticStrain);
  }

  Archive& archive_;
  const MpmDef& def_;
  const Space& space_;
  const std::vector<EmittersAndSinks>& emission_;
  Particles& particles_;
  const absl::FunctionRef<void()> make_room_;
};

}  // namespace

void VisitParticles(Archive& archive, bool has_caches, const MpmDef& def, const Space& space,
                    const std::vector<EmittersAndSinks>& emission, Particles& particles,
                    absl::FunctionRef<void()> make_room) {
  ParticleArchive visitor(archive, def, space, emission, particles, make_room);
  if (has_caches) {
    visitor.VisitCaches();
  } else if (archive.is_loading()) {
    visitor.SortAnew();
  }
  visitor.VisitCanonical();
}

}  // namespace orrery::mpm
