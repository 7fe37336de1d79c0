#include "server/physics/liquid/flip/stokes.h"

#include <algorithm>
#include <map>

namespace orrery::flip {
namespace {

template <typename Visit>
void ForUnknowns(size_t count, Executor& executor, const Visit& visit) {
  executor.ForRanges(count, 2048, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) visit(i);
  });
}

}  // namespace

// The equations of one substep.
class Stokes::System {
 public:
  System(Stokes& stokes, const Inviscid& inviscid, bool with_pressure, size_t bodies, Boundaries& boundaries,
         Grid& grid, Executor& executor)
      : stokes_(stokes),
        inviscid_(inviscid),
        boundaries_(boundaries),
        grid_(grid),
        executor_(executor),
        faces_(stokes.stencils_.faces()),
        first_row_(faces_.size() + 1),
        rows_(grid.pressure.size()),
        bodies_(bodies),
        with_pressure_(with_pressure),
        impulses_(grid.twists.size()),
        twists_(grid.twists.size()) {
    ListCells();
    PreparePreconditioner();
  }

  size_t size() const { return first_row_ + (with_pressure_ ? rows_ : 0); }

  // The pressures are the changes from the inviscid ones, which balance M u* with the velocities in `start_`.
  // The first guess at the velocities is what the particles brought.
  void Start() {
    for (MeteredVector<double>* values : {&stokes_.start_, &stokes_.x_, &stokes_.right_, &stokes_.residual_})
      ResizeScratch(*values, size());
    ForUnknowns(size(), executor_,
                [&](size_t i) { stokes_.start_[i] = stokes_.x_[i] = stokes_.right_[i] = 0; });
    for (int axis = 0; axis < 3; ++axis) {
      ForFacesAcross(axis, [&](size_t i, const ViscousStencils::Face& face) {
        const Quad& values = grid_.faces[axis][face.cell];
        stokes_.start_[i] = values[kVelocity];
        stokes_.x_[i] = values[kVelocity] - (with_pressure_ ? values[kChange] : 0);
        stokes_.right_[i] = double{face.mass} * values[kVelocity];
      });
    }

    if (!with_pressure_) return;

    // The flow into each cell is to be the inviscid one, less the residual of that.
    double* const right = &stokes_.right_[first_row_];
    ForUnknowns(rows_, executor_,
                [&](size_t row) { right[row] = Inflow(row, stokes_.start_.data()) - inviscid_.inflow[row]; });
    inviscid_.links.AddInflow(inviscid_.links.all(), grid_.twists, 1.0, right);
  }

  // Each body's drag is the force that its own motion causes on it.
  std::vector<std::pair<uint32_t, Drag>> FindDrags() const {
    std::map<uint32_t, Drag> drags;
    for (const ViscousStencils::WallTerm& term : stokes_.stencils_.wall_terms()) {
      YieldPoint(50);
      Drag& drag = drags[term.body];
      for (int i = 0; i < 3; ++i) {
        drag[i] += -energy() * term.jacobian.linear[i] * term.stress;
        drag[3 + i] += -energy() * term.jacobian.angular[i] * term.stress;
      }
    }
    return {drags.begin(), drags.end()};
  }

  // With `is_whole`, the result also has the terms that do not depend on `x`.
  void Multiply(std::span<const double> x, std::span<double> out, bool is_whole) {
    ForUnknowns(faces_.size(), executor_, [&](size_t i) {
      const ViscousStencils::Face& face = faces_[i];
      out[i] = face.mass * x[i] + ViscousStencils::Stress(face, x[i], x.data()) +
               (with_pressure_ ? face.open * (x[face.upper] - x[face.lower]) : 0);
    });
    out[faces_.size()] = 0;
    if (with_pressure_) {
      ForUnknowns(rows_, executor_, [&](size_t row) {
        out[first_row_ + row] = Inflow(row, x.data()) - ComplianceOf(row) * x[first_row_ + row];
      });
      for (const auto& [row, tie] : inviscid_.closed.ties) out[first_row_ + row] -= tie * x[first_row_ + row];
    }
    if (!is_whole && inviscid_.links.dynamic().empty()) return;

    MoveBodies(x, is_whole);
    YieldPoint(10 * stokes_.stencils_.wall_terms().size());
    for (const ViscousStencils::WallTerm& term : stokes_.stencils_.wall_terms())
      out[term.face] += Dot(term.stress, twists_[term.body]);
    if (with_pressure_) inviscid_.links.AddInflow(LinksOf(is_whole), twists_, 1.0, out.data() + first_row_);
  }

