#include "server/physics/mpm/transfer.h"

#include <algorithm>
#include <cmath>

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

// What a pass knows of one packet, beside what its material does.
struct alignas(32) Work {
  Stencils stencils;
  float shift[3][kPacketSize];  // m
  float to_space[9][kPacketSize];
  float crowding[kPacketSize];  // When the grid was laid.

  // For F-bar: its own volume ratio less 1, the cell that it shares that with, the cell's ratio, and a mean
  // over the cell.
  float growth[kPacketSize];
  int32_t cell[kPacketSize];
  float shared_volume[kPacketSize], pressure[kPacketSize], mean[kPacketSize];
};

// A volume ratio from which a particle can still be pushed back.
HWY_INLINE V VolumeRatio(V growth) { return hn::Max(Splat(1) + growth, Splat(0.05f)); }

// Returns (I + g)^-T, which takes gradients from the grid as it was laid to space, and its determinant.
// `square` is that of the strain's norm. A grid is laid anew long before it folds, but a blow near the speed
// of sound can fold it within one substep. It then counts as less deformed.
HWY_INLINE std::pair<M3, V> ToSpace(M3 g, V square) {
  const V most = Splat(kTuning.folding_distortion);
  if (!hn::AllTrue(kFloats, square < most * most)) {
    const V share = hn::Min(most / hn::Sqrt(square), Splat(1));
    for (V3& column : g.column) column = share * column;
  }
  M3 inverse = CofactorsOfIdentityPlus(g);
  const V scale = Splat(1) / (Dot(inverse.column[0], g.column[0]) + inverse.column[0].x);
  for (V3& column : inverse.column) column = scale * column;
  return {inverse, scale};
}

// A velocity gradient along the grid as it was laid, turned with the matter that has the displacement
// gradient g. Without that a spinning body would lose angular momentum. Stretching it too would feed energy
// into it.
HWY_INLINE M3 Turned(const M3& rates, const M3& g) {
  const auto& [a, b, c] = g.column;
  const M3 back = RotationMatrix(
      Normalized({{c.y - b.z, a.z - c.x, b.x - a.y}, hn::Max(Splat(4) + a.x + b.y + c.z, Splat(1))}));
  return {{rates * back.column[0], rates * back.column[1], rates * back.column[2]}};
}

// One bin's way through a pass. It goes a span at a time: the whole bin with F-bar, and otherwise a batch.
class BinTransfer {
 public:
  BinTransfer(const Matter& matter, size_t index)
      : matter_(matter),
        index_(index),
        bin_(matter.particles.bins[index]),
        material_(matter.materials[bin_.material]),
        state_(&matter.particles.state[bin_.first]),
        motion_(&matter.particles.motion[bin_.first]) {
    for (int axis = 0; axis < 3; ++axis) per_cell_[axis] = static_cast<float>(1 / matter.space.cell[axis]);
  }

  void ScatterMomenta() {
    ClearDeposits();
    ForSpans(/*is_whole=*/false, [&]() HWY_ATTR {
      FindAllStencils();
      ForVectors([&](size_t packet, size_t lane) HWY_ATTR {
        SetAffine(packet, lane, {Load3(motion_[packet].field + kVelocity, lane), Splat(1)},
                  LoadMatrix(motion_[packet].field + kSlope, lane));
      });
      DepositBatch();
    });
    StoreTile(/*finds_touched=*/true);
  }

  Survey ScatterForces(const ForcePass& pass) {
    LoadTile(matter_.grid.shift, shifts_);
    ClearDeposits();
    if (pass.substep > 0) bearable_ = BearableStiffness(material_, matter_.space, pass.substep);
    ForSpans(material_.shares_volume, [&]() HWY_ATTR {
      Deform({static_cast<float>(pass.lapse), Stirring(), pass.keep, !pass.energies.empty()});
      if (material_.shares_volume) SharePressures();
      ForBatches([&]() HWY_ATTR {
        SetForces();
        DepositBatch();
      });
      if (pass.energies.empty()) return;
      ForVectors([&](size_t packet, size_t lane) HWY_ATTR {
        energy_ = energy_ + Real(packet, lane, Load(ExchangeOf(packet).energy + lane));
      });
    });
    StoreTile(/*finds_touched=*/false);
    if (!pass.energies.empty()) pass.energies[index_] = material_.modulus * Sum(energy_);
    return Findings();
  }

