#include "server/physics/liquid/flip/viscous_stencils.h"

#include <algorithm>

#include "server/physics/liquid/flip/faces.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {

// Makes the faces of one block.
class ViscousStencils::Assembler {
 public:
  Assembler(const ViscousStencils& all, const Space& space, std::span<const Collider> bodies, double kick,
            const Grid& grid, MeteredVector<WallTerm>& wall_terms)
      : all_(all),
        space_(space),
        bodies_(bodies),
        kick_(static_cast<float>(kick)),
        grid_(grid),
        wall_terms_(wall_terms) {}

  Face MakeFace(uint32_t cell, int axis) {
    const uint32_t below = grid_.blocks.Neighbor(cell, axis, 0);
    const Grid::Center &lower = grid_.centers[below], &upper = grid_.centers[cell];
    const auto pressure_of = [&](const Grid::Center& center) {
      return all_.zero() + (center.is_wet() ? 1 + center.row : 0);
    };
    const float open = grid_.room[cell].open[axis];
    Face face = {.mass = open / (grid_.MobilityAt(cell, axis) * ConductanceBetween(lower, upper)),
                 .open = open,
                 .lower = pressure_of(lower),
                 .upper = pressure_of(upper),
                 .cell = cell};
    const Index3 at = grid_.blocks.CoordinatesOf(cell);
    for (int side = 0; side < 2; ++side) {
      SetNormalSample(at, axis, side, face);
      SetShearSample(at, axis, 2 + side, face);
      SetShearSample(at, axis, 4 + side, face);
    }
    return face;
  }

 private:
  // A face in a sample.
  struct Term {
    bool is_closed() const { return open == 0; }

    uint32_t cell;
    int axis;
    float sign, open;
    uint32_t index;
  };

  Term TermAt(uint32_t cell, int axis, float sign) const {
    return {cell, axis, sign, grid_.room[cell].open[axis], all_.IndexOf(cell, axis)};
  }

  // The share of a layer of cells that is between the walls.
  float Width(int axis, int coordinate) const {
    return std::min(space_.high[axis] - static_cast<float>(coordinate), 1.0f);
  }

  float ViscosityAt(uint32_t cell) const {
    return std::min(kick_ * grid_.MaterialAt(space_, cell).viscosity,
                    kTuning.most_diffusion * grid_.centers[cell].density);
  }

  // The cells must come in the same order from each of the edge's faces. Layers shear in series, so their
  // mean is harmonic.
  float ViscosityAtEdge(const std::array<uint32_t, 4>& cells) const {
    if (grid_.materials.empty() && space_.densities.size() == 1)
      return std::min(kick_ * space_.materials[0].viscosity, kTuning.most_diffusion);
    float count = 0, fluidity = 0;
    for (const uint32_t cell : cells) {
      if (!Grid::Has(grid_.is_wet, cell)) continue;
      ++count;
      fluidity += 1 / std::max(ViscosityAt(cell), 1e-20f);
    }
    return count / fluidity;
  }

  Impulse JacobianAt(const Term& term, uint32_t body) const {
    const auto [x, y, z] = grid_.blocks.CoordinatesOf(term.cell);
    Vec3 normal;
    normal[term.axis] = 1;
    if (body >= bodies_.size()) return {normal / space_.cell, {}};
    const Vec3 arm = Vec3{x + 0.5, y + 0.5, z + 0.5} - space_.ToGrid(bodies_[body].motion.pose.position);
    return {normal / space_.cell, Cross(arm, normal)};
  }

  // The body that closes any of a sample's faces. With none, a wall does.
  uint32_t BodyOf(std::span<const Term> terms) const {
    uint32_t body = Grid::kNoBody;

    for (const Term& term : terms) {
      if (term.is_closed()) body = std::min(body, grid_.BodyAt(term.cell, term.axis));
    }
    return body;
  }

  // A rigid motion has no strain, so the sample is that of the open faces' velocities relative to the body.
  void AddWallTerm(std::span<const Term> terms, uint32_t body, float weight) {
    Impulse stress;
    for (const Term& term : terms) {
      if (!term.is_closed()) stress += -weight * term.sign * JacobianAt(term, body);
    }
    if (wall_terms_.empty() || wall_terms_.back().face != terms[0].index || wall_terms_.back().body != body)
      wall_terms_.push_back({terms[0].index, body, {}, JacobianAt(terms[0], body)});
    wall_terms_.back().stress += stress;
  }

  void SetNormalSample(const Index3& at, int axis, int side, Face& face) {
    const uint32_t other = grid_.blocks.Neighbor(face.cell, axis, side),
                   center = side == 0 ? other : face.cell;
    const std::array<Term, 2> terms = {TermAt(face.cell, axis, 1), TermAt(other, axis, -1)};
    face.opposite[side] = all_.zero();
    if (!Grid::Has(grid_.is_wet, center)) return;
    const int u = (axis + 1) % 3, v = (axis + 2) % 3;
    face.opposite[side] = terms[1].index;
    face.weights[side] =
        2 * ViscosityAt(center) * Width(u, at[u]) * Width(v, at[v]) / Width(axis, at[axis] - 1 + side);
    if (const uint32_t body = BodyOf(terms); body != Grid::kNoBody)
      AddWallTerm(terms, body, face.weights[side]);
  }