  void Precondition(std::span<const double> in, std::span<double> out) {
    const std::span<const float> inverse = stokes_.inverse_diagonal_;
    if (!with_pressure_)
      return ForUnknowns(size(), executor_, [&](size_t i) { out[i] = inverse[i] * in[i]; });
    const std::span<float> b = stokes_.in_, x = stokes_.out_;
    ForUnknowns(size(), executor_, [&](size_t i) { b[i] = static_cast<float>(in[i]); });
    for (int axis = 0; axis < 3; ++axis) {
      const uint32_t first = stokes_.stencils_.FirstFace(axis);
      stokes_.by_axis_[axis].Precondition(b.data() + first, x.data() + first, executor_);
    }
    x[faces_.size()] = 0;
    inviscid_.poisson.Precondition(b.data() + first_row_, x.data() + first_row_, executor_);
    ForUnknowns(size(), executor_,
                [&](size_t i) { out[i] = x[i] + (i >= first_row_ ? inverse[i] * in[i] : 0); });
  }

  // Finds the bodies' impulses, but for their drags, and their velocities.
  std::span<const Impulse> MoveBodies(std::span<const double> x, bool is_whole) {
    for (size_t body = 0; body < impulses_.size(); ++body) {
      impulses_[body] = is_whole ? inviscid_.impulses[body] : Impulse();
      twists_[body] = is_whole ? grid_.twists[body] : Twist();
    }
    if (with_pressure_) inviscid_.links.AddImpulses(LinksOf(is_whole), x.data() + first_row_, impulses_);
    YieldPoint(10 * stokes_.stencils_.wall_terms().size());
    for (const ViscousStencils::WallTerm& term : stokes_.stencils_.wall_terms())
      impulses_[term.body] += -energy() * x[term.face] * term.stress;
    if (is_whole) {
      boundaries_.FindVelocities(impulses_, std::span(twists_).first(bodies_));
    } else {
      boundaries_.Respond(impulses_, std::span(twists_).first(bodies_));
    }
    return impulses_;
  }

  void Finish(std::span<const std::pair<uint32_t, Drag>> drags) {
    const std::span<const double> x = stokes_.x_, start = stokes_.start_;
    MoveBodies(x, /*is_whole=*/true);
    for (const auto& [body, drag] : drags) impulses_[body] += Opposing(drag, twists_[body]);
    std::ranges::copy(impulses_, inviscid_.impulses.begin());
    for (int axis = 0; axis < 3; ++axis) {
      ForFacesAcross(axis, [&](size_t i, const ViscousStencils::Face& face) {
        const auto change = static_cast<float>(x[i] - start[i]);
        grid_.faces[axis][face.cell] += Quad{change, change, 0, 0};
      });
    }
    ForUnknowns(rows_, executor_, [&](size_t row) {
      inviscid_.inflow[row] += static_cast<float>(Inflow(row, x.data()) - Inflow(row, start.data()));
      if (with_pressure_) grid_.pressure[row] += static_cast<float>(x[first_row_ + row]);
    });
    inviscid_.links.AddInflow(inviscid_.links.dynamic(), grid_.twists, -1.0f, inviscid_.inflow.data());
    inviscid_.links.AddInflow(inviscid_.links.dynamic(), twists_, 1.0f, inviscid_.inflow.data());
    grid_.twists = twists_;
  }

 private:
  double energy() const { return stokes_.space_.unit_energy; }

  float ComplianceOf(size_t row) const {
    return inviscid_.compliances.empty() ? 0 : inviscid_.compliances[row];
  }

  std::span<const BodyLinks::Link> LinksOf(bool is_whole) const {
    return is_whole ? inviscid_.links.all() : inviscid_.links.dynamic();
  }

  template <typename Visit>
  void ForFacesAcross(int axis, const Visit& visit) const {
    const size_t first = stokes_.stencils_.FirstFace(axis);
    ForUnknowns(stokes_.stencils_.FirstFace(axis + 1) - first, executor_,
                [&](size_t i) { visit(first + i, faces_[first + i]); });
  }

  double Inflow(size_t row, const double* x) const {
    const Cell& cell = stokes_.cells_[row];
    double sum = 0;
    for (int way = 0; way < 6; ++way) sum += cell.open[way] * x[cell.faces[way]];
    return sum;
  }

  void ListCells() {
    ResizeScratch(stokes_.cells_, rows_);
    grid_.ForBlocks(executor_, [&](uint32_t block) {
      SparseBlocks::ForCells(block, grid_.is_wet[block], [&](uint32_t cell) {
        Cell& own = stokes_.cells_[grid_.centers[cell].row];
        for (int way = 0; way < 6; ++way) {
          const uint32_t face = way % 2 == 0 ? cell : grid_.blocks.Neighbor(cell, way / 2, 1);
          own.faces[way] = stokes_.stencils_.IndexOf(face, way / 2);
          own.open[way] = (way % 2 == 0 ? 1.0f : -1.0f) * grid_.room[face].open[way / 2];
        }
      });
    });
  }

  static float ViscousDiagonal(const ViscousStencils::Face& face) {
    float sum = 0;
    for (const float weight : face.weights) sum += weight;
    return sum;
  }

