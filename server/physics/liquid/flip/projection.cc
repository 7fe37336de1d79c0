#include "server/physics/liquid/flip/projection.h"

#include <algorithm>

#include "server/physics/liquid/flip/compression.h"
#include "server/physics/liquid/flip/faces.h"
#include "server/physics/liquid/flip/thin_walls.h"
#include "server/physics/liquid/flip/tuning.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {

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
        const float open = grid.room[face].open[axis],
                    weight = open * grid.MobilityAt(face, axis) * Conductance(own, center);
        const bool is_wet = center.is_wet();
        row.neighbor[way] = is_wet ? center.row : own.row;
        row.weight[way] = is_wet ? weight : 0;
        row.anchor += is_wet ? 0 : weight;
        inflow += (side == 0 ? open : -open) * grid.faces[axis][face][kVelocity];
      }
      rows[own.row] = row;
      keys[own.row] = blocks.KeyOfCell(cell);
      inflow_[own.row] = inflow;

      // The kernel of a cell at the surface reaches out of the liquid, so it may be less than full.
      float full = 1;
      if (!grid.squeezes.empty())
        full = DensityRatio(grid.squeezes[cell].strain / (grid.squeezes[cell].volume + 1e-20f));
      const float excess = std::clamp(own.fill / full - 1, row.anchor > 0 ? 0 : -0.5f, 1.0f);
      excess_[own.row] =
          Grid::Has(grid.is_measured, cell) ? kTuning.density_correction * own.room * excess : 0;
    });
  });
}

void Projection::AddCompliance(const Leapfrog& leap, const Grid& grid, Executor& executor) {
  const std::span<linear::SparsePoisson::Row> rows = poisson_.rows();
  ResizeScratch(compliances_, rows.size());
  const auto rate = static_cast<float>(1 / leap.drift),
             pascals = static_cast<float>(space_.unit_density * space_.cell * space_.cell / leap.kick);
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, grid.is_wet[block], [&](uint32_t cell) {
      const uint32_t row = grid.centers[cell].row;
      compliances_[row] = rate * pascals * grid.squeezes[cell].compliance;
      rows[row].anchor += compliances_[row];
      inflow_[row] += rate * grid.squeezes[cell].strain;
    });
  });
  poisson_.Prepare(executor);
}

// A stiff liquid's compliance is too weak to set the level of a sealed part's pressure within the solve. So
// the solve gets only the inflow's differences, and this returns the level that its mean asks for in each
// part.
std::vector<double> Projection::TakeOutLevels(const ClosedParts& closed) {
  std::vector<double> levels;
  for (const MeteredVector<uint32_t>& rows : closed.sealed) {
    YieldPoint(10 * rows.size());
    double inflow = 0, compliance = 1e-300;
    for (const uint32_t row : rows) {
      inflow += inflow_[row];
      compliance += compliances_[row];
    }
    levels.push_back(inflow / compliance);
    for (const uint32_t row : rows) inflow_[row] -= static_cast<float>(levels.back() * compliances_[row]);
  }
  return levels;
}

// A part bears no tension, since a gap would open where its pressure is least.
void Projection::AddLevels(std::span<const double> levels, const Context& context) {
  if (levels.empty()) return;
  MeteredVector<float>& pressure = context.grid.pressure;
  std::ranges::fill(potential_, 0);
  for (size_t part = 0; part < levels.size(); ++part) {
    const MeteredVector<uint32_t>& rows = context.closed.sealed[part];
    YieldPoint(10 * rows.size());
    double sum = 0, compliance = 1e-300, least = HUGE_VAL;
    for (const uint32_t row : rows) {
      sum += double{compliances_[row]} * pressure[row];
      compliance += compliances_[row];
      least = std::min<double>(least, pressure[row]);
    }
    for (const uint32_t row : rows) {
      potential_[row] = static_cast<float>(std::max(levels[part] - sum / compliance, -least));
      pressure[row] += potential_[row];
    }
  }
  links_.AddImpulses(links_.all(), potential_.data(), context.impulses);
}