  Survey GatherMotion(double lapse, double kept_share) {
    LoadTile(matter_.grid.shift, shifts_);
    LoadTile(matter_.grid.start, deposits_);
    ForSpans(material_.shares_volume, [&]() HWY_ATTR {
      Deform({static_cast<float>(lapse), Stirring(), Keep::kAll});
      ForBatches(
          [&]() HWY_ATTR { Move(material_.phase == Phase::kLiquid ? 0 : static_cast<float>(kept_share)); });
    });
    for (size_t lane = bin_.count % kPacketSize; lane % kPacketSize != 0; ++lane) {
      for (auto& row : state_[bin_.count / kPacketSize].field) row[lane] = 0;
    }
    return Findings();
  }

 private:
  // Layers a second, of the fastest emitter that is near.
  HWY_INLINE float Stirring() const {
    const EmittersAndSinks& emission = matter_.emission[bin_.material];
    if (emission.is_empty()) return 0;
    const Space& space = matter_.space;
    return static_cast<float>(
        emission.SpeedNear(space.Center(bin_.tile), (kHomeReach + 2) * space.shortest_side) / space.spacing);
  }

  HWY_INLINE Survey Findings() const {
    return {.fastest = Largest(fastest_),
            .sound2 = Largest(stiffest_) * material_.modulus / material_.density,
            .stiffest = bin_.material,
            .reach = Largest(reach_),
            .travel = Largest(travel_) / static_cast<float>(matter_.space.shortest_side),
            .distortion = std::sqrt(Largest(square_distortion_))};
  }

  // Each of these two sets the range of particles that the other loops visit.
  template <typename Visit>
  HWY_INLINE void ForSpans(bool is_whole, const Visit& visit) {
    thread_local Buffer<Work> memory;
    thread_local Buffer<Exchange> exchanges;
    const size_t length = is_whole ? Padded(bin_.count) : kBatch * kPacketSize;
    if (memory.size() < length / kPacketSize) {
      memory = Buffer<Work>(2 * length / kPacketSize);
      exchanges = Buffer<Exchange>(memory.size());
    }
    memory_ = memory.data();
    exchanges_ = exchanges.data();
    for (span_ = 0; span_ < bin_.count; span_ += length) {
      begin_ = span_;
      end_ = std::min<size_t>(span_ + length, bin_.count);
      visit();
    }
  }

  template <typename Visit>
  HWY_INLINE void ForBatches(const Visit& visit) {
    const size_t end = end_;
    for (; begin_ < end; begin_ += kBatch * kPacketSize) {
      end_ = std::min(begin_ + kBatch * kPacketSize, end);
      visit();
    }
    begin_ = span_;
  }

  template <typename Visit>
  HWY_INLINE void ForVectors(const Visit& visit) const {
    for (size_t i = begin_, end = Padded(end_); i < end; i += kLanes) visit(i / kPacketSize, i % kPacketSize);
  }

  template <typename Visit>
  HWY_INLINE void ForParticles(const Visit& visit) const {
    for (size_t done = begin_, end = end_; done < end; done += kPacketSize) {
      const size_t lanes = std::min(kPacketSize, end - done);
      Work& work = WorkOf(done / kPacketSize);
#pragma GCC unroll 1
      for (size_t lane = 0; lane < lanes; ++lane) visit(work, done / kPacketSize % kBatch, lane);
    }
  }

  HWY_INLINE Work& WorkOf(size_t packet) const { return memory_[packet - span_ / kPacketSize]; }

  HWY_INLINE Exchange& ExchangeOf(size_t packet) const { return exchanges_[packet - span_ / kPacketSize]; }

  // Calls visit(its place in its block, its place in the tile) for each pair of an octant's nodes.
  template <typename Visit>
  HWY_INLINE static void ForPairs(unsigned octant, const Visit& visit) {
    const int start = OctantStart(octant);
#pragma GCC unroll 32
    for (int node = 0; node < kBlockNodes; node += 2)
      visit(node, start + RowStart(node / kBlockSide) + node % kBlockSide);
  }

  HWY_INLINE bool IsTouched(unsigned octant) const {
    return (matter_.grid.touched[index_] >> octant & 1U) != 0;
  }

