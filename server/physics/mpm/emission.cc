#include "server/physics/mpm/emission.h"

#include <cstring>
#include <map>

#include "server/physics/base/check.h"
#include "server/physics/mpm/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::mpm {
namespace {

// At the nearest node, in the last substep.
float CrowdingAt(const Vec3& point, const Space& space, const Grid& grid) {
  Key key = 0;
  int node = 0;
  for (int axis = 3; axis-- > 0;) {
    const auto index = std::lround((point[axis] - space.box.min[axis]) / space.cell[axis]) + kLowWallNode;
    key += index / kBlockSide * KeyStep(axis);
    node = kBlockSide * node + static_cast<int>(index % kBlockSide);
  }
  const std::vector<FieldKey>& blocks = grid.topology.blocks;
  float crowding = 0;
  for (auto block = std::ranges::lower_bound(blocks, FieldKey{key});
       block != blocks.end() && block->key == key; ++block)
    crowding = std::max(crowding, grid.shift[kBlockNodes * (block - blocks.begin()) + node].w);
  return crowding;
}

// What becomes of a bin.
struct Change {
  const Bin* old = nullptr;
  std::vector<uint32_t> gone;                                // slots, in order
  std::vector<EmittersAndSinks::NewParticle> new_particles;  // with their positions in the tile
};

void CopyLane(const Packet* from, size_t from_slot, Packet* to, size_t to_slot) {
  for (int field = 0; field < kFields; ++field)
    std::memcpy(&to[to_slot / kPacketSize][field][to_slot % kPacketSize],
                &from[from_slot / kPacketSize][field][from_slot % kPacketSize], sizeof(float));
}

void WriteBin(const Particles& from, const Change& change, const Bin& bin, Particles& to) {
  ORRERY_DCHECK(change.gone.empty() || change.old != nullptr);
  Packet *const state = &to.state[bin.first], *const motion = &to.motion[bin.first];
  ORRERY_DCHECK(std::ranges::is_sorted(change.gone));
  size_t next = 0;
  if (change.old != nullptr && change.gone.empty()) {
    next = change.old->count;
    std::copy_n(&from.state[change.old->first], PacketsFor(next), state);
    std::copy_n(&from.motion[change.old->first], PacketsFor(next), motion);
  }
  for (uint32_t slot = 0; !change.gone.empty() && slot < change.old->count; ++slot) {
    if (std::binary_search(change.gone.begin(), change.gone.end(), slot)) continue;
    CopyLane(&from.state[change.old->first], slot, state, next);
    CopyLane(&from.motion[change.old->first], slot, motion, next++);
  }

  for (const auto& [position, velocity, id] : change.new_particles) {
    Packet own = {}, own_motion = {};
    own.SetPosition(0, position);
    own[kId][0] = std::bit_cast<float>(id);
    own_motion.SetVector(kVelocity, 0, velocity);
    CopyLane(&own, 0, state, next);
    CopyLane(&own_motion, 0, motion, next++);
  }
}

// The slots of each bin's particles that a sink takes.
std::vector<std::vector<uint32_t>> Swallow(double time, const Space& space,
                                           std::vector<EmittersAndSinks>& emission,
                                           const Particles& particles, Executor& executor) {
  std::vector<std::vector<uint32_t>> gone(particles.bins.size());
  executor.ForRanges(gone.size(), 4 * kBinChunk, [&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index) {
      const Bin& bin = particles.bins[index];
      for (uint32_t slot = 0; slot < bin.count && emission[bin.material].has_sinks(); ++slot) {
        const Vec3 place =
            particles.state[bin.first + slot / kPacketSize].Vector(kPosition, slot % kPacketSize);
        if (emission[bin.material].IsInSink(time, space.ToWorld(bin.tile, place)))
          gone[index].push_back(slot);
      }
    }
  });

  std::vector<std::vector<uint32_t>> ids(emission.size());
  for (size_t index = 0; index < gone.size(); ++index) {
    YieldPoint(100 + 10 * gone[index].size());
    const Bin& bin = particles.bins[index];
    for (const uint32_t slot : gone[index])
      ids[bin.material].push_back(particles.state[bin.first + slot / kPacketSize].Id(slot % kPacketSize));
  }
  for (size_t material = 0; material < emission.size(); ++material)
    emission[material].Remove(std::move(ids[material]));
  return gone;
}

}  // namespace

bool RunEmittersAndSinks(double from, double to, const Space& space, const Pieces& pieces,
                         const ColliderSet& collider_set, const Grid& grid,
                         std::vector<EmittersAndSinks>& emission, Particles& particles,
                         absl::FunctionRef<void(const Particles& next)> make_room, Executor& executor) {
  std::vector<std::vector<uint32_t>> gone = Swallow(to, space, emission, particles, executor);
  std::map<FieldKey, Change> changes;
  const auto has_room = [&](const Vec3& point) {
    return Contains(space.box, point) && collider_set.HasRoom(point) &&
           CrowdingAt(point, space, grid) < kTuning.emitter_max_packing;
  };
  for (uint32_t material = 0; material < emission.size(); ++material) {
    for (const EmittersAndSinks::NewParticle& birth : emission[material].Emit(from, to, has_room)) {
      YieldPoint(200);
      const auto [tile, position] = space.Locate(birth.position);
      changes[{tile, FieldOf(pieces.OfParticle(material, birth.id))}].new_particles.push_back(
          {position, birth.velocity, birth.id});
    }
  }
  if (changes.empty() && std::ranges::all_of(gone, &std::vector<uint32_t>::empty)) return false;

  for (size_t index = 0; index < gone.size(); ++index) {
    YieldPoint(100 + 10 * gone[index].size());
    Change& change = changes[particles.bins[index].name()];
    change.old = &particles.bins[index];
    change.gone = std::move(gone[index]);
  }

  Particles next;
  std::vector<const Change*> sources;
  for (const auto& [name, change] : changes) {
    YieldPoint(50);
    const size_t count =
        (change.old != nullptr ? change.old->count : 0) - change.gone.size() + change.new_particles.size();
    if (count == 0) continue;
    next.AddBin(name, pieces.MaterialOf(PieceOf(name.field)), count);
    sources.push_back(&change);
  }
  make_room(next);
  next.Allocate(executor);
  executor.ForRanges(sources.size(), 8 * kBinChunk, [&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index)
      WriteBin(particles, *sources[index], next.bins[index], next);
  });
  particles = std::move(next);
  return true;
}

}  // namespace orrery::mpm
