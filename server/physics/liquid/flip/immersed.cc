#include "server/physics/liquid/flip/immersed.h"

#include <algorithm>
#include <numeric>

#include "server/physics/liquid/flip/faces.h"

namespace orrery::flip {
namespace {

// Grains that crowd still leave this share of the space.
constexpr float kLeastPores = 0.25f;

Index3 CellAt(const Vec3& place) {
  return {static_cast<int>(place.x), static_cast<int>(place.y), static_cast<int>(place.z)};
}

// About the share of a cell that walls and bodies leave.
double RoomAt(const Grid& grid, uint32_t cell) {
  float least = 1;
  int open_axes = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const float open =
        std::max(grid.room[cell].open[axis], grid.room[grid.blocks.Neighbor(cell, axis, 1)].open[axis]);
    if (open > 0) least = std::min(least, open);
    open_axes += open > 0 ? 1 : 0;
  }
  return open_axes > 1 ? least : 0;
}

// What lies in a sliver of a cell is counted as if that were no smaller than this.
constexpr double kLeastRoom = 0.25;

}  // namespace

// Samples keep half a cell from the walls. That is the same as giving each its mirror image.
void ImmersedGrains::Subdivide(uint32_t index) {
  const Grain& grain = grains_[index].grain;
  const double cell = space_.cell, unit_mass = space_.unit_energy / (cell * cell);
  const auto parts_of = [&](double length) {
    return static_cast<int>(std::clamp(std::ceil(1.8 * length / cell), 1.0, 8.0));
  };
  const int across = parts_of(grain.size),
            along = grain.kind == Grain::kRope ? parts_of(Norm(grain.axis.xyz())) : 1;
  const int count = across * across * across * along;
  const Vec3 low = (Space::kLow + 0.5) * Vec3{1, 1, 1},
             high = Max(space_.high.xyz() - Vec3{0.5, 0.5, 0.5}, low);
  for (int i = 0; i < count; ++i) {
    YieldPoint(40);
    const auto offset = [&](int stride, int parts) { return (i / stride % parts + 0.5) / parts - 0.5; };
    const Vec3 place = space_.ToGrid(
        grain.position + offset(across * across * across, along) * grain.axis.xyz() +
        grain.size * Vec3{offset(1, across), offset(across, across), offset(across * across, across)});
    if (!space_.IsBetweenWalls(place)) continue;
    samples_.push_back({.place = Min(Max(place, low), high),
                        .velocity = (grain.velocity.xyz() + ahead_ * grains_[index].expected.xyz()) / cell,
                        .mass = grain.mass / (count * unit_mass),
                        .volume = grain.volume / (count * cell * cell * cell),
                        .share = 1.0 / count,
                        .grain = index,
                        .is_solid = grain.kind == Grain::kSolid || grain.kind == Grain::kDrop});
  }
}

MeteredVector<uint64_t> ImmersedGrains::Start(std::span<Immersed> grains, const Leapfrog& leap) {
  ahead_ = leap.kick == leap.drift / 2 ? 0.5 : 0;
  grains_ = grains;
  samples_.clear();
  for (uint32_t index = 0; index < grains.size(); ++index) Subdivide(index);
  MeteredVector<uint64_t> keys;
  std::array<uint64_t, 1024> latest{};
  Index3 last = {};
  for (const Sample& sample : samples_) {
    YieldPoint(20);
    const Index3 at = CellAt(sample.place);
    if (!sample.is_solid || std::exchange(last, at) == at) continue;
    for (int corner = 0; corner < 8; ++corner) {
      const auto block = [&](int axis) { return (at[axis] + ((corner >> axis & 1) != 0 ? 2 : -1)) >> 2; };
      const uint64_t key = MortonKey({block(0), block(1), block(2)});
      if (std::exchange(latest[key % latest.size()], key) != key) keys.push_back(key);
    }
  }
  has_solids_ = !keys.empty();
  return keys;
}