// The domain's walls let go of a material that pulls on them, as if air came in there. Such a cell gets a
// pressure of 0 at its wall. The sides of a slice do not count. Returns whether there is any.
bool Projection::ReleaseWalls(const Leapfrog& leap, const Grid& grid, Executor& executor) {
  const std::span<linear::SparsePoisson::Row> rows = poisson_.rows();
  const auto head = static_cast<float>(Norm(space_.gravity) * leap.kick + 1e-3 / leap.drift);
  std::atomic<bool> has_any = false;
  grid.ForBlocks(executor, [&](uint32_t block) {
    const Index3 corner = grid.blocks.CornerOf(block);
    Mask by_walls = 0;
    for (int axis = 0; axis < 3; ++axis) {
      if (space_.high[axis] - Space::kLow <= kTuning.widest_slice) continue;
      for (const int layer : {Space::kLow, static_cast<int>(std::ceil(space_.high[axis])) - 1}) {
        const int within = layer - corner[axis];
        if (within >= 0 && within < SparseBlocks::kSide) by_walls |= SparseBlocks::Layer(axis, within);
      }
    }
    SparseBlocks::ForCells(block, by_walls & grid.is_wet[block], [&](uint32_t cell) {
      const Grid::Center& center = grid.centers[cell];
      if (grid.pressure[center.row] >= -head * center.density) return;
      const float weight = 2 / center.density;
      compliances_[center.row] += weight;
      rows[center.row].anchor += weight;
      inflow_[center.row] -= weight * grid.pressure[center.row];
      has_any = true;
    });
  });
  if (has_any) poisson_.Prepare(executor);
  return has_any;
}

// Liquid that leaves a body fast lets the air in beside it, and so does not bend round its edge. A cell that
// has both may therefore drain at all that is more than the speed of the shortest wave.
void Projection::Ventilate(std::span<const Collider> bodies, const Grid& grid) {
  if (links_.all().empty() || bodies.empty()) return;
  std::vector<Twist> twists = grid.twists;
  for (size_t body = 0; body < bodies.size(); ++body) twists[body] = bodies[body].motion.twist();
  const auto wave_speed = static_cast<float>(
      std::sqrt(Norm(space_.gravity) + space_.most.tension / std::ranges::min(space_.densities)));
  const auto is_near_air = [rows = poisson_.rows()](uint32_t row) {
    bool is_near = rows[row].anchor > 0;
    for (int way = 0; way < 6; ++way)
      is_near |= rows[row].weight[way] > 0 && rows[rows[row].neighbor[way]].anchor > 0;
    return is_near;
  };
  MeteredVector<float>& whole = potential_;
  std::ranges::copy(inflow_, whole.begin());
  links_.AddInflow(links_.all(), twists, 1.0f, whole.data());
  YieldPoint(whole.size() + 10 * links_.all().size());
  for (const BodyLinks::Link& link : links_.all()) {
    for (const uint32_t row : {link.lower, link.upper}) {
      if (row == BodyLinks::kDry || link.face.body >= bodies.size() || whole[row] >= -wave_speed ||
          !is_near_air(row))
        continue;
      inflow_[row] -= std::exchange(whole[row], -wave_speed) + wave_speed;
    }
  }
}

double Projection::MeanExcess(Executor& executor) {
  struct Sum {
    void Add(const Sum& part) { value += part.value; }
    double value = 0;
  };
  const std::span<const linear::SparsePoisson::Row> rows = poisson_.rows();
  const Sum all = executor.Reduce(rows.size(), 8192, Sum(), [&](size_t begin, size_t end) {
    Sum part;
    for (size_t row = begin; row < end; ++row) part.value += rows[row].anchor > 0 ? 0 : excess_[row];
    return part;
  });
  return all.value > 0 ? all.value / (kTuning.density_correction * static_cast<double>(rows.size())) : 0;
}

