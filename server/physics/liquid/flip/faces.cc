#include "server/physics/liquid/flip/faces.h"

#include <algorithm>

#include "server/physics/liquid/flip/thin_walls.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

using Masks = std::array<MeteredVector<Mask>, 3>;

// A face that is nearly closed may have no particle near it.
float VelocityAround(const Grid& grid, uint32_t cell, int axis) {
  float momentum = 0, mass = 0;
  for (int way = 0; way < 6; ++way) {
    const Sums::Face& other = grid.sums[grid.blocks.Neighbor(cell, way / 2, way % 2)].faces[axis];
    momentum += other.momentum;
    mass += other.mass;
  }
  return mass > 1e-9f ? momentum / mass : 0;
}

// A block's faces across an axis whose coordinate along it is `at`.
Mask FacesAt(const Grid& grid, uint32_t block, int axis, int at) {
  const int within = at - grid.blocks.CornerOf(block)[axis];
  return within >= 0 && within < SparseBlocks::kSide ? SparseBlocks::Layer(axis, within) : 0;
}

// A cut face's velocity is the mean over its open part, but particles take it for that at its centre. This
// returns the difference, from the slope towards the more open faces around it. The kernel's open part lies a
// third further out than the face's.
float ChangeToCenter(const Grid& grid, const Masks& known, const BodyFace& face) {
  const MeteredVector<Quad>& faces = grid.faces[face.axis];
  const float open = grid.room[face.cell].open[face.axis];
  const Grid::Center &upper = grid.centers[face.cell],
                     &lower = grid.centers[grid.blocks.Neighbor(face.cell, face.axis, 0)];
  // At the surface the slope is mostly noise, which this would feed.
  if (std::min(upper.fill, lower.fill) < kTuning.full_fill) return 0;
  float sum = 0, total = 1e-3f;
  for (int way = 0; way < 6; ++way) {
    const uint32_t other = grid.blocks.Neighbor(face.cell, way / 2, way % 2);
    const float weight = grid.room[other].open[face.axis] - open;
    if (weight <= 0 || !Grid::Has(known[face.axis], other)) continue;
    sum += weight * (faces[face.cell][kChange] - faces[other][kChange]);
    total += weight;
  }
  return 4.0f / 3 * (1 - open) / (1 + open) * sum / total;
}

// Each face next to a known one takes their mean. Spray that is not taken keeps its own values, and flies on.
void Extrapolate(bool takes_spray, const Masks& known, Masks& extended, Grid& grid, Executor& executor) {
  const SparseBlocks& blocks = grid.blocks;
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) {
      std::array<Mask, 6> sources;
      Mask next = 0;
      for (int way = 0; way < 6; ++way) {
        sources[way] = blocks.WithNeighborIn(known[axis], block, way / 2, way % 2);
        if (const MeteredVector<Mask>& walls = grid.is_parting[way / 2]; !walls.empty() && way / 2 != axis)
          sources[way] &= ~(way % 2 == 0 ? walls[block] : blocks.WithNeighborIn(walls, block, way / 2, 1));
        next |= sources[way];
      }
      const Mask in_air = grid.is_open[axis][block] & grid.has_mass[axis][block];
      next &= ~known[axis][block] & (takes_spray ? ~Mask{0} : ~in_air);
      extended[axis][block] = known[axis][block] | next;
      SparseBlocks::ForCells(block, next, [&](uint32_t cell) {
        Quad sum = {};
        for (int way = 0; way < 6; ++way) {
          if ((sources[way] & SparseBlocks::BitOf(cell)) != 0)
            sum += grid.faces[axis][blocks.Neighbor(cell, way / 2, way % 2)];
        }
        Quad mean = sum / sum[kIsKnown];
        if ((in_air & SparseBlocks::BitOf(cell)) != 0)
          mean[kChange] = mean[kVelocity] - grid.Splatted(cell, axis);
        grid.faces[axis][cell] = mean;
      });
    }
  });
}