// It also orders the samples, and drops those that are off the grid.
void ImmersedGrains::MakeCells(Grid& grid) {
  const uint32_t blocks = grid.blocks.size();
  MeteredVector<size_t> firsts(blocks + 2);
  for (Sample& sample : samples_) {
    YieldPoint(30);
    sample.block = grid.blocks.FindCell(CellAt(sample.place)) / SparseBlocks::kCells;
    ++firsts[sample.block + 1];
  }
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  MeteredVector<Sample> ordered(firsts[blocks]);
  MeteredVector<size_t> next = firsts;
  YieldPoint(20 * samples_.size());
  for (const Sample& sample : samples_) {
    if (sample.block < blocks) ordered[next[sample.block]++] = sample;
  }
  samples_ = std::move(ordered);

  colors_ = {};
  slots_.assign(blocks + 1, 0);
  size_t size = SparseBlocks::kCells;
  for (uint32_t block = 0; block < blocks; ++block) {
    YieldPoint(100);
    if (firsts[block] == firsts[block + 1]) continue;
    colors_[grid.blocks.KeyOf(block) % 8].emplace_back(firsts[block], firsts[block + 1]);
    for (int way = 0; way < 27; ++way) {
      const uint32_t other =
          grid.blocks.CellAt(block, 4 * (way % 3 - 1), 4 * (way / 3 % 3 - 1), 4 * (way / 9 - 1)) /
          SparseBlocks::kCells;
      if (other < blocks && slots_[other] == 0)
        slots_[other] = std::exchange(size, size + SparseBlocks::kCells);
    }
  }
  cells_.clear();
  ResizeScratch(cells_, size);
}

template <typename Visit>
void ImmersedGrains::ForAround(const Grid& grid, uint32_t block, const Vec3& place, int axis,
                               const Visit& visit) const {
  const Index3 corner = grid.blocks.CornerOf(block);
  Index3 first;
  Vec3 past;
  for (int k = 0; k < 3; ++k) {
    const double at = place[k] - (k == axis ? 0 : 0.5);
    first[k] = static_cast<int>(at) - corner[k];
    past[k] = at - static_cast<int>(at);
  }
  for (int k = 0; k < 8; ++k) {
    const auto weight = [&](int along) { return (k >> along & 1) != 0 ? past[along] : 1 - past[along]; };
    const uint32_t cell =
        grid.blocks.CellAt(block, first[0] + (k & 1), first[1] + (k >> 1 & 1), first[2] + (k >> 2));
    if (slots_[cell / SparseBlocks::kCells] != 0) visit(cell, weight(0) * weight(1) * weight(2));
  }
}

void ImmersedGrains::ForSamples(Executor& executor, absl::FunctionRef<void(Sample&)> visit) {
  for (const auto& ranges : colors_) {
    executor.ForEach(ranges.size(), [&](size_t range) {
      for (size_t i = ranges[range].first; i < ranges[range].second; ++i) {
        YieldPoint(200);
        visit(samples_[i]);
      }
    });
  }
}

void ImmersedGrains::ForCells(const Grid& grid, Executor& executor,
                              absl::FunctionRef<void(uint32_t)> visit) const {
  grid.ForBlocks(executor,
                 [&](uint32_t block) { SparseBlocks::ForCells(block, grid.is_by_grains[block], visit); });
}

// A bed is as tight beside a body as within, so no part of a sample's kernel may be lost in the body.
void ImmersedGrains::KeepFromBodies(const Grid& grid, Sample& sample) const {
  if (grid.room[Grid::CellOf(sample.block, ToFloat3(sample.place))].clearance >= 1) return;
  Vec3 sum;
  double total = 0;
  ForAround(grid, sample.block, sample.place, 3, [&](uint32_t cell, double weight) {
    const auto [x, y, z] = grid.blocks.CoordinatesOf(cell);
    weight *= RoomAt(grid, cell);
    sum += weight * Vec3{x + 0.5, y + 0.5, z + 0.5};
    total += weight;
  });
  if (total > 0) sample.place = sum / total;
}

