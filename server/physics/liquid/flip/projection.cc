#include "server/physics/liquid/flip/projection.h"

#include <algorithm>
#include <map>

#include "server/physics/liquid/flip/faces.h"
#include "server/physics/liquid/flip/tuning.h"
#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

// Returns 1 / (rho d) for the face between a wet cell and any other.
float Conductance(const Grid::Center& wet, const Grid::Center& other) {
  if (other.is_wet()) return 2 / (wet.density + other.density);
  return (wet.height - other.height) / (wet.density * wet.height);
}

}  // namespace

void Projection::Assemble(const Grid& grid, Executor& executor) {
  const SparseBlocks& blocks = grid.blocks;
  const std::span<linear::SparsePoisson::Row> rows = poisson_.rows();
  const std::span<uint64_t> keys = poisson_.keys();
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, grid.is_wet[block], [&](uint32_t cell) {
      const Grid::Center& own = grid.centers[cell];
      linear::SparsePoisson::Row row{};
      float inflow = 0;
#pragma GCC unroll 6
      for (int way = 0; way < 6; ++way) {
        const int axis = way / 2, side = way % 2;
        const uint32_t other = blocks.Neighbor(cell, axis, side), face = side == 0 ? cell : other;
        const Grid::Center& center = grid.centers[other];
        const float open = grid.room[face].open[axis], weight = open * Conductance(own, center);
        const bool is_wet = center.is_wet();
        row.neighbor[way] = is_wet ? center.row : own.row;
        row.weight[way] = is_wet ? weight : 0;
        row.anchor += is_wet ? 0 : weight;
        inflow += (side == 0 ? open : -open) * grid.faces[axis][face][kVelocity];
      }
      rows[own.row] = row;
      const Index3 within = {SparseBlocks::Within(cell, 0), SparseBlocks::Within(cell, 1),
                             SparseBlocks::Within(cell, 2)};
      keys[own.row] = SparseBlocks::kCells * blocks.KeyOf(block) + MortonKey(within);
      inflow_[own.row] = inflow;

      // The kernel of a cell at the surface reaches out of the liquid, so it may be less than full.
      const float excess = std::clamp(own.fill - 1, row.anchor > 0 ? 0 : -0.5f, 1.0f);
      excess_[own.row] =
          Grid::Has(grid.is_measured, cell) ? kTuning.density_correction * own.room * excess : 0;
    });
  });
}

void Projection::LinkBodies(const Grid& grid, std::span<const Collider> bodies) {
  const auto row_of = [&](uint32_t cell) {
    return Grid::Has(grid.is_wet, cell) ? grid.centers[cell].row : kDry;
  };
  links_.clear();
  for (const bool is_dynamic : {true, false}) {
    for (const MeteredVector<BodyFace>& faces : grid.body_faces) {
      YieldPoint(5 + 20 * faces.size());
      for (const BodyFace& face : faces) {
        const Collider& body = bodies[face.body];
        if (body.is_dynamic() != is_dynamic) continue;
        const Link link = {row_of(grid.blocks.Neighbor(face.cell, face.axis, 0)), row_of(face.cell), face};
        if (link.lower == kDry && link.upper == kDry) continue;
        links_.push_back(link);
        const float flux = face.share * SpeedAt(face, body.motion.velocity, body.motion.spin, space_.cell);
        if (link.lower != kDry) inflow_[link.lower] -= flux;
        if (link.upper != kDry) inflow_[link.upper] += flux;
      }
    }
    if (is_dynamic) dynamic_links_ = links_.size();
  }
}