// Liquid at a wall has no velocity across it. An upper wall may lie within a cell, and then the face behind
// it continues the line through 0 at the wall, but no more steeply than a mirror image would.
void SetWalls(const Space& space, const Masks& near_liquid, uint32_t block, int axis, Grid& grid) {
  const auto set = [&](uint32_t cell, int inward, float factor) {
    const bool is_dry = !Grid::Has(grid.is_wet, inward == 1 ? cell : grid.blocks.Neighbor(cell, axis, 0));
    if (is_dry && Grid::Has(grid.has_mass[axis], cell) && (inward == 1) == (grid.Splatted(cell, axis) > 0)) {
      // Spray is free to leave.
      const float kick = grid.faces[axis][grid.blocks.Neighbor(cell, axis, inward)][kChange];
      grid.faces[axis][cell] = Quad{grid.Splatted(cell, axis) + kick, kick, 0, 1};
      return;
    }
    Quad face = factor * grid.faces[axis][grid.blocks.Neighbor(cell, axis, inward)];
    if (Grid::Has(grid.has_mass[axis], cell)) face[kChange] -= (1 + factor) * grid.Splatted(cell, axis);
    face[kIsKnown] = 1;
    grid.faces[axis][cell] = face;
  };
  const int upper = static_cast<int>(std::ceil(space.high[axis]));
  const float width = space.high[axis] - static_cast<float>(upper - 1);
  const float factor = upper - 1 == Space::kLow ? 0 : std::max(1 - 1 / width, -1.0f);
  const Mask near = near_liquid[axis][block] & ~grid.is_thin_wall[axis][block];
  SparseBlocks::ForCells(block, FacesAt(grid, block, axis, Space::kLow) & near,
                         [&](uint32_t cell) { set(cell, 1, 0); });
  SparseBlocks::ForCells(block, FacesAt(grid, block, axis, upper) & near,
                         [&](uint32_t cell) { set(cell, 0, factor); });
}

}  // namespace

void StartFaces(const Space& space, const Leapfrog& leap, Grid& grid, Executor& executor) {
  for (MeteredVector<Quad>& faces : grid.faces) {
    ResizeScratch(faces, grid.blocks.field_size());
    std::fill(faces.end() - SparseBlocks::kCells, faces.end(), Quad{});
  }
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) {
      const auto kick = static_cast<float>(leap.kick * space.gravity[axis]);
      Quad* const faces = grid.faces[axis].data();
      const Mask has_mass = grid.has_mass[axis][block],
                 lacks_mass = ProjectedFaces(grid, block, axis) & ~has_mass;
      if (has_mass != ~Mask{0})
        std::fill_n(&faces[size_t{SparseBlocks::kCells} * block], SparseBlocks::kCells, Quad{});
      SparseBlocks::ForCells(block, has_mass, [&](uint32_t cell) {
        faces[cell] = Quad{grid.Splatted(cell, axis) + kick, kick, 0, 1};
      });
      SparseBlocks::ForCells(block, lacks_mass, [&](uint32_t cell) {
        faces[cell] = Quad{VelocityAround(grid, cell, axis) + kick, kick, 0, 1};
      });
    }
  });
}

void FinishFaces(const Space& space, std::span<const Collider> bodies, bool is_thick, Grid& grid,
                 Executor& executor) {
  Masks known, extended;
  for (int axis = 0; axis < 3; ++axis) {
    known[axis].assign(grid.blocks.size() + 1, 0);
    extended[axis].assign(grid.blocks.size() + 1, 0);
  }
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) extended[axis][block] = ProjectedFaces(grid, block, axis);
  });

  // The bodies' faces read their neighbours, so all are found before any is written.
  std::vector<MeteredVector<Quad>> values(grid.blocks.size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) {
      const Mask by_liquid = grid.is_wet[block] | grid.blocks.WithNeighborIn(grid.is_wet, block, axis, 0);
      known[axis][block] = extended[axis][block] | (grid.is_thin_wall[axis][block] & by_liquid);
    }
    for (const BodyFace& face : grid.body_faces[block]) {
      Quad& value = values[block].emplace_back(grid.faces[face.axis][face.cell]);
      if (Grid::Has(extended[face.axis], face.cell)) {
        if (face.body < bodies.size()) value[kChange] += ChangeToCenter(grid, extended, face);
      } else if (Grid::Has(known[face.axis], face.cell)) {
        const float speed = SpeedAtThinWall(space, bodies, grid, face);
        const float before =
            Grid::Has(grid.has_mass[face.axis], face.cell) ? grid.Splatted(face.cell, face.axis) : speed;
        value = Quad{speed, speed - before, 0, 1};
      }
    }
  });
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (size_t i = 0; i < values[block].size(); ++i) {
      const BodyFace& face = grid.body_faces[block][i];
      if (face.only_side == 0 ||
          Grid::Has(grid.is_wet,
                    face.only_side > 0 ? face.cell : grid.blocks.Neighbor(face.cell, face.axis, 0)))
        grid.faces[face.axis][face.cell] = values[block][i];
    }
  });
  // A thick liquid moves so slowly that even the corners of its kernels must not fall.
  Extrapolate(/*takes_spray=*/true, known, extended, grid, executor);
  Extrapolate(/*takes_spray=*/is_thick, extended, known, grid, executor);
  Extrapolate(/*takes_spray=*/false, known, extended, grid, executor);
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) SetWalls(space, extended, block, axis, grid);
  });
}

}  // namespace orrery::flip