  void PreparePreconditioner() {
    ResizeScratch(stokes_.inverse_diagonal_, size());
    const std::span<float> inverse = stokes_.inverse_diagonal_;
    ForUnknowns(faces_.size(), executor_,
                [&](size_t i) { inverse[i] = 1 / (faces_[i].mass + ViscousDiagonal(faces_[i])); });
    inverse[faces_.size()] = 0;
    if (!with_pressure_) return;

    // Within the liquid this is twice the viscosity, which is what K does to a gradient.
    ForUnknowns(rows_, executor_, [&](size_t row) {
      const Cell& cell = stokes_.cells_[row];
      float sum = 0;
      for (int way = 0; way < 6; ++way) {
        if (cell.open[way] != 0)
          sum += cell.open[way] * cell.open[way] / (ViscousDiagonal(faces_[cell.faces[way]]) + 1e-20f);
      }
      inverse[first_row_ + row] = sum > 0 ? 1.5f / (sum + 1.5f * ComplianceOf(row)) : 0;
    });
    ResizeScratch(stokes_.in_, size());
    ResizeScratch(stokes_.out_, size());
    for (int axis = 0; axis < 3; ++axis) PrepareCycle(axis);
  }

  // It has the part of M + K that joins the faces across one axis to each other.
  void PrepareCycle(int axis) {
    linear::SparsePoisson& poisson = stokes_.by_axis_[axis];
    const uint32_t first = stokes_.stencils_.FirstFace(axis), zero = stokes_.stencils_.zero();
    poisson.Resize(stokes_.stencils_.FirstFace(axis + 1) - first);
    ForFacesAcross(axis, [&](size_t i, const ViscousStencils::Face& face) {
      linear::SparsePoisson::Row row = {.anchor = face.mass};
      for (int sample = 0; sample < 6; ++sample) {
        const int way = 2 * ViscousStencils::AxisOfSample(axis, sample) + sample % 2;
        const bool is_anchor = face.opposite[sample] == zero;
        row.neighbor[way] = (is_anchor ? static_cast<uint32_t>(i) : face.opposite[sample]) - first;
        (is_anchor ? row.anchor : row.weight[way]) += face.weights[sample];
      }
      poisson.rows()[i - first] = row;
      poisson.keys()[i - first] = grid_.blocks.KeyOfCell(face.cell);
    });
    poisson.Prepare(executor_);
  }

  Stokes& stokes_;
  const Inviscid& inviscid_;
  Boundaries& boundaries_;
  Grid& grid_;
  Executor& executor_;
  const std::span<const ViscousStencils::Face> faces_;
  const size_t first_row_, rows_, bodies_;
  const bool with_pressure_;
  std::vector<Impulse> impulses_;
  std::vector<Twist> twists_;
};

linear::Minres::Outcome Stokes::Solve(const Inviscid& inviscid, bool with_pressure, const Leapfrog& leap,
                                      std::span<const Collider> bodies, Boundaries& boundaries, Grid& grid,
                                      Executor& executor) {
  stencils_.Assemble(space_, bodies, leap.kick, grid, executor);
  System system(*this, inviscid, with_pressure, bodies.size(), boundaries, grid, executor);
  system.Start();
  const std::vector<std::pair<uint32_t, Drag>> drags = system.FindDrags();
  std::vector<std::pair<uint32_t, Drag>> dynamic_drags = drags;
  std::erase_if(dynamic_drags, [&](const auto& drag) {
    return drag.first >= bodies.size() || !bodies[drag.first].is_dynamic();
  });
  if (!dynamic_drags.empty()) {
    boundaries.SetDrags(dynamic_drags);
    boundaries.Revise(system.MoveBodies(x_, /*is_whole=*/true));
  }

  // An error that would move the liquid by a millionth of a cell needs no more digits.
  const linear::Minres::Goal goal = {kTuning.viscosity_reduction,
                                     1e-6 / leap.drift * std::sqrt(stencils_.zero()),
                                     kTuning.most_viscous_iterations};
  linear::Minres::Outcome all{};
  for (int round = 1;; ++round) {
    system.Multiply(x_, residual_, /*is_whole=*/true);
    ForUnknowns(x_.size(), executor, [&](size_t i) { residual_[i] = right_[i] - residual_[i]; });
    const linear::Minres::Outcome own = minres_.Solve(
        [&](auto in, auto out) { system.Multiply(in, out, /*is_whole=*/false); },
        [&](auto in, auto out) { system.Precondition(in, out); }, residual_, x_, goal, executor);
    all = {all.iterations + own.iterations, own.has_stalled};
    if (round == kTuning.most_rounds || inviscid.links.dynamic().empty() ||
        boundaries.Revise(system.MoveBodies(x_, /*is_whole=*/true)) * leap.drift <
            kTuning.body_tolerance * space_.cell)
      break;
  }
  system.Finish(drags);
  if (!dynamic_drags.empty()) boundaries.SetDrags({});
  return all;
}

}  // namespace orrery::flip