// A part with no free surface cannot change its volume, and its pressure has no level of its own, unless a
// dynamic body closes it. Returns whether one is crushed.
bool Projection::SettleClosedParts(const Grid& grid, Executor& executor) {
  const std::span<linear::SparsePoisson::Row> rows = poisson_.rows();
  const auto is_anchored = [](const linear::SparsePoisson::Row& row) { return row.anchor > 0; };
  if (links_.empty() && std::any_of(rows.rbegin(), rows.rend(), is_anchored)) return false;

  // The member 0 stands for the air.
  const MemoryClaim claim(sizeof(uint32_t) * rows.size());
  const UnionFind sets(rows.size() + 1);
  executor.ForRanges(rows.size(), 4096, [&](size_t begin, size_t end) {
    for (auto row = static_cast<uint32_t>(begin); row < end; ++row) {
      if (is_anchored(rows[row])) sets.UniteConcurrently(row + 1, 0);
      for (int way = 0; way < 6; way += 2) {
        if (rows[row].weight[way] > 0) sets.UniteConcurrently(row + 1, rows[row].neighbor[way] + 1);
      }
    }
  });

  struct Part {
    double cells = 0, inflow = 0, excess = 0, volume = 0, room = 0;
    uint32_t last_row = 0;
    bool has_piston = false;
  };
  std::map<uint32_t, Part> parts;
  for (uint32_t block = 0; block < grid.blocks.size(); ++block) {
    YieldPoint(300);
    SparseBlocks::ForCells(block, grid.is_wet[block], [&](uint32_t cell) {
      const Grid::Center& center = grid.centers[cell];
      const uint32_t row = center.row, root = sets.Root(row + 1);
      if (root == 0) return;
      Part& part = parts[root];
      part = {part.cells + 1,
              part.inflow + inflow_[row],
              part.excess + excess_[row],
              part.volume + center.fill * center.room,
              part.room + center.room,
              std::max(part.last_row, row)};
    });
  }
  if (parts.empty()) return false;
  // A body is a part's piston if a uniform pressure in the part would push or turn it.
  std::map<std::pair<uint32_t, uint32_t>, Impulse> pushes;
  for (const auto& [lower, upper, face] : std::span(links_).first(dynamic_links_)) {
    YieldPoint(50);
    for (const auto& [row, sign] : {std::pair(lower, 1.0), std::pair(upper, -1.0)}) {
      const uint32_t root = row == kDry ? 0 : sets.Root(row + 1);
      if (root == 0) continue;
      Impulse& push = pushes[{root, face.body}];
      push.linear[face.axis] += sign * face.share;
      push.angular += sign * face.share * face.lever.xyz();
    }
  }
  for (const auto& [part_and_body, push] : pushes)
    parts[part_and_body.first].has_piston |= Square(push.linear) + Square(push.angular) > 1e-4;

  for (uint32_t row = 0; row < rows.size(); ++row) {
    YieldPoint(10);
    const uint32_t root = sets.Root(row + 1);
    if (root == 0) continue;
    const Part& part = parts[root];
    excess_[row] -= static_cast<float>(part.excess / part.cells);
    if (!part.has_piston) inflow_[row] -= static_cast<float>(part.inflow / part.cells);

    // One cell is tied to a pressure of 0. A piston sets the level itself, so there the tie is only strong
    // enough to keep the matrix regular, and next to no liquid escapes through it.
    if (row == part.last_row) rows[row].anchor = part.has_piston ? 1e-4f : 1;
  }
  return std::ranges::any_of(parts, [&](const auto& entry) {
    return entry.second.room > 8 &&
           entry.second.volume > kTuning.crushed_fill * space_.overfill * entry.second.room;
  });
}

void Projection::FindImpulses(std::span<const float> pressure, std::span<const Link> links) {
  std::ranges::fill(impulses_, Impulse());
  for (const auto& [lower, upper, face] : links) {
    YieldPoint(5);
    const double push =
        face.share * ((lower == kDry ? 0 : pressure[lower]) - (upper == kDry ? 0 : pressure[upper]));
    impulses_[face.body].linear[face.axis] += push;
    impulses_[face.body].angular += push * face.lever.xyz();
  }
  const double cell = space_.cell, unit = space_.unit_density * cell * cell * cell * cell;
  for (Impulse& impulse : impulses_) impulse = {unit * impulse.linear, unit * cell * impulse.angular};
}