// Gives the grid the bodies' velocities for their impulses so far, and keeps the flow into the cells in step.
void Projection::UpdateTwists(std::span<const BodyLinks::Link> links, const Context& context) {
  std::vector<Twist>& twists = context.grid.twists;
  std::vector<Twist> changes = twists;
  context.boundaries.FindVelocities(context.impulses, std::span(twists).first(context.bodies));
  for (size_t body = 0; body < twists.size(); ++body) changes[body] = twists[body] + -1 * changes[body];
  links_.AddInflow(links, changes, 1.0f, inflow_.data());
}

// Finds the pressure that stops the flow into the cells, and pushes the bodies with it.
linear::SparsePoisson::Outcome Projection::RemoveInflow(const linear::SparsePoisson::Goal& goal,
                                                        std::span<float> pressure, const Context& context) {
  std::vector<Impulse> impulses(links_.dynamic().empty() ? 0 : context.bodies);
  std::vector<Twist> changes(impulses.size());
  const auto respond = [&](std::span<const float> in, std::span<float> out) {
    for (const auto& [row, tie] : context.closed.ties) out[row] -= (1 - tie) * in[row];
    sheets_.Respond(in, out);
    if (impulses.empty()) return;
    std::ranges::fill(impulses, Impulse());
    links_.AddImpulses(links_.dynamic(), in.data(), impulses);
    context.boundaries.Respond(impulses, changes);
    links_.AddInflow(links_.dynamic(), changes, -1.0f, out.data());
  };
  const linear::SparsePoisson::Outcome outcome =
      poisson_.Solve(inflow_, pressure, goal, respond, context.executor);
  links_.AddImpulses(links_.all(), pressure.data(), context.impulses);
  sheets_.Take(pressure, context.grid);
  UpdateTwists({}, context);
  return outcome;
}

// Projects again, after the faces or the bodies' response have changed. Returns the number of iterations.
int Projection::Correct(const linear::SparsePoisson::Goal& goal, const Context& context) {
  UpdateTwists(links_.dynamic(), context);
  const int iterations = RemoveInflow(goal, potential_, context).iterations;
  if (iterations == 0) return 0;
  ApplyGradients(potential_, {}, context.grid, context.executor);
  context.executor.ForRanges(potential_.size(), 8192, [&](size_t begin, size_t end) {
    for (size_t row = begin; row < end; ++row) context.grid.pressure[row] += potential_[row];
  });
  return iterations;
}

void Projection::ApplyGradients(std::span<const float> pressure, std::span<const float> potential, Grid& grid,
                                Executor& executor) const {
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) {
      SparseBlocks::ForCells(block, ProjectedFaces(grid, block, axis), [&](uint32_t cell) {
        const Grid::Center &upper = grid.centers[cell],
                           &lower = grid.centers[grid.blocks.Neighbor(cell, axis, 0)];
        const auto values_of = [&](const Grid::Center& center) {
          if (!center.is_wet()) return Quad{};
          return Quad{pressure[center.row], pressure[center.row],
                      potential.empty() ? 0 : potential[center.row], 0};
        };
        grid.faces[axis][cell] -= grid.MobilityAt(cell, axis) * ConductanceBetween(upper, lower) *
                                  (values_of(upper) - values_of(lower));
      });
    }
  });
}

