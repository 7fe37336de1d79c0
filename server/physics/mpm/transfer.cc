#include "server/physics/mpm/transfer.h"

#include <algorithm>
#include <cmath>

#include "server/physics/mpm/even_out.h"
#include "server/physics/mpm/tuning.h"
#include "server/physics/parallel/flush_denormals.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "server/physics/mpm/transfer.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
#include "server/physics/mpm/stencil-inl.h"

HWY_BEFORE_NAMESPACE();
namespace orrery::mpm::HWY_NAMESPACE {

using orrery::HWY_NAMESPACE::Largest;

namespace {

// The inverse of the quadratic B-spline's second moment, in cells.
constexpr float kInverseInertia = 4;

// One bin's way through a transfer, a batch at a time.
HWY_INLINE float StirringOf(const Transfer& transfer, const Bin& bin) {
  double fastest = 0;
  for (const EmittersAndSinks& emission : transfer.emission) {
    if (!emission.is_empty())
      fastest = std::max(fastest, emission.SpeedNear(transfer.space.Center(bin.tile),
                                                     (kHomeReach + 2) * transfer.space.shortest_side));
  }
  return static_cast<float>(fastest / transfer.space.spacing);
}

class BinTransfer {
 public:
  BinTransfer(const Transfer& transfer, size_t index)
      : transfer_(transfer),
        index_(index),
        bin_(transfer.particles.bins[index]),
        material_(transfer.materials[bin_.material]) {
    const Space& space = transfer.space;
    for (int axis = 0; axis < 3; ++axis) {
      per_cell_[axis] = static_cast<float>(1 / space.cell[axis]);
      advance_[axis] = static_cast<float>(transfer.ending / space.cell[axis]);
      push_[axis] = static_cast<float>(-kInverseInertia * transfer.starting * material_.modulus /
                                       (material_.density * space.cell[axis]));
      low_[axis] = std::max(space.WallIn(bin_.tile, 2 * axis), -kTileReach);
      high_[axis] = std::min(space.WallIn(bin_.tile, 2 * axis + 1), kTileReach - 1e-5f);
    }
    if (transfer.starting > 0) bearable_ = BearableStiffness(material_, space, transfer.starting);
  }

  Survey Run() {
    if (transfer_.evens_out && material_.mu == 0) EvenOutVolumes(bin_, transfer_.particles);
    if (transfer_.ending > 0) LoadTile();
    if (transfer_.starting > 0) {
      for (int node = 0; node < kTileNodes; node += 2) StorePair(Spread(0, 0), deposits_ + node);
    }
    for (size_t done = 0; done < bin_.count; done += kBatch * kPacketSize) {
      const size_t first = bin_.first + done / kPacketSize;
      state_ = &transfer_.particles.state[first];
      motion_ = transfer_.ending > 0 && transfer_.starting > 0 ? passing_motion_
                                                               : &transfer_.particles.motion[first];
      count_ = std::min(kBatch * kPacketSize, bin_.count - done);
      PrefetchBatch(first + PacketsFor(count_));
      if (transfer_.ending > 0) GridToParticles();
      ReadMotion();
      Respond(material_, {static_cast<float>(transfer_.ending), stirring_}, state_, exchanges_,
              PacketsFor(count_));
      ForVectors([&](size_t packet, size_t lane, size_t left) HWY_ATTR {
        stiffest_ = hn::Max(stiffest_, KeepFirst(left, Load(exchanges_[packet].stiffness + lane)));
      });
      if (transfer_.starting > 0) ParticlesToGrid();
    }
    if (transfer_.starting > 0) {
      StoreTile();
      transfer_.walls.NoteGaps(transfer_.particles, index_, transfer_.space);
    }
    return {.fastest = Largest(fastest_),
            .sound2 = Largest(stiffest_) * material_.modulus / material_.density,
            .stiffest = bin_.material,
            .reach = Largest(reach_)};
  }

 private:
  // `left` is how many particles there are from that lane on.
  template <typename Visit>
  HWY_INLINE void ForVectors(const Visit& visit) const {
    for (size_t i = 0; i < Padded(count_); i += kLanes)
      visit(i / kPacketSize, i % kPacketSize, count_ - std::min(i, count_));
  }

  template <typename Visit>
  HWY_INLINE void ForParticles(const Visit& visit) const {
    const size_t count = count_;
    for (size_t done = 0; done < count; done += kPacketSize) {
      const size_t lanes = std::min(kPacketSize, count - done);
#pragma GCC unroll 1
      for (size_t lane = 0; lane < lanes; ++lane) visit(done / kPacketSize, lane);
    }
  }