void Projection::AddBodyResponse(std::span<const Collider> bodies, std::span<const float> pressure,
                                 std::span<float> out) {
  if (dynamic_links_ == 0) return;
  const std::span<const Link> links = std::span(links_).first(dynamic_links_);
  FindImpulses(pressure, links);
  std::vector<std::pair<Vec3, Vec3>> changes;
  for (size_t body = 0; body < bodies.size(); ++body) {
    YieldPoint(30);
    changes.emplace_back(bodies[body].inverse_mass * impulses_[body].linear,
                         bodies[body].SpinFrom(impulses_[body].angular));
  }
  for (const auto& [lower, upper, face] : links) {
    YieldPoint(5);
    const float flux =
        face.share * SpeedAt(face, changes[face.body].first, changes[face.body].second, space_.cell);
    if (lower != kDry) out[lower] += flux;
    if (upper != kDry) out[upper] -= flux;
  }
}

void Projection::ApplyGradients(Grid& grid, Executor& executor) const {
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) {
      SparseBlocks::ForCells(block, ProjectedFaces(grid, block, axis), [&](uint32_t cell) {
        const Grid::Center &upper = grid.centers[cell],
                           &lower = grid.centers[grid.blocks.Neighbor(cell, axis, 0)];
        const auto values_of = [&](const Grid::Center& center) {
          if (!center.is_wet()) return Quad{};
          const float pressure = grid.pressure[center.row];
          return Quad{pressure, pressure, potential_[center.row], 0};
        };
        const float conductance = upper.is_wet() ? Conductance(upper, lower) : Conductance(lower, upper);
        grid.faces[axis][cell] -= conductance * (values_of(upper) - values_of(lower));
      });
    }
  });
}

Projection::Result Projection::Run(size_t rows, const Leapfrog& leap, std::span<Collider> bodies, Grid& grid,
                                   Executor& executor) {
  poisson_.Resize(rows);
  for (MeteredVector<float>* values : {&inflow_, &excess_, &potential_, &grid.pressure})
    ResizeScratch(*values, rows);
  impulses_.resize(bodies.size());
  StartFaces(space_, leap, grid, executor);
  Assemble(grid, executor);
  LinkBodies(grid, bodies);
  Result result{.is_crushed = SettleClosedParts(grid, executor)};
  poisson_.Prepare(executor);

  // A flow that would cross a millionth of a cell in the substep needs no more digits.
  const auto respond = [&](std::span<const float> in, std::span<float> out) {
    AddBodyResponse(bodies, in, out);
  };
  const auto ignore = [](std::span<const float> /*in*/, std::span<float> /*out*/) {};
  const linear::SparsePoisson::Goal for_pressure = {kTuning.pressure_reduction, 1e-6 / leap.drift};
  const linear::SparsePoisson::Goal for_density = {kTuning.density_reduction,
                                                   tolerance_ * kTuning.density_correction, 20};
  const linear::SparsePoisson::Outcome outcome =
      poisson_.Solve(inflow_, grid.pressure, for_pressure, respond, executor);
  result.iterations =
      outcome.iterations + poisson_.Solve(excess_, potential_, for_density, ignore, executor).iterations;

  // Rounding may stop the solve short of its goal. That matters once the rest would compress the liquid by a
  // percent.
  result.has_converged = outcome.has_converged || outcome.residual * leap.drift < 0.01;
  ApplyGradients(grid, executor);

  // A body's copy leaps as the liquid does. The body itself receives the same force for the time that it
  // moves.
  FindImpulses(grid.pressure, links_);
  for (size_t body = 0; body < bodies.size(); ++body) {
    YieldPoint(30);
    bodies[body].Push(impulses_[body]);
    bodies[body].received += (leap.drift / leap.kick - 1) * impulses_[body];
  }
  FinishFaces(space_, bodies, grid, executor);
  return result;
}

}  // namespace orrery::flip