Projection::Result Projection::Run(Viscosity viscosity, double rms_speed, const Leapfrog& leap,
                                   std::span<const Collider> bodies, Boundaries& boundaries,
                                   std::span<Impulse> impulses, Grid& grid, Executor& executor) {
  Result result;
  const Context context = {bodies.size(), result.closed, boundaries, impulses, grid, executor};
  poisson_.Resize(grid.pressure.size());
  for (MeteredVector<float>* values : {&inflow_, &excess_, &potential_})
    ResizeScratch(*values, grid.pressure.size());
  Assemble(grid, executor);
  grains_.Amend(grid, inflow_, excess_, executor);
  result.compression = MeanExcess(executor);
  links_.Find(grid, bodies);
  if (viscosity != Viscosity::kThick) Ventilate(bodies, grid);
  std::vector<uint8_t> is_touched(impulses.size());
  for (const MeteredVector<BodyFace>& faces : grid.body_faces) {
    YieldPoint(5 + faces.size());
    for (const BodyFace& face : faces) is_touched[face.body] = 1;
  }
  boundaries.Touch(is_touched, leap.drift);
  boundaries.Carry(CarryLinings(space_, bodies, grid, leap, impulses));
  UpdateTwists({}, context);
  links_.AddInflow(links_.all(), grid.twists, 1.0f, inflow_.data());
  result.closed =
      SettleClosedParts(space_, grid, links_, poisson_.rows(), inflow_, excess_, sheets_.YieldingRows(),
                        kTuning.sheet_relief / (kTuning.density_correction * leap.drift), executor);
  MeteredVector<linear::SparsePoisson::Row> unsealed;
  if (grains_.has_solids()) {
    unsealed.assign(poisson_.rows().begin(), poisson_.rows().end());
    grains_.Seal(grid, poisson_.rows(), executor);
  }
  poisson_.Prepare(executor);

  // The error is a share of what gravity adds to the speed, and may grow with the speed itself. A flow that
  // would cross a millionth of a cell in the substep needs no more digits.
  const double fall = Norm(space_.gravity) * leap.kick;
  const double looseness = fall > 0 ? std::clamp(rms_speed / fall, 1.0, kTuning.most_looseness) : 1;
  linear::SparsePoisson::Goal goal = {looseness * kTuning.pressure_reduction, 1e-6 / leap.drift};
  const linear::SparsePoisson::Goal for_density = {kTuning.density_reduction,
                                                   tolerance_ * kTuning.density_correction, 20};
  const auto ignore = [](std::span<const float> /*in*/, std::span<float> /*out*/) {};
  result.iterations = poisson_.Solve(excess_, potential_, for_density, ignore, executor).iterations;
  if (const double share =
          kTuning.correction_pace * leap.drift * (rms_speed + std::sqrt(Norm(space_.gravity)));
      share < 1 && Square(space_.gravity) > 0 && (sheets_.face_count() > 0 || !grains_.empty())) {
    YieldPoint(potential_.size());
    for (float& value : potential_) value *= static_cast<float>(share);
  }
  std::ranges::copy(unsealed, poisson_.rows().begin());
  if (sheets_.Open(poisson_.rows()) || !unsealed.empty()) poisson_.Prepare(executor);
  if (!grid.squeezes.empty()) AddCompliance(leap, grid, executor);
  const std::vector<double> levels = TakeOutLevels(result.closed);
  const linear::SparsePoisson::Outcome outcome = RemoveInflow(goal, grid.pressure, context);
  result.iterations += outcome.iterations;

  // Rounding may stop the solve short of its goal. That matters once the rest would compress the liquid by a
  // percent.
  result.has_converged = outcome.has_converged || outcome.residual * leap.drift < 0.01;
  ApplyGradients(grid.pressure, potential_, grid, executor);
  AddLevels(levels, context);
  goal = {kTuning.correction_reduction, std::max(goal.residual, 2 * outcome.residual)};
  if (!grid.squeezes.empty() && ReleaseWalls(leap, grid, executor))
    result.iterations += Correct(goal, context);
  for (int round = 1;
       round < kTuning.most_rounds && viscosity != Viscosity::kThick &&
       boundaries.Revise(impulses) * leap.drift > looseness * kTuning.body_tolerance * space_.cell;
       ++round)
    result.iterations += Correct(goal, context);

  if (viscosity == Viscosity::kNone) return result;
  const linear::Minres::Outcome viscous =
      stokes_.Solve({poisson_, links_, result.closed, compliances_, inflow_, impulses},
                    viscosity == Viscosity::kThick, leap, bodies, boundaries, grid, executor);
  result.iterations += viscous.iterations;
  result.has_converged &= !viscous.has_stalled;
  if (viscosity == Viscosity::kThin) result.iterations += Correct(goal, context);
  return result;
}

}  // namespace orrery::flip