  HWY_INLINE void PrefetchBatch(size_t first) const {
    const Particles& particles = transfer_.particles;
    const int fields = material_.mu > 0 ? kFields : kStrain;  // Liquids have no strain.
    for (size_t packet = first; packet < std::min(first + kBatch, particles.packets); ++packet) {
      for (int field = 0; field < fields; field += 2) hwy::Prefetch(particles.state[packet][field]);
    }
  }

  // Calls visit(its place in its block, its place in the tile) for each pair of an octant's nodes.
  template <typename Visit>
  HWY_INLINE static void ForPairs(unsigned octant, const Visit& visit) {
    const int start = OctantStart(octant);
#pragma GCC unroll 32
    for (int node = 0; node < kBlockNodes; node += 2)
      visit(node, start + RowStart(node / kBlockSide) + node % kBlockSide);
  }

  HWY_NOINLINE void LoadTile() {
    const Grid& grid = transfer_.grid;
    static constexpr Block kEmpty = {};
    for (unsigned octant = 0; octant < 8; ++octant) {
      const bool is_touched = (grid.touched[index_] >> octant & 1U) != 0;
      const Block& block = is_touched ? grid.blocks[grid.topology.blocks_of_bin[index_][octant]] : kEmpty;
      ForPairs(octant, [&](int node, int in_tile)
                           HWY_ATTR { StorePair(LoadPair(block.node + node), velocities_ + in_tile); });
    }
  }

  HWY_NOINLINE void StoreTile() {
    uint8_t touched = 0;
    for (unsigned octant = 0; octant < 8; ++octant) {
      V any = Splat(0);
      ForPairs(octant, [&](int /*node*/, int in_tile) HWY_ATTR {
        for (const V part : LoadPair(deposits_ + in_tile).part) any = hn::Or(any, part);
      });
      if (hn::AllTrue(kFloats, any == Splat(0))) continue;
      touched |= 1U << octant;
      Float4* const to = transfer_.grid.tiles[index_].octant[octant];
      ForPairs(octant,
               [&](int node, int in_tile) HWY_ATTR { StorePair(LoadPair(deposits_ + in_tile), to + node); });
    }
    transfer_.grid.touched[index_] = touched;
  }

  HWY_NOINLINE void GridToParticles() {
    ForVectors([&](size_t packet, size_t lane, size_t /*left*/) HWY_ATTR {
      FindStencils(Load3(state_[packet].field + kPosition, lane), lane, stencils_[packet]);
    });
    ForParticles([&](size_t packet, size_t lane) HWY_ATTR {
      Interpolate(velocities_, stencils_[packet], lane, sums_[packet * kPacketSize + lane]);
    });
    for (size_t i = count_; i < Padded(count_); ++i) std::fill_n(sums_[i], 4, Float4{});
    ForVectors([&](size_t packet, size_t lane, size_t /*left*/) HWY_ATTR {
      const auto sum = [&](int term) HWY_ATTR {
        return LoadQuads([&](size_t i) { return &sums_[packet * kPacketSize + lane + i][term].x; });
      };
      const auto [velocity, crowding] = sum(0);
      Store(crowding, exchanges_[packet].crowding + lane);
      Store3(velocity, motion_[packet].field + kVelocity, lane);
      for (int axis = 0; axis < 3; ++axis) {
        const V back = hn::Neg(Load(stencils_[packet].offset[axis] + lane));
        Store3(Splat(kInverseInertia) * MulAdd(back, velocity, sum(1 + axis).xyz),
               motion_[packet].field + kSlope + 3 * axis, lane);

        // Whatever the speed, even none that is a number, a particle stays in the box and in its tile.
        float* const position = state_[packet][kPosition + axis] + lane;
        const V moved = hn::MulAdd(Splat(advance_[axis]), velocity[axis], Load(position));
        const V low = Splat(low_[axis]);
        Store(hn::IfThenElse(moved > low, hn::Min(moved, Splat(high_[axis])), low), position);
      }
    });
  }

  HWY_INLINE void ReadMotion() {
    ForVectors([&](size_t packet, size_t lane, size_t /*left*/) HWY_ATTR {
      for (int axis = 0; axis < 3; ++axis) {
        const V3 slope = Load3(motion_[packet].field + kSlope + 3 * axis, lane);
        Store3(Splat(per_cell_[axis]) * slope, exchanges_[packet].gradient + 3 * axis, lane);
      }
      if (transfer_.ending == 0) Store(Splat(1), exchanges_[packet].crowding + lane);
      fastest_ = hn::Max(fastest_, Largest(Abs3(Load3(motion_[packet].field + kVelocity, lane))));
      reach_ = hn::Max(reach_, Largest(Abs3(Load3(state_[packet].field + kPosition, lane))));
    });
  }