void ImmersedGrains::Displace(Grid& grid, Executor& executor) {
  grid.is_by_grains.clear();
  grid.mobilities.clear();
  if (empty()) return;
  MakeCells(grid);
  ForSamples(executor, [&](Sample& sample) {
    if (!sample.is_solid && !grid.twists.empty()) KeepFromBodies(grid, sample);
    ForAround(grid, sample.block, sample.place, 3, [&](uint32_t cell, double weight) {
      Cell& own = At(cell);
      (sample.is_solid ? own.solid_volume : own.volume) += static_cast<float>(
          weight * sample.volume / (sample.is_solid ? 1 : std::max(RoomAt(grid, cell), kLeastRoom)));
      if (sample.is_solid) own.solid_mass += static_cast<float>(weight * sample.mass);
    });
    for (int axis = 0; axis < 3 && sample.is_solid; ++axis) {
      ForAround(grid, sample.block, sample.place, axis, [&](uint32_t cell, double weight) {
        Face& face = At(cell).faces[axis];
        face.solid_mass += static_cast<float>(weight * sample.mass);
        face.solid_volume += static_cast<float>(weight * sample.volume);
        face.solid_momentum += static_cast<float>(weight * sample.mass * sample.velocity[axis]);
      });
    }
  });

  // A cell's faces lie between it and its lower neighbours.
  MeteredVector<Mask> has_any(grid.blocks.size() + 1);
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, slots_[block] != 0 ? ~Mask{0} : 0, [&](uint32_t cell) {
      const Cell& own = At(cell);
      if (own.solid_volume + own.volume == 0) return;
      has_any[block] |= SparseBlocks::BitOf(cell);
      Sums& sums = grid.sums[cell];
      const float pores = std::max(1 - own.volume - (own.is_solid() ? 0 : own.solid_volume), kLeastPores),
                  room = own.is_solid() ? grid.room[cell].volume : 0;
      sums.mass = (sums.mass + room * own.solid_mass) / pores;
      sums.volume = (sums.volume + room * own.solid_volume) / pores;
    });
  });
  grid.is_by_grains.assign(grid.blocks.size() + 1, 0);
  grid.ForBlocks(executor, [&](uint32_t block) {
    Mask cells = has_any[block];
    for (int axis = 0; axis < 3; ++axis) cells |= grid.blocks.WithNeighborIn(has_any, block, axis, 0);
    grid.is_by_grains[block] = slots_[block] != 0 ? cells : 0;
  });
}

// A grain at the edge of a bed is packed as tightly as those within, although its kernel is half empty. The
// grid also has wider pores there, and so a slower flow, which would cost the bed a cell of its length at
// each end.
void ImmersedGrains::FindDrag(const Leapfrog& leap, const Grid& grid, Sample& sample) const {
  double packing = 0, saturation = 0, pores_squared = 0;
  Material liquid{};
  float density = 1, most = 0;
  ForAround(grid, sample.block, sample.place, 3, [&](uint32_t cell, double weight) {
    const Grid::Center& center = grid.centers[cell];
    const Cell& own = At(cell);
    const float wetness = center.is_wet() ? 1 : 2 * center.fill;
    packing = std::max<double>(packing, own.volume);
    pores_squared += weight * math::Squared(std::max(1 - own.volume, kLeastPores));
    saturation += weight * wetness * std::max(1 - own.solid_volume, 0.0f);
    if (wetness <= most) return;
    most = wetness;
    density = center.density;
    liquid = grid.MaterialAt(space_, cell);
  });
  if (saturation == 0) return;
  Vec3 slip;
  for (int axis = 0; axis < 3; ++axis) {
    double sum = 0, total = 1e-30;
    ForAround(grid, sample.block, sample.place, axis, [&](uint32_t cell, double weight) {
      if (!Grid::Has(grid.has_mass[axis], cell)) return;
      sum += weight * (grid.Splatted(cell, axis) - sample.velocity[axis]);
      total += weight;
    });
    slip[axis] = space_.cell * sum / total - (1 - ahead_) * grains_[sample.grain].expected.xyz()[axis];
  }
  const double cell = space_.cell,
               scale = saturation * sample.share * leap.kick * cell * cell / space_.unit_energy;
  // The water of `mpm` has no viscosity on the grid, but does in the pores.
  constexpr double kWater = 1e-6;
  const double viscosity = liquid.viscosity > 0 ? liquid.viscosity / density * cell * cell : kWater;
  const Fluid fluid = {space_.unit_density * density, viscosity};
  const Grain& grain = grains_[sample.grain].grain;
  if (grain.kind == Grain::kRope) {
    const RopeDrag drag(fluid, grain, slip);
    const Vec3 squares = Times(grain.axis.xyz(), grain.axis.xyz()) / (Square(grain.axis.xyz()) + 1e-300);
    sample.drag = scale * (drag.across * Vec3{1, 1, 1} + (drag.along - drag.across) * squares);
  } else {
    packing = grain.kind == Grain::kSand ? std::min(packing, kSandPacking) : 0;
    const double widening = packing > 0 ? std::max(pores_squared / math::Squared(1 - packing), 1.0) : 1;
    sample.drag = scale * widening * grain.volume * DragOnBalls(fluid, grain.diameter, packing, Norm(slip)) *
                  Vec3{1, 1, 1};
  }
}