  HWY_NOINLINE void LoadTile(const Buffer<Float4>& values, Float4* tile) const {
    alignas(64) static constexpr Float4 kEmpty[kBlockNodes] = {};
    for (unsigned octant = 0; octant < 8; ++octant) {
      const size_t block = matter_.grid.topology.blocks_of_bin[index_][octant];
      const Float4* const from = IsTouched(octant) ? &values[kBlockNodes * block] : kEmpty;
      ForPairs(octant,
               [&](int node, int in_tile) HWY_ATTR { StorePair(LoadPair(from + node), tile + in_tile); });
    }
  }

  HWY_INLINE void ClearDeposits() {
    for (int node = 0; node < kTileNodes; node += 2) StorePair(Spread(0, 0), deposits_ + node);
  }

  HWY_NOINLINE void StoreTile(bool finds_touched) {
    for (unsigned octant = 0; octant < 8; ++octant) {
      if (finds_touched) {
        V any = Splat(0);
        ForPairs(octant, [&](int /*node*/, int in_tile) HWY_ATTR {
          for (const V part : LoadPair(deposits_ + in_tile).part) any = hn::Or(any, part);
        });
        if (!hn::AllTrue(kFloats, any == Splat(0))) matter_.grid.touched[index_] |= 1U << octant;
      }
      if (!IsTouched(octant)) continue;
      Float4* const to = matter_.grid.tiles[index_].octant[octant];
      ForPairs(octant,
               [&](int node, int in_tile) HWY_ATTR { StorePair(LoadPair(deposits_ + in_tile), to + node); });
    }
  }

  HWY_INLINE void FindAllStencils() {
    const size_t next = bin_.first + PacketsFor(end_);
    for (size_t packet = next; packet < std::min(next + kBatch, matter_.particles.packets); ++packet) {
      for (int field = 0; field < kRemainder; field += 2)
        hwy::Prefetch(matter_.particles.state[packet][field]);
    }
    ForVectors([&](size_t packet, size_t lane) HWY_ATTR {
      FindStencils(Load3(state_[packet].field + kPosition, lane), lane, WorkOf(packet).stencils);
    });
  }

  // Calls visit(packet, lane, value, slopes for each cell) with a tile's field at the batch's particles.
  template <typename Visit>
  HWY_INLINE void InterpolateBatch(const Float4* tile, const Visit& visit) {
    ForParticles([&](const Work& work, size_t place, size_t lane)
                     HWY_ATTR { Interpolate(tile, work.stencils, lane, sums_[place * kPacketSize + lane]); });
    for (size_t i = end_; i < Padded(end_); ++i) std::fill_n(sums_[i - begin_], 4, Float4{});
    ForVectors([&](size_t packet, size_t lane) HWY_ATTR {
      const auto sum = [&](int term) HWY_ATTR {
        return LoadQuads([&](size_t i) { return &sums_[packet % kBatch * kPacketSize + lane + i][term].x; });
      };
      const V4 value = sum(0);
      M3 slopes;
      for (int axis = 0; axis < 3; ++axis) {
        const V offset = Load(WorkOf(packet).stencils.offset[axis] + lane);
        slopes.column[axis] = Splat(kInverseInertia) * NegMulAdd(offset, value.xyz, sum(1 + axis).xyz);
      }
      visit(packet, lane, value, slopes);
    });
  }

  HWY_NOINLINE HWY_FLATTEN void GatherShifts() {
    FindAllStencils();
    InterpolateBatch(shifts_, [&](size_t packet, size_t lane, const V4& shift, const M3& slopes) HWY_ATTR {
      Work& work = WorkOf(packet);
      Exchange& exchange = ExchangeOf(packet);
      M3 gradient;
      for (int axis = 0; axis < 3; ++axis)
        gradient.column[axis] = Splat(per_cell_[axis]) * slopes.column[axis];
      StoreMatrix(gradient, exchange.gradient, lane);
      Store3(shift.xyz, work.shift, lane);
      Store(shift.w, work.crowding + lane);
      travel_ = hn::Max(travel_, Largest(Abs3(shift.xyz)));
      const V square = SquareNorm(SymmetricPart(gradient));
      square_distortion_ = hn::Max(square_distortion_, square);
      const auto [to_space, squeeze] = ToSpace(gradient, square);
      StoreMatrix(to_space, work.to_space, lane);
      Store(shift.w * squeeze, exchange.crowding + lane);
      if (material_.shares_volume) Store(Growth(gradient), work.growth + lane);
    });
  }