  // A torn-off crumb of a solid rings with nothing to damp it, and if it swings far, the substeps' errors
  // feed it without bound. So a particle that deforms by more than kTuning.damping_threshold in a substep
  // loses some of that rate.
  HWY_INLINE void CalmViolence(size_t packet, size_t lane) {
    const ConstRows rows = exchanges_[packet].gradient;
    const Symmetric rate = SymmetricPart({{Load3(rows, lane), Load3(rows + 3, lane), Load3(rows + 6, lane)}});
    const V h = Splat(static_cast<float>(transfer_.starting)), square = h * h * SquareNorm(rate);
    if (hn::AllFalse(kFloats, square > Splat(kTuning.damping_threshold * kTuning.damping_threshold))) return;
    const V loss =
        Between(Splat(2) * (hn::Sqrt(square) - Splat(kTuning.damping_threshold)), 0, kTuning.max_damping);
    for (int axis = 0; axis < 3; ++axis) {
      const Rows slope = &motion_[packet].field[kSlope + 3 * axis];
      Store3(MulAdd(loss * Splat(-1 / per_cell_[axis]), {rate(0, axis), rate(1, axis), rate(2, axis)},
                    Load3(slope, lane)),
             slope, lane);
    }
  }

  HWY_NOINLINE void ParticlesToGrid() {
    ForVectors([&](size_t packet, size_t lane, size_t /*left*/) HWY_ATTR {
      Stencils& stencils = stencils_[packet];
      Affine& affine = affines_[packet];
      FindStencils(Load3(state_[packet].field + kPosition, lane), lane, stencils);
      for (int k = 0; k < 3; ++k)
        Store3(Load(stencils.z[k] + lane) * Load3(stencils.y, lane), affine.yz[k], lane);

      // This substep was sized before the particle stiffened. The next will be short enough for all its
      // stress.
      const V share = hn::Min(Splat(bearable_) / Load(exchanges_[packet].stiffness + lane), Splat(1));
      const Symmetric stress = LoadSymmetric(exchanges_[packet].stress, lane);
      V3 value = Load3(motion_[packet].field + kVelocity, lane);
      if (material_.mu > 0) CalmViolence(packet, lane);
      for (int axis = 0; axis < 3; ++axis) {
        const V3 slope =
            MulAdd(share * Splat(push_[axis]), {stress(0, axis), stress(1, axis), stress(2, axis)},
                   Load3(motion_[packet].field + kSlope + 3 * axis, lane));
        value = MulAdd(hn::Neg(Load(stencils.offset[axis] + lane)), slope, value);
        StoreUnordered({slope, Splat(0)}, affine.terms[1 + axis] + lane);
      }
      StoreUnordered({value, Splat(1)}, affine.terms[0] + lane);
    });
    ForParticles([&](size_t packet, size_t lane)
                     HWY_ATTR { Deposit(stencils_[packet], affines_[packet], lane, deposits_); });
  }

  const Transfer& transfer_;
  const size_t index_;
  const Bin& bin_;
  const Material& material_;
  float per_cell_[3], advance_[3], push_[3], low_[3], high_[3];
  float bearable_ = 0;
  const float stirring_ = StirringOf(transfer_, bin_);
  V fastest_ = Splat(0), stiffest_ = Splat(0), reach_ = Splat(0);
  alignas(64) Float4 velocities_[kTileNodes], deposits_[kTileNodes];

  // Of the batch.
  Packet *state_, *motion_;
  size_t count_;
  Packet passing_motion_[kBatch];
  Stencils stencils_[kBatch];
  alignas(64) Float4 sums_[kBatch * kPacketSize][4];
  Exchange exchanges_[kBatch];
  Affine affines_[kBatch];
};

}  // namespace

Survey TransferBins(const Transfer& transfer, size_t begin, size_t end) {
  const FlushDenormals flush;
  Survey survey;
  for (size_t bin = begin; bin < end; ++bin) survey.Add(BinTransfer(transfer, bin).Run());
  return survey;
}

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::mpm {

HWY_EXPORT(TransferBins);

Survey Run(const Transfer& transfer, Executor& executor) {
  return executor.Reduce(transfer.particles.bins.size(), kBinChunk, Survey(), [&](size_t begin, size_t end) {
    return HWY_DYNAMIC_DISPATCH(TransferBins)(transfer, begin, end);
  });
}

}  // namespace orrery::mpm
#endif
