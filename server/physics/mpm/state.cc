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
  ParticleArchive(Archive& archive, const MpmDef& def, const Space& space, const Pieces& pieces,
                  const std::vector<EmittersAndSinks>& emission, Particles& particles,
                  absl::FunctionRef<void()> make_room)
      : archive_(archive),
        def_(def),
        space_(space),
        pieces_(pieces),
        emission_(emission),
        particles_(particles),
        make_room_(make_room) {}

  // The caches are the bins, and each slot's exact position and id.
  void VisitCaches() {
    size_t count = 0;
    for (const EmittersAndSinks& own : emission_) count += own.count();
    archive_.List("bins", kCache, particles_.bins, count);
    CheckBins();
    if (archive_.is_loading()) Allocate();

    struct Slots {
      float position[3][kPacketSize], id_and_remainder[4][kPacketSize];
    };
    static_assert(kRemainder == kId + 1);
    Buffer<Packet>& state = particles_.state;
    const auto get = [&](size_t packet) {
      Slots slots;
      std::memcpy(slots.position, &state[packet].field[kPosition], sizeof(slots.position));
      std::memcpy(slots.id_and_remainder, &state[packet].field[kId], sizeof(slots.id_and_remainder));
      return slots;
    };
    archive_.Rows("slots", kCache, particles_.packets, get, [&](size_t packet, const Slots& slots) {
      std::memcpy(&state[packet].field[kPosition], slots.position, sizeof(slots.position));
      std::memcpy(&state[packet].field[kId], slots.id_and_remainder, sizeof(slots.id_and_remainder));
    });
    for (const Bin& bin : particles_.bins) {
      YieldPoint(100);
      for (size_t slot = bin.count; slot % kPacketSize != 0; ++slot)
        archive_.Require(
            FieldsAt<kFields>(state, bin.first * kPacketSize + slot, 0) == std::array<float, kFields>{},
            "~slots");
    }
  }

  // Makes the bins from the canonical positions, which it reads twice: to count, and to place.
  void SortAnew() {
    std::map<FieldKey, uint64_t, std::less<>, MeteredAllocator<std::pair<const FieldKey, uint64_t>>> slots;
    ForPositions([&](FieldKey name, uint32_t /*id*/, const Vec3& /*position*/) { ++slots[name]; });
    particles_.bins.clear();
    particles_.packets = 0;
    for (auto& [name, slot] : slots) {
      YieldPoint(50);
      slot = particles_.AddBin(name, pieces_.MaterialOf(PieceOf(name.field)), slot);
    }
    Allocate();
    ForPositions([&](FieldKey name, uint32_t id, const Vec3& position) {
      const uint64_t slot = slots[name]++;
      Packet& packet = particles_.state[slot / kPacketSize];
      packet.SetPosition(slot % kPacketSize, position);
      packet[kId][slot % kPacketSize] = std::bit_cast<float>(id);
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
      archive_.Require((i == 0 || bins[i - 1].name() < bin.name()) && PieceOf(bin.field) < pieces_.size() &&
                           bin.material == pieces_.MaterialOf(PieceOf(bin.field)) && bin.count > 0 &&
                           bin.first == packets && bin.tile < KeyStep(3),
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
    particles_.Allocate(archive_.executor());
  }

  void ForPositions(absl::FunctionRef<void(FieldKey name, uint32_t id, const Vec3& position)> visit) {
    const Aabb room = space_.box.Grown(1e-3 * space_.shortest_side);
    for (uint32_t material = 0; material < emission_.size(); ++material) {
      archive_.EnterGroup(def_.materials[material].name);
      archive_.Pieces<Vec3>("position", "m", emission_[material].count(),
                            [&](size_t first, std::span<Vec3> rows) {
                              for (size_t i = 0; i < rows.size(); ++i) {
                                YieldPoint(100);
                                archive_.Require(room.Contains({rows[i], rows[i]}), "position");
                                const auto [tile, position] = space_.Locate(rows[i]);
                                const uint32_t id = emission_[material].IdOf(first + i);
                                visit({tile, FieldOf(pieces_.OfParticle(material, id))}, id, position);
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
        room.min[axis] = std::max(space_.WallIn(bin.tile, 2 * axis) - 2e-3f, -kFarthestReach);
        room.max[axis] = std::min(space_.WallIn(bin.tile, 2 * axis + 1) + 2e-3f, kFarthestReach);
      }
      for (uint32_t slot = bin.first * kPacketSize, end = slot + bin.count; slot < end; ++slot) {
        YieldPoint(30);
        const Packet& packet = particles_.state[slot / kPacketSize];
        const Vec3 position = packet.Vector(kPosition, slot % kPacketSize);
        const uint32_t id = packet.Id(slot % kPacketSize);
        archive_.Require(room.Contains({position, position}) &&
                             Norm(packet.Vector(kRemainder, slot % kPacketSize)) < 1e-5 &&
                             checks[bin.material].Add(id),
                         "~slots");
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
                            state[slot / kPacketSize].Position(slot % kPacketSize));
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
    VisitFields<1>("surface_offset", Units("m", space_.spacing), places, motion, kSurfaceOffset);
    archive_.RequireEach(places, "surface_offset", [&](const Place& place) {
      return std::abs(FieldsAt<1>(motion, place.slot, kSurfaceOffset)[0]) <= 0.501f;
    });
    VisitFields<6>("elastic_strain", "", places, state, kStrain);
    VisitFields<1>("log_volume", "", places, state, kVolume);
    VisitFields<1>("plastic_strain", "", places, state, kPlasticStrain);
  }

  Archive& archive_;
  const MpmDef& def_;
  const Space& space_;
  const Pieces& pieces_;
  const std::vector<EmittersAndSinks>& emission_;
  Particles& particles_;
  const absl::FunctionRef<void()> make_room_;
};

}  // namespace

void VisitParticles(Archive& archive, bool has_caches, const MpmDef& def, const Space& space,
                    const Pieces& pieces, const std::vector<EmittersAndSinks>& emission, Particles& particles,
                    absl::FunctionRef<void()> make_room) {
  ParticleArchive visitor(archive, def, space, pieces, emission, particles, make_room);
  if (has_caches) {
    visitor.VisitCaches();
  } else if (archive.is_loading()) {
    visitor.SortAnew();
  }
  visitor.VisitCanonical();
}

}  // namespace orrery::mpm