// The pressure accelerates each of the two by its own density. With their mean density, the liquid beside a
// light solid would rise for ever.
void ImmersedGrains::SlipPastSolid(uint32_t cell, int axis, Grid& grid) {
  Face& face = At(cell).faces[axis];
  float mass = 1e-6f, volume = 1e-6f, mixed = 0, wet_cells = 0;
  for (const uint32_t side : {cell, grid.blocks.Neighbor(cell, axis, 0)}) {
    const float room = At(side).is_solid() ? grid.room[side].volume : 0;
    mass += std::max(grid.sums[side].mass - room * At(side).solid_mass, 0.0f);
    volume += std::max(grid.sums[side].volume - room * At(side).solid_volume, 0.0f);
    if (!grid.centers[side].is_wet()) continue;
    mixed += grid.centers[side].density;
    ++wet_cells;
  }
  const float pores = 1 - face.solid_volume, per_mass = face.solid_volume / face.solid_mass;
  face.speed = grid.faces[axis][cell][kVelocity];
  face.gain = volume / mass;
  face.conductance = pores * face.gain + face.solid_volume * per_mass;
  face.flow = pores * face.speed + per_mass * face.solid_momentum;
  face.slips = true;
  grid.mobilities[cell][axis] = mixed / wet_cells * face.conductance;
}

void ImmersedGrains::MixFace(uint32_t cell, int axis, Grid& grid) {
  Face& face = At(cell).faces[axis];
  Quad& values = grid.faces[axis][cell];
  const Grid::Center &upper = grid.centers[cell], &lower = grid.centers[grid.blocks.Neighbor(cell, axis, 0)];
  if (!Grid::Has(grid.is_open[axis], cell)) return;
  face.is_projected = upper.is_wet() || lower.is_wet();
  const float liquid_mass = Grid::Has(grid.has_mass[axis], cell) ? grid.sums[cell].faces[axis].mass : 0;
  const auto set = [&](float speed) {
    values = Quad{speed, values[kChange] + speed - values[kVelocity], 0, 1};
  };
  // The two move as one only where the solid is the larger part, or across its surface. Otherwise it would
  // drag a cell of liquid along.
  const bool is_across =
      std::abs(At(cell).solid_volume - At(grid.blocks.Neighbor(cell, axis, 0)).solid_volume) > 0.5f;
  face.solid_speed = values[kVelocity];
  const bool is_shared = face.solid_volume > 0.5f || liquid_mass == 0 || is_across;
  if (face.solid_mass > 1e-9f && (face.is_projected || liquid_mass > 0) && is_shared) {
    face.solid_speed = face.solid_momentum / face.solid_mass;
    set((liquid_mass * values[kVelocity] + face.solid_momentum) / (liquid_mass + face.solid_mass));
  }
  face.has_liquid = liquid_mass > 0 || (face.is_projected && face.solid_mass <= 1e-9f);
  if (face.solid_mass > 1e-9f && !is_shared && face.is_projected && face.volume == 0) {
    SlipPastSolid(cell, axis, grid);
    return set(face.flow);
  }
  if (face.volume == 0 || !face.has_liquid) return;

  const float density = upper.is_wet() ? upper.density : lower.density,
              pores = std::max(1 - face.volume, kLeastPores);
  const float mass = face.is_projected ? density * pores : liquid_mass;
  face.speed = (mass * values[kVelocity] + face.held_momentum) / (mass + face.held);
  if (!face.is_projected) return set(face.speed);
  face.gain = (pores + face.dragged) / (mass + face.held);
  face.conductance = (pores + face.dragged) * face.gain + face.yielding;
  face.flow = (pores + face.dragged) * face.speed + face.carried;
  grid.mobilities[cell][axis] = density * face.conductance;
  set(face.flow);
}