  // A particle that has strayed from the tile's middle joins the nearest cell there.
  HWY_NOINLINE void FindCells() {
    ForVectors([&](size_t packet, size_t lane) HWY_ATTR {
      V cell = Splat(0);
      for (int axis = 0; axis < 3; ++axis) {
        const V along =
            Between(hn::Floor(Load(state_[packet][kPosition + axis] + lane)), -kHomeReach, kHomeReach - 1);
        cell = hn::MulAdd(Splat(kBlockSide), cell, along + Splat(kHomeReach));
      }
      const hn::RebindToSigned<hn::CappedTag<float, kMaxLanes>> integers;
      hn::StoreU(hn::NearestInt(cell), integers, WorkOf(packet).cell + lane);
    });
  }

  // Sets `mean` to the mean of a field over each particle's cell. The lanes that pad the bin get 0.
  template <typename FieldOf>
  HWY_INLINE void AverageOverCells(const FieldOf& field_of) {
    using Two = float __attribute__((vector_size(8)));
    std::array<Two, kBlockNodes> sums = {};
    ForParticles([&](Work& work, size_t, size_t lane) HWY_ATTR {
      sums[work.cell[lane]] += Two{field_of(work)[lane], 1};
    });
    std::array<float, kBlockNodes> means;
    for (size_t cell = 0; cell < means.size(); ++cell)
      means[cell] = sums[cell][0] / std::max(sums[cell][1], 1.0f);
    std::ranges::fill(WorkOf((end_ - 1) / kPacketSize).mean, 0);
    ForParticles([&](Work& work, size_t, size_t lane) HWY_ATTR { work.mean[lane] = means[work.cell[lane]]; });
  }

  // Finds the stresses of the span.
  HWY_INLINE void Deform(const Lapse& lapse) {
    ForBatches([&]() HWY_ATTR { GatherShifts(); });
    if (material_.shares_volume) ShareVolumes();
    ForBatches([&]() HWY_ATTR {
      Respond(material_, lapse, state_ + begin_ / kPacketSize, &ExchangeOf(begin_ / kPacketSize),
              PacketsFor(end_ - begin_));
    });
  }

  // F-bar: each particle changes its volume as its cell does, since a cell's three velocities cannot keep
  // eight volumes at once (de Souza Neto and others 1996).
  HWY_NOINLINE HWY_FLATTEN void ShareVolumes() {
    FindCells();
    AverageOverCells([](const Work& work) { return work.growth; });
    ForVectors([&](size_t packet, size_t lane) HWY_ATTR {
      Work& work = WorkOf(packet);
      Exchange& exchange = ExchangeOf(packet);
      const V own = Load(work.growth + lane), mean = Load(work.mean + lane),
              stretch = CubeRootOfGrowth(Between((mean - own) / VolumeRatio(own), -0.8f, 4));
      M3 gradient = LoadMatrix(exchange.gradient, lane);
      for (int axis = 0; axis < 3; ++axis) {
        gradient.column[axis] = MulAdd(stretch, gradient.column[axis], gradient.column[axis]);
        gradient.column[axis][axis] = gradient.column[axis][axis] + stretch;
      }
      StoreMatrix(gradient, exchange.gradient, lane);
      Store(VolumeRatio(mean), work.shared_volume + lane);
      Store(Load(work.crowding + lane) / VolumeRatio(mean), exchange.crowding + lane);
    });
  }

  // The forces of F-bar that come from its energy: each particle presses as its cell does.
  HWY_NOINLINE HWY_FLATTEN void SharePressures() {
    ForVectors([&](size_t packet, size_t lane) HWY_ATTR {
      Store(Splat(1.0f / 3) * Total(Load3(ExchangeOf(packet).stress, lane)), WorkOf(packet).pressure + lane);
    });
    AverageOverCells([](const Work& work) { return work.pressure; });
    ForVectors([&](size_t packet, size_t lane) HWY_ATTR {
      const Work& work = WorkOf(packet);
      const V share =
          hn::Min(VolumeRatio(Load(work.growth + lane)) / Load(work.shared_volume + lane), Splat(2));
      const V change = hn::MulSub(share, Load(work.mean + lane), Load(work.pressure + lane));
      Store3(Load3(ExchangeOf(packet).stress, lane) + All3(change), ExchangeOf(packet).stress, lane);
    });
  }

