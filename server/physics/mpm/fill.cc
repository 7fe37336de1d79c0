// The particles at the start.
#include <algorithm>
#include <map>
#include <utility>

#include "server/physics/mpm/particles.h"
#include "server/physics/parallel/yield.h"
#include "server/physics/particles/lattice.h"

namespace orrery::mpm {
namespace {

// Of a place of the lattice along one axis.
struct Place {
  int block;
  double position;  // in its tile
};

Place PlaceOf(const Space& space, int axis, int64_t index) {
  const double node = (static_cast<double>(index) + 0.5) * space.spacing / space.cell[axis] + kLowWallNode;
  const int block = static_cast<int>((node - kTileCenter + kHomeReach) / kBlockSide);
  return {block, node - kBlockSide * block - kTileCenter};
}

// Calls visit(tile, part) for each part of a run that lies in one tile.
template <typename Visit>
void ForEachPart(const Space& space, Lattice::Run run, const Visit& visit) {
  const Key row = PlaceOf(space, 1, run.y).block * KeyStep(1) + PlaceOf(space, 2, run.z).block * KeyStep(2);
  for (const int64_t end = run.end; run.begin < end; run.begin = run.end) {
    const int block = PlaceOf(space, 0, run.begin).block;
    for (run.end = run.begin + 1; run.end < end && PlaceOf(space, 0, run.end).block == block;) ++run.end;
    visit(row + block, run);
  }
}

struct Source {
  const Fill* fill;
  uint32_t material;
  uint32_t next_id = 0;
};

// How much a fill's field changes over a cell's `side`, by a central difference. That may reach out of the
// fill, where the field need not be finite, and then the particle starts with no slope.
Vec3 FieldChange(const Fill& fill, const Vec3& point, const Vec3& side) {
  if (!fill.field.evaluate) return {};
  const Vec3 change = 4 * (fill.field.evaluate(point + side / 8) - fill.field.evaluate(point - side / 8));
  return Norm(change) < 1e10 ? change : Vec3();
}

void SetMotion(const Space& space, const Fill& fill, const Vec3& point, const Vec3& center, size_t lane,
               Packet& motion) {
  motion.SetVector(kVelocity, lane,
                   fill.velocity + fill.FieldAt(point) + Cross(fill.angular_velocity, point - center));
  for (int axis = 0; axis < 3; ++axis) {
    Vec3 side;
    side[axis] = space.cell[axis];
    motion.SetVector(kSlope + 3 * axis, lane,
                     Cross(fill.angular_velocity, side) + FieldChange(fill, point, side));
  }
}

}  // namespace

Particles FillParticles(const MpmDef& def, const Space& space, const ColliderSet& collider_set,
                        Executor& executor) {
  const Lattice lattice = def.Places();
  const std::vector<Region> regions = def.Regions();
  std::vector<Source> sources;
  for (uint32_t material = 0; material < def.materials.size(); ++material) {
    for (const Fill& fill : def.materials[material].fills) sources.push_back({&fill, material});
  }

  // First counts, and then the next free place.
  std::map<std::pair<Key, uint32_t>, uint64_t> slots;
  collider_set.ForFreeRuns(lattice, regions, [&](const Lattice::Run& run) {
    sources[run.region].next_id += run.end - run.begin;
    ForEachPart(space, run, [&](Key tile, const Lattice::Run& part) {
      executor.Yield();
      slots[{tile, sources[run.region].material}] += part.end - part.begin;
    });
  });
  std::vector<uint32_t> counts(def.materials.size());
  for (Source& source : sources)
    counts[source.material] += std::exchange(source.next_id, counts[source.material]);

  Particles particles;
  for (auto& [name, slot] : slots) {
    YieldPoint(50);
    particles.bins.push_back({name.first, name.second, static_cast<uint32_t>(slot), particles.packets});
    particles.packets += PacketsFor(std::exchange(slot, particles.packets * kPacketSize));
  }
  particles.capacity = CapacityFor(particles.packets);
  for (Buffer<Packet>* buffer : {&particles.state, &particles.motion}) {
    *buffer = Buffer<Packet>::Dense(particles.capacity);
    executor.ForRanges(particles.packets, 1024, [&](size_t begin, size_t end) {
      std::fill_n(buffer->data() + begin, end - begin, Packet{});
    });
  }

  collider_set.ForFreeRuns(lattice, regions, [&](const Lattice::Run& run) {
    Source& source = sources[run.region];
    const Vec3 center = CenterOf(source.fill->region);
    Vec3 position = {0, PlaceOf(space, 1, run.y).position, PlaceOf(space, 2, run.z).position};
    ForEachPart(space, run, [&](Key tile, const Lattice::Run& part) {
      executor.Yield();
      uint64_t& slot = slots[{tile, source.material}];
      for (int64_t x = part.begin; x < part.end; ++x, ++slot) {
        const size_t packet = slot / kPacketSize, lane = slot % kPacketSize;
        position.x = PlaceOf(space, 0, x).position;
        particles.state[packet].SetVector(kPosition, lane, position);
        particles.state[packet][kId][lane] = std::bit_cast<float>(source.next_id++);
        SetMotion(space, *source.fill, space.ToWorld(tile, position), center, lane, particles.motion[packet]);
      }
    });
  });
  return particles;
}

}  // namespace orrery::mpm