void ImmersedGrains::Mix(const Leapfrog& leap, Grid& grid, Executor& executor) {
  if (empty()) return;
  ForSamples(executor, [&](Sample& sample) {
    if (!sample.is_solid) FindDrag(leap, grid, sample);
    for (int axis = 0; axis < 3 && sample.drag.x > 0; ++axis) {
      const double mass = sample.mass, volume = sample.volume, drag = sample.drag[axis],
                   speed = sample.velocity[axis];
      ForAround(grid, sample.block, sample.place, axis, [&](uint32_t cell, double weight) {
        Face& face = At(cell).faces[axis];
        weight /= std::max<double>(grid.room[cell].open[axis], kLeastRoom);
        const double share = weight / (mass + drag);
        face.volume += static_cast<float>(weight * volume);
        face.held += static_cast<float>(share * drag * mass);
        face.held_momentum += static_cast<float>(share * drag * mass * speed);
        face.dragged += static_cast<float>(share * drag * volume);
        face.yielding += static_cast<float>(share * volume * volume);
        face.carried += static_cast<float>(share * volume * mass * speed);
      });
    }
  });
  grid.mobilities.assign(grid.blocks.field_size(), {1, 1, 1});
  ForCells(grid, executor, [&](uint32_t cell) {
    for (int axis = 0; axis < 3; ++axis) MixFace(cell, axis, grid);
  });
}

void ImmersedGrains::Amend(const Grid& grid, std::span<float> inflow, std::span<float> excess,
                           Executor& executor) const {
  if (!has_solids()) return;
  ForCells(grid, executor, [&](uint32_t cell) {
    if (!Grid::Has(grid.is_wet, cell) || At(cell).solid_volume == 0) return;
    const float pores = std::max(1 - At(cell).volume, kLeastPores);
    const float share = !At(cell).is_solid() ? At(cell).solid_volume
                                             : std::min(grid.room[cell].volume * At(cell).solid_volume /
                                                            (pores * grid.sums[cell].volume + 1e-20f),
                                                        1.0f);
    float growth = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const uint32_t next = grid.blocks.Neighbor(cell, axis, 1);
      const Face &low = At(cell).faces[axis], &high = At(next).faces[axis];
      if (std::max(low.solid_mass, high.solid_mass) <= 1e-9f) continue;
      const auto speed_of = [](const Face& face, const Face& other) {
        const Face& known = face.solid_mass > 1e-9f ? face : other;
        return known.solid_momentum / known.solid_mass;
      };
      growth +=
          grid.room[next].open[axis] * speed_of(high, low) - grid.room[cell].open[axis] * speed_of(low, high);
    }
    inflow[grid.centers[cell].row] += share * growth;
    excess[grid.centers[cell].row] *= 1 - share;
  });
}

void ImmersedGrains::Seal(const Grid& grid, std::span<linear::SparsePoisson::Row> rows,
                          Executor& executor) const {
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, grid.is_wet[block], [&](uint32_t cell) {
      const Grid::Center& own = grid.centers[cell];
      linear::SparsePoisson::Row& row = rows[own.row];
      for (int way = 0; way < 6; ++way) {
        const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2),
                       face = way % 2 == 0 ? cell : other;
        const float shut = 1 - At(face).faces[way / 2].Passage();
        if (shut == 0) continue;
        row.weight[way] *= 1 - shut;
        if (grid.centers[other].is_wet()) continue;
        const float weight = grid.room[face].open[way / 2] * grid.MobilityAt(face, way / 2) *
                             Conductance(own, grid.centers[other]);
        row.anchor = std::max(row.anchor - shut * weight, 0.0f);
      }
    });
  });
}