  // Keeps the first lanes of a vector that hold particles.
  HWY_INLINE V Real(size_t packet, size_t lane, V value) const {
    return KeepFirst(end_ - std::min(packet * kPacketSize + lane, end_), value);
  }

  // Returns how stiff particles are, and notes the most. Stencils that have been pressed together are
  // stiffer, by the factor `squeeze`.
  HWY_INLINE V NoteStiffness(size_t packet, size_t lane, V squeeze) {
    const V alone = Load(ExchangeOf(packet).stiffness + lane),
            in_crowd = hn::Max(alone - Splat(relief_), Splat(crowd_share_) * alone);
    const V stiffness =
        squeeze *
        hn::IfThenElse(Load(WorkOf(packet).crowding + lane) > Splat(kTuning.least_crowd), in_crowd, alone);
    // Nothing depends on the stiffness of single grains or drops, so that does not shorten the substeps.
    stiffest_ =
        hn::Max(stiffest_, Real(packet, lane, material_.phase == Phase::kSolid ? stiffness : in_crowd));
    return stiffness;
  }

  // Takes a field that has `value` at the particle, and these slopes for each cell.
  HWY_INLINE void SetAffine(size_t packet, size_t lane, V4 value, const M3& slopes) {
    const Stencils& stencils = WorkOf(packet).stencils;
    Affine& affine = affines_[packet % kBatch];
    for (int axis = 0; axis < 3; ++axis) {
      Store3(Load(stencils.z[axis] + lane) * Load3(stencils.y, lane), affine.yz[axis], lane);
      value.xyz = NegMulAdd(Load(stencils.offset[axis] + lane), slopes.column[axis], value.xyz);
      StoreUnordered({slopes.column[axis], Splat(0)}, affine.terms[1 + axis] + lane);
    }
    StoreUnordered(value, affine.terms[0] + lane);
  }

  HWY_NOINLINE void DepositBatch() {
    ForParticles([&](const Work& work, size_t place, size_t lane)
                     HWY_ATTR { Deposit(work.stencils, affines_[place], lane, deposits_); });
  }

  // The stencils are those of the grid's start, so they take the first Piola-Kirchhoff stress.
  HWY_NOINLINE HWY_FLATTEN void SetForces() {
    const auto push = static_cast<float>(-kInverseInertia * material_.modulus / material_.density);
    ForVectors([&](size_t packet, size_t lane) HWY_ATTR {
      const M3 to_space = LoadMatrix(WorkOf(packet).to_space, lane);
      const Symmetric stress = LoadSymmetric(ExchangeOf(packet).stress, lane);
      const auto& [x, y, z] = to_space.column;
      // This substep was sized before the particle stiffened. The next will be short enough for all its
      // stress.
      const V stiffness = NoteStiffness(packet, lane, Largest(V3{Dot(x, x), Dot(y, y), Dot(z, z)})),
              share = Splat(push) * hn::Min(Splat(bearable_) / stiffness, Splat(1));
      M3 slopes;
      for (int axis = 0; axis < 3; ++axis)
        slopes.column[axis] = (share * Splat(per_cell_[axis])) * (stress * to_space.column[axis]);
      SetAffine(packet, lane, {Zero3(), Splat(0)}, slopes);
    });
  }

  HWY_NOINLINE HWY_FLATTEN void Move(float kept_share) {
    InterpolateBatch(deposits_, [&](size_t packet, size_t lane, const V4& value, const M3& slopes) HWY_ATTR {
      const Rows motion = motion_[packet].field;
      const V3 velocity = MulAdd(Splat(kept_share), Load3(motion + kVelocity, lane), value.xyz);
      Store3(velocity, motion + kVelocity, lane);
      // A maximum may drop a NaN.
      const V speed =
          hn::IfThenElse(Splat(0) * Total(velocity) == Splat(0), Largest(Abs3(velocity)), Splat(HUGE_VALF));
      fastest_ = hn::Max(fastest_, speed);
      const Work& work = WorkOf(packet);
      M3 rates;
      for (int axis = 0; axis < 3; ++axis) {
        rates.column[axis] =
            Splat(per_cell_[axis]) *
            MulAdd(Splat(kept_share), Load3(motion + kSlope + 3 * axis, lane), slopes.column[axis]);
        MoveAlong(axis, state_[packet], lane, Load(work.shift[axis] + lane));
      }
      rates = Turned(rates, LoadMatrix(ExchangeOf(packet).gradient, lane));
      NoteStiffness(packet, lane, Splat(1));
      for (int axis = 0; axis < 3; ++axis)
        Store3(Splat(1 / per_cell_[axis]) * rates.column[axis], motion + kSlope + 3 * axis, lane);
    });
  }

