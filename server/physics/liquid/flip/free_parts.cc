#include "server/physics/liquid/flip/free_parts.h"

#include <algorithm>

#include "server/physics/parallel/union_find.h"

namespace orrery::flip {
namespace {

// Member 0 stands for all that holds liquid, and the blocks and then the bodies follow it.
void JoinTouching(const Grid& grid, std::span<const Collider> bodies, const UnionFind& sets,
                  Executor& executor) {
  const SparseBlocks& blocks = grid.blocks;
  const auto with_mass = [&](uint32_t block) {
    return grid.has_mass[0][block] | grid.has_mass[1][block] | grid.has_mass[2][block] | grid.is_wet[block] |
           (grid.is_by_grains.empty() ? 0 : grid.is_by_grains[block]);
  };
  grid.ForBlocks(executor, [&](uint32_t block) {
    const Mask own = with_mass(block);
    if (own == 0) return;
    std::array<Mask, 3> at_walls;
    for (int axis = 0; axis < 3; ++axis) {
      const uint32_t lower = blocks.Neighbor(SparseBlocks::kCells * block, axis, 0) / SparseBlocks::kCells;
      if ((own & SparseBlocks::Layer(axis, 0)) != 0 &&
          (with_mass(lower) & SparseBlocks::Layer(axis, SparseBlocks::kSide - 1)) != 0)
        sets.UniteConcurrently(1 + block, 1 + lower);
      at_walls[axis] = grid.has_mass[axis][block] & ~grid.is_open[axis][block];
      if (!grid.is_by_grains.empty())
        at_walls[axis] |= ~grid.is_open[axis][block] &
                          (grid.is_wet[block] | blocks.WithNeighborIn(grid.is_wet, block, axis, 0));
      if (!grid.is_enclosed.empty())
        at_walls[axis] &=
            ~(grid.is_enclosed[block] | blocks.WithNeighborIn(grid.is_enclosed, block, axis, 0));
    }
    uint32_t last = Grid::kNoBody;
    for (const BodyFace& face : grid.body_faces[block]) {
      at_walls[face.axis] &= ~SparseBlocks::BitOf(face.cell);
      if (face.body < grid.yields.size() && grid.yields[face.body] != 0) continue;
      if ((own & SparseBlocks::BitOf(face.cell)) == 0 || std::exchange(last, face.body) == face.body)
        continue;
      const bool is_dynamic = face.body < bodies.size() && bodies[face.body].is_dynamic();
      sets.UniteConcurrently(1 + block, is_dynamic ? 1 + blocks.size() + face.body : 0);
    }
    if ((at_walls[0] | at_walls[1] | at_walls[2]) != 0) sets.UniteConcurrently(1 + block, 0);
  });
}

// Solves for a symmetric matrix, given its diagonal and its entries yz, zx and xy.
Vec3 SolveSymmetric(const Vec3& diagonal, const Vec3& off, const Vec3& right) {
  const Vec3 x = {diagonal.x, off.z, off.y}, y = {off.z, diagonal.y, off.x}, z = {off.y, off.x, diagonal.z};
  return Vec3{Dot(right, Cross(y, z)), Dot(right, Cross(z, x)), Dot(right, Cross(x, y))} /
         Dot(x, Cross(y, z));
}

Vec3 ProductsOf(const Vec3& v) { return {v.y * v.z, v.z * v.x, v.x * v.y}; }

}  // namespace

void FreeParts::Moments::Add(double own_mass, const Vec3& place, const Vec3& velocity) {
  Add({own_mass, own_mass * place, own_mass * Times(place, place), own_mass * ProductsOf(place),
       own_mass * velocity, own_mass * Cross(place, velocity)});
}

void FreeParts::Moments::Add(const Moments& other) {
  *this = {mass + other.mass,         first + other.first,       squares + other.squares,
           products + other.products, momentum + other.momentum, angular_momentum + other.angular_momentum};
}

FreeParts::Moments FreeParts::MomentsOf(std::span<const Particle> particles) const {
  YieldPoint(15 * particles.size());
  Moments sums;
  for (const Particle& particle : particles)
    sums.Add(space_.densities[space_.LiquidOf(particle.id)] / 8, particle.position.xyz(),
             particle.velocity.xyz());
  return sums;
}

void FreeParts::Find(const Particles& particles, const Grid& grid, std::span<const Collider> bodies,
                     const Boundaries& boundaries, std::span<const Impulse> impulses, const Leapfrog& leap,
                     Executor& executor) {
  const uint32_t blocks = grid.blocks.size();
  const UnionFind sets(1 + blocks + bodies.size());
  JoinTouching(grid, bodies, sets, executor);

  // Spray flies freely, and needs no correction.
  MeteredVector<uint32_t> parts(1 + blocks + bodies.size(), kHeld);
  leap_ = leap;
  parts_ = 0;
  YieldPoint(10 * (blocks + particles.bins.size() + bodies.size()));
  for (uint32_t block = 0; block < blocks; ++block) {
    const uint32_t root = grid.is_wet[block] != 0 ? sets.Root(1 + block) : 0;
    if (root != 0 && parts[root] == kHeld) parts[root] = parts_++;
  }
  debts_.assign(parts_, {});
  block_parts_.resize(blocks);
  for (uint32_t block = 0; block < blocks; ++block) block_parts_[block] = parts[sets.Root(1 + block)];
  slots_.assign(particles.bins.size(), kHeld);
  bins_.clear();
  for (uint32_t bin = 0; bin < slots_.size(); ++bin) {
    const uint32_t part = parts[sets.Root(1 + grid.reaches[bin].block)];
    if (part == kHeld) continue;
    slots_[bin] = static_cast<uint32_t>(bins_.size());
    bins_.push_back({bin, part});
  }
  bodies_.clear();
  const double cell = space_.cell, unit = space_.unit_energy;
  for (uint32_t body = 0; body < bodies.size(); ++body) {
    const uint32_t part = parts[sets.Root(1 + blocks + body)];
    if (part == kHeld) continue;
    const bool is_loose = boundaries.IsLoose(body);
    debts_[part].is_charged |= !is_loose;
    debts_[part].is_held |= boundaries.Slides(body);
    bodies_.push_back({body,
                       part,
                       space_.ToGrid(bodies[body].motion.pose.position),
                       is_loose ? cell * cell / (unit * bodies[body].inverse_mass) : 0,
                       {cell / unit * impulses[body].linear, impulses[body].angular / unit}});
  }
}

void FreeParts::Charge(uint32_t block, const Vec3& impulse) {
  if (block_parts_[block] == kHeld || Square(impulse) == 0) return;
  debts_[block_parts_[block]].impulse += impulse;
  debts_[block_parts_[block]].is_charged = true;
}

void FreeParts::Hold(uint32_t block) {
  if (block_parts_[block] != kHeld) debts_[block_parts_[block]].is_held = true;
}

double FreeParts::Restore(Particles& particles, std::span<Collider> bodies, Executor& executor) const {
  if (parts_ == 0) return 0;
  struct Part {
    Moments before, after;
    Impulse lack;  // The angular one is about the liquid's centre of mass.
    Vec3 center, velocity;
    Twist change;
    bool has_met_wall = false;
  };
  MeteredVector<Part> parts(parts_);
  YieldPoint(30 * (bins_.size() + bodies_.size()) + size_t{200} * parts_);
  for (const FreeBin& bin : bins_) {
    parts[bin.part].before.Add(bin.before);
    parts[bin.part].after.Add(bin.after);
    parts[bin.part].has_met_wall |= bin.has_met_wall;
  }
  const auto spin_of = [](const Moments& sums) {
    return sums.angular_momentum - Cross(sums.first, sums.momentum) / sums.mass;
  };
  for (Part& part : parts) {
    if (part.after.mass == 0) continue;
    part.lack = {part.before.momentum + leap_.kick * part.before.mass * space_.gravity - part.after.momentum,
                 spin_of(part.before) - spin_of(part.after)};
    part.velocity = part.after.momentum / part.after.mass;
    part.center = part.after.first / part.after.mass;
  }
  for (const FreeBody& body : bodies_) {
    Part& part = parts[body.part];
    if (part.before.mass == 0) continue;
    part.lack.linear -= body.impulse.linear;
    part.lack.angular -=
        body.impulse.angular + Cross(body.place - part.before.first / part.before.mass, body.impulse.linear);
    part.after.Add(body.mass, body.place, bodies[body.body].motion.velocity / space_.cell);
  }
  for (Part& part : parts) {
    const Moments& all = part.after;
    const Debt& debt = debts_[&part - parts.data()];
    if (all.mass == 0 || part.has_met_wall || debt.is_held) continue;
    if (debt.is_charged) {
      part.change.velocity = (part.lack.linear - debt.impulse) / all.mass;
      continue;
    }
    // The liquid's centre follows the grid and not its momentum, which changes its angular momentum about the
    // bodies.
    const Vec3 stray = part.center - part.before.first / part.before.mass - leap_.drift * part.velocity;
    part.lack.angular -= part.before.mass * Cross(stray, part.velocity - all.momentum / all.mass);
    const Vec3 center = all.first / all.mass, squares = all.squares - Times(all.first, center);
    // The last term keeps the inertia of a row of particles regular.
    const double trace = squares.x + squares.y + squares.z + 1e-4 * part.before.mass;
    part.change = {
        part.lack.linear / all.mass,
        SolveSymmetric(trace * Vec3{1, 1, 1} - squares, all.mass * ProductsOf(center) - all.products,
                       part.lack.angular + Cross(part.center - center, part.lack.linear))};
    part.center = center;
  }

  const auto change_at = [&](uint32_t part, const Vec3& place) {
    return parts[part].change.velocity + Cross(parts[part].change.spin, place - parts[part].center);
  };
  for (const FreeBody& body : bodies_)
    bodies[body.body].Push(
        {space_.unit_energy / space_.cell * body.mass * change_at(body.part, body.place), {}});
  MeteredVector<double> squares(bins_.size());
  executor.ForRanges(bins_.size(), 16, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      const Bin& bin = particles.bins[bins_[i].bin];
      for (Particle& particle : particles.all.First(bin.end).subspan(bin.begin)) {
        particle.velocity =
            ToFloat3(particle.velocity.xyz() + change_at(bins_[i].part, particle.position.xyz()));
        squares[i] = std::max(squares[i], Square(particle.velocity.xyz()));
      }
    }
  });
  return squares.empty() ? 0 : std::sqrt(std::ranges::max(squares));
}

}  // namespace orrery::flip