void ImmersedGrains::Separate(Grid& grid, Executor& executor) {
  if (empty()) return;
  ForCells(grid, executor, [&](uint32_t cell) {
    for (int axis = 0; axis < 3; ++axis) {
      Face& face = At(cell).faces[axis];
      Quad& values = grid.faces[axis][cell];
      values[kShift] *= face.Passage();
      if (face.conductance == 0) continue;
      face.slope = (face.flow - values[kVelocity]) / face.conductance;
      face.speed -= face.gain * face.slope;
      values[kChange] += face.speed - values[kVelocity];
      values[kVelocity] = face.speed;
    }
  });
  ForSamples(executor, [&](Sample& sample) {
    const bool is_bulk = grains_[sample.grain].grain.is_bulk();
    for (int axis = 0; axis < 3 && (sample.is_solid || sample.drag.x > 0); ++axis) {
      double sum = 0, total = 0;
      ForAround(grid, sample.block, sample.place, axis, [&](uint32_t cell, double weight) {
        const Face& face = At(cell).faces[axis];
        if (sample.is_solid) {
          if (face.solid_mass <= 1e-9f || !(face.is_projected || face.has_liquid)) return;
          sum += weight * (face.slips ? -face.slope * face.solid_volume / face.solid_mass
                                      : grid.faces[axis][cell][kVelocity] - face.solid_speed);
          total += weight;
        } else if (face.has_liquid && face.held > 0) {
          // Sand slips as its part of the bed does, so that its own finer motion is left alone.
          const double own = is_bulk ? face.held_momentum / face.held : sample.velocity[axis];
          sum += weight * (sample.drag[axis] * (face.speed - own) - sample.volume * face.slope);
          total += weight;
        }
      });
      if (total > 0) sample.change[axis] = sum / (sample.is_solid ? total : sample.mass + sample.drag[axis]);
    }
  });
  YieldPoint(20 * samples_.size());
  for (const Sample& sample : samples_) {
    Immersed& grain = grains_[sample.grain];
    grain.change = ToFloat3(grain.change.xyz() + sample.share * space_.cell * sample.change);
    grain.is_wet |= Square(sample.change) > (sample.is_solid ? 1e-8 * (1 + Square(sample.velocity)) : 0);
  }
  for (Immersed& grain : grains_) {
    if (grain.is_wet) grain.change = ToFloat3(grain.change.xyz() + ahead_ * grain.expected.xyz());
  }
}

void ImmersedGrains::Charge(FreeParts& parts) const {
  YieldPoint(10 * samples_.size());
  for (const Sample& sample : samples_) parts.Charge(sample.block, sample.mass * sample.change);
}

// A solid's surface is where it fills half of a kernel.
void ImmersedGrains::Expel(const Grid& grid, uint32_t block, std::span<const Particle> before,
                           std::span<Particle> particles) const {
  if (!has_solids() || slots_[block] == 0) return;
  for (size_t i = 0; i < particles.size(); ++i) {
    if (At(Grid::CellOf(block, before[i].position)).solid_volume < 0.2f) continue;
    YieldPoint(100);
    const Vec3 place = Max(before[i].position.xyz(), (Space::kLow + 0.5) * Vec3{1, 1, 1});
    double share = 0;
    ForAround(grid, block, place, 3,
              [&](uint32_t cell, double weight) { share += weight * At(cell).solid_volume; });
    if (share <= 0.5) continue;
    Vec3 outward;
    for (int axis = 0; axis < 3; ++axis) {
      ForAround(grid, block, place, axis, [&](uint32_t cell, double weight) {
        if (Grid::Has(grid.is_open[axis], cell))
          outward[axis] +=
              weight * (At(grid.blocks.Neighbor(cell, axis, 0)).solid_volume - At(cell).solid_volume);
      });
    }
    if (Square(outward) > 1e-6)
      particles[i].position =
          ToFloat3(particles[i].position.xyz() + std::min(share - 0.5, 0.5) * Unit(outward));
  }
}

}  // namespace orrery::flip