  // Whatever the shift, even none that is a number, a particle stays in the box and near its tile.
  HWY_INLINE void MoveAlong(int axis, Packet& state, size_t lane, V shift) {
    const V low = Splat(std::max(matter_.space.WallIn(bin_.tile, 2 * axis), -kFarthestReach)),
            high = Splat(std::min(matter_.space.WallIn(bin_.tile, 2 * axis + 1), kFarthestReach));
    float *const position = state[kPosition + axis] + lane, *const remainder =
                                                                state[kRemainder + axis] + lane;
    const V before = Load(position), move = hn::MulAdd(Splat(per_cell_[axis]), shift, Load(remainder)),
            moved = before + move, kept = hn::IfThenElse(moved > low, hn::Min(moved, high), low);
    Store(kept, position);
    Store(hn::IfThenElseZero(kept == moved, move - (moved - before)), remainder);
    reach_ = hn::Max(reach_, hn::Abs(kept));
  }

  const Matter& matter_;
  const size_t index_;
  const Bin& bin_;
  const Material& material_;
  Packet *const state_, *const motion_;
  float per_cell_[3];
  const float relief_ = ReliefInCrowd(material_), crowd_share_ = 1 - relief_ / (3 * material_.Bulk());
  float bearable_ = HUGE_VALF;
  V fastest_ = Splat(0), stiffest_ = Splat(0), reach_ = Splat(0), travel_ = Splat(0),
    square_distortion_ = Splat(0), energy_ = Splat(0);
  alignas(64) Float4 shifts_[kTileNodes], deposits_[kTileNodes];

  Work* memory_ = nullptr;
  Exchange* exchanges_ = nullptr;
  size_t span_ = 0, begin_ = 0, end_ = 0;  // Particles of the bin.

  // Of the batch.
  alignas(64) Float4 sums_[kBatch * kPacketSize][4];
  Affine affines_[kBatch];
};

}  // namespace

void ScatterBinMomenta(const Matter& matter, size_t bin) { BinTransfer(matter, bin).ScatterMomenta(); }

Survey ScatterBinForces(const Matter& matter, size_t bin, const ForcePass& pass) {
  return BinTransfer(matter, bin).ScatterForces(pass);
}

Survey GatherBinMotion(const Matter& matter, size_t bin, double lapse, double kept_share) {
  return BinTransfer(matter, bin).GatherMotion(lapse, kept_share);
}

}  // namespace orrery::mpm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace orrery::mpm {
namespace {

template <typename Visit>
Survey SurveyBins(const Matter& matter, Executor& executor, const Visit& visit) {
  return executor.Reduce(matter.particles.bins.size(), kBinChunk, Survey(), [&](size_t begin, size_t end) {
    const FlushDenormals flush;
    Survey survey;
    for (size_t bin = begin; bin < end; ++bin) survey.Add(visit(bin));
    return survey;
  });
}

}  // namespace

HWY_EXPORT(ScatterBinMomenta);
HWY_EXPORT(ScatterBinForces);
HWY_EXPORT(GatherBinMotion);

void ScatterMomenta(const Matter& matter, Executor& executor) {
  SurveyBins(matter, executor, [&](size_t bin) {
    HWY_DYNAMIC_DISPATCH(ScatterBinMomenta)(matter, bin);
    return Survey();
  });
}

Survey ScatterForces(const Matter& matter, const ForcePass& pass, Executor& executor) {
  return SurveyBins(matter, executor,
                    [&](size_t bin) { return HWY_DYNAMIC_DISPATCH(ScatterBinForces)(matter, bin, pass); });
}

Survey GatherMotion(const Matter& matter, double lapse, double kept_share, Executor& executor) {
  return SurveyBins(matter, executor, [&](size_t bin) {
    return HWY_DYNAMIC_DISPATCH(GatherBinMotion)(matter, bin, lapse, kept_share);
  });
}

}  // namespace orrery::mpm
#endif