  // The ground holds the liquid as a body does. At the domain's other walls, Coulomb's law limits the stress.
  // A liquid that is too thin for its boundary layer to be resolved gets a drag that would stop it within a
  // cell.
  float WallWeight(const Face& face, int axis, int across, int side, float no_slip) const {
    if (space_.holds[2 * across + side]) return no_slip;
    if (space_.wall_friction == 0) return 0;
    const uint32_t below = grid_.blocks.Neighbor(face.cell, axis, 0);
    float load = 0, square = 0;
    for (const uint32_t cell : {below, face.cell}) {
      const Grid::Center& center = grid_.centers[cell];
      const float weight =
          kick_ * center.density * static_cast<float>(space_.gravity[across]) * (side == 0 ? -0.5f : 0.5f);
      if (center.is_wet()) load += (grid_.pressure[center.row] + weight) / 2;
    }
    for (const int along : {axis, 3 - axis - across}) {
      if (Grid::Has(grid_.has_mass[along], face.cell))
        square += grid_.Splatted(face.cell, along) * grid_.Splatted(face.cell, along);
    }
    const float speed = std::sqrt(square);
    return std::min(space_.wall_friction * std::max(load, 0.0f) / (speed + 1e-20f),
                    no_slip + face.mass * speed * kick_);
  }

  void SetShearSample(const Index3& at, int axis, int sample, Face& face) {
    const SparseBlocks& blocks = grid_.blocks;
    const int across = AxisOfSample(axis, sample), side = sample % 2, along = 3 - axis - across;
    const uint32_t other = blocks.Neighbor(face.cell, across, side), edge = side == 0 ? face.cell : other;
    const uint32_t behind = blocks.Neighbor(edge, axis, 0);
    std::array<Term, 4> terms = {TermAt(face.cell, axis, 1), TermAt(other, axis, -1),
                                 TermAt(side == 0 ? edge : behind, across, 1),
                                 TermAt(side == 0 ? behind : edge, across, -1)};
    face.opposite[sample] = face.plus[sample - 2] = face.minus[sample - 2] = all_.zero();

    // A wall that closes both faces across the edge parts the other two.
    if (terms[2].is_closed() && terms[3].is_closed()) {
      terms[1] = terms[2];
      terms[1].index = all_.zero();
    }
    if (std::ranges::any_of(terms,
                            [&](const Term& term) { return !term.is_closed() && term.index == all_.zero(); }))
      return;

    // The distance is that between the pair of faces that lies more nearly across a wall.
    const auto measure = [](const Term& a, const Term& b) {
      return std::pair(std::abs(a.open - b.open), (a.open + b.open) / 2);
    };
    const float length = Width(along, at[along]);
    const float distance = std::max(measure(terms[0], terms[1]), measure(terms[2], terms[3])).second / length;
    const int first = std::min(axis, across), second = std::max(axis, across);
    const uint32_t before = blocks.Neighbor(edge, first, 0);
    float weight =
        length / distance *
        ViscosityAtEdge({edge, before, blocks.Neighbor(edge, second, 0), blocks.Neighbor(before, second, 0)});
    uint32_t body = BodyOf(terms);
    // A body may line a wall, and be too thin there to close a face.
    if (body == Grid::kNoBody && terms[1].is_closed() &&
        grid_.room[blocks.Neighbor(face.cell, across, 1 - side)].open[axis] > 1.01f * face.open)
      body = grid_.BodyAt(face.cell, axis);
    if (body != Grid::kNoBody) {
      AddWallTerm(terms, body, weight);
    } else if (terms[2].is_closed() && terms[3].is_closed()) {
      weight = WallWeight(face, axis, across, side, weight);
    }
    face.opposite[sample] = terms[1].index;
    face.plus[sample - 2] = terms[2].index;
    face.minus[sample - 2] = terms[3].index;
    face.weights[sample] = weight;
  }

  const ViscousStencils& all_;
  const Space& space_;
  const std::span<const Collider> bodies_;
  const float kick_;
  const Grid& grid_;
  MeteredVector<WallTerm>& wall_terms_;
};

void ViscousStencils::Assemble(const Space& space, std::span<const Collider> bodies, double kick,
                               const Grid& grid, Executor& executor) {
  const uint32_t blocks = grid.blocks.size();
  std::array<MeteredVector<Mask>, 3> projected;
  for (int axis = 0; axis < 3; ++axis) {
    first_faces_[axis + 1] = first_faces_[axis];
    for (uint32_t block = 0; block < blocks; ++block) {
      YieldPoint(10);
      first_faces_[axis + 1] +=
          std::popcount(projected[axis].emplace_back(ProjectedFaces(grid, block, axis)));
    }
  }
  ResizeScratch(indices_, grid.blocks.field_size());
  executor.ForRanges(indices_.size(), 8192, [&](size_t begin, size_t end) {
    std::fill_n(&indices_[begin], end - begin, std::array{zero(), zero(), zero()});
  });
  for (int axis = 0; axis < 3; ++axis)
    grid.NumberAlongCurve(projected[axis], executor, [&](uint32_t cell, uint32_t number) {
      indices_[cell][axis] = first_faces_[axis] + number;
    });

  ResizeScratch(faces_, zero());
  std::vector<MeteredVector<WallTerm>> wall_terms(blocks);
  grid.ForBlocks(executor, [&](uint32_t block) {
    Assembler assembler(*this, space, bodies, kick, grid, wall_terms[block]);
    for (int axis = 0; axis < 3; ++axis)
      SparseBlocks::ForCells(block, projected[axis][block], [&](uint32_t cell) {
        faces_[IndexOf(cell, axis)] = assembler.MakeFace(cell, axis);
      });
  });
  wall_terms_.clear();
  for (const MeteredVector<WallTerm>& own : wall_terms) {
    YieldPoint(5 + 20 * own.size());
    wall_terms_.insert(wall_terms_.end(), own.begin(), own.end());
  }
}

}  // namespace orrery::flip
