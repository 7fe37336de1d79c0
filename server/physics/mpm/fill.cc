// The particles at the start.
#include <algorithm>
#include <map>
#include <utility>

#include "server/physics/mpm/particles.h"
#include "server/physics/mpm/tuning.h"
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
  uint32_t field, next_id;
};

// How much a fill's field changes over a cell's `side`, by a central difference. That may reach out of the
// fill, where the field need not be finite, and then the particle starts with no slope.
Vec3 FieldChange(const Fill& fill, const Vec3& point, const Vec3& side) {
  if (!fill.field.evaluate) return {};
  const Vec3 change = 4 * (fill.field.evaluate(point + side / 8) - fill.field.evaluate(point - side / 8));
  return Norm(change) < 1e10 ? change : Vec3();
}

double SurfaceOffset(const Region& region, const Vec3& point, double spacing) {
  double depth = HUGE_VAL;
  if (const auto* const sphere = std::get_if<Sphere>(&region))
    depth = sphere->radius - Norm(point - sphere->center);
  if (const auto* const cylinder = std::get_if<Cylinder>(&region)) {
    const Vec3 offset = point - cylinder->base;
    const double across = Norm({offset.x, offset.y, 0});
    // A flat end stays where the lattice has it, and so does its rim.
    if (std::min(offset.z, cylinder->height - offset.z) < spacing) return 0;
    depth = std::min(cylinder->radius - across,
                     cylinder->inner_radius > 0 ? across - cylinder->inner_radius : HUGE_VAL);
  }
  return depth < spacing ? std::max(depth / spacing, kTuning.least_surface_depth) - 0.5 : 0;
}

void SetMotion(const Space& space, const Fill& fill, const Vec3& point, const Vec3& center, size_t lane,
               Packet& motion) {
  motion.SetVector(kVelocity, lane,
                   fill.velocity + fill.FieldAt(point) + Cross(fill.angular_velocity, point - center));
  motion[kSurfaceOffset][lane] = static_cast<float>(SurfaceOffset(fill.region, point, space.spacing));
  for (int axis = 0; axis < 3; ++axis) {
    Vec3 side;
    side[axis] = space.cell[axis];
    motion.SetVector(kSlope + 3 * axis, lane,
                     Cross(fill.angular_velocity, side) + FieldChange(fill, point, side));
  }
}

}  // namespace

void Particles::Allocate(Executor& executor) {
  for (Buffer<Packet>* buffer : {&state, &motion}) {
    if (buffer->size() < packets) *buffer = Buffer<Packet>::Dense(CapacityFor(packets));
    executor.ForRanges(packets, 1024, [&](size_t begin, size_t end) {
      std::fill_n(buffer->data() + begin, end - begin, Packet{});
    });
  }
}

Particles FillParticles(const MpmDef& def, const Space& space, const Pieces& pieces,
                        const ColliderSet& collider_set, Executor& executor) {
  const Lattice lattice = def.Places();
  const std::vector<Region> regions = def.Regions();
  std::vector<Source> sources;
  for (const MaterialDef& material : def.materials) {
    for (const Fill& fill : material.fills)
      sources.push_back({&fill, FieldOf(pieces.OfFill(sources.size())), pieces.FirstId(sources.size())});
  }

  // First counts, and then the next free place.
  std::map<FieldKey, uint64_t> slots;
  collider_set.ForFreeRuns(lattice, regions, [&](const Lattice::Run& run) {
    ForEachPart(space, run, [&](Key tile, const Lattice::Run& part) {
      executor.Yield();
      slots[{tile, sources[run.region].field}] += part.end - part.begin;
    });
  });
  Particles particles;
  for (auto& [name, slot] : slots) {
    YieldPoint(50);
    slot = particles.AddBin(name, pieces.MaterialOf(PieceOf(name.field)), slot);
  }
  particles.Allocate(executor);

  collider_set.ForFreeRuns(lattice, regions, [&](const Lattice::Run& run) {
    Source& source = sources[run.region];
    const Vec3 center = CenterOf(source.fill->region);
    Vec3 position = {0, PlaceOf(space, 1, run.y).position, PlaceOf(space, 2, run.z).position};
    ForEachPart(space, run, [&](Key tile, const Lattice::Run& part) {
      executor.Yield();
      uint64_t& slot = slots[{tile, source.field}];
      for (int64_t x = part.begin; x < part.end; ++x, ++slot) {
        const size_t packet = slot / kPacketSize, lane = slot % kPacketSize;
        position.x = PlaceOf(space, 0, x).position;
        particles.state[packet].SetPosition(lane, position);
        particles.state[packet][kId][lane] = std::bit_cast<float>(source.next_id++);
        SetMotion(space, *source.fill, space.ToWorld(tile, position), center, lane, particles.motion[packet]);
      }
    });
  });
  return particles;
}

}  // namespace orrery::mpm
