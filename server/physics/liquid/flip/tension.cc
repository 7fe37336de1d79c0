#include "server/physics/liquid/flip/tension.h"

#include <algorithm>

#include "server/physics/liquid/flip/faces.h"
#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"

namespace orrery::flip {
namespace {

// A field on a block and around it, smoothed over the cells in which it is known. It is high inside a
// surface.
class SmoothTile {
 public:
  // sample(cell) returns a value and a weight of 0 or 1.
  template <typename Sample>
  SmoothTile(const SparseBlocks& blocks, uint32_t block, const Sample& sample) {
    for (int i = 0; i < kCells; ++i) {
      const auto [value, weight] =
          sample(blocks.CellAt(block, i % kWide - 2, i / kWide % kWide - 2, i / (kWide * kWide) - 2));
      values_[i] = weight * value;
      weights_[i] = weight;
    }
    for (std::array<float, kCells>* field : {&values_, &weights_}) {
      for (const int stride : kStrides) {
        const std::array<float, kCells> old = *field;
        for (int i = stride; i < kCells - stride; ++i)
          (*field)[i] = (old[i - stride] + old[i + stride] + 4 * old[i]) / 6;
      }
    }
    for (int i = 0; i < kCells; ++i) values_[i] /= weights_[i] + 1e-20f;
  }

  // The gradients at a cell's eight corners, x fastest. Those of the weights point away from a solid.
  using Corners = std::array<Vec3, 8>;
  Corners Gradients(uint32_t cell) const { return GradientsOf(values_, cell); }
  Corners WeightGradients(uint32_t cell) const { return GradientsOf(weights_, cell); }

 private:
  static constexpr int kWide = SparseBlocks::kSide + 4, kCells = kWide * kWide * kWide;
  static constexpr std::array<int, 3> kStrides = {1, kWide, kWide* kWide};

  static constexpr int OffsetOf(int corner) {
    return (corner & 1) + kStrides[1] * (corner >> 1 & 1) + kStrides[2] * (corner >> 2);
  }

  // At a corner, all three parts have the same stencil. On a face the normal would lean towards its axis.
  static Corners GradientsOf(const std::array<float, kCells>& field, uint32_t cell) {
    int first = 0;
    for (int axis = 0; axis < 3; ++axis) first += (SparseBlocks::Within(cell, axis) + 1) * kStrides[axis];
    Corners gradients;
    for (int corner = 0; corner < 8; ++corner) {
      std::array<float, 8> f;
      for (int k = 0; k < 8; ++k) f[k] = field[first + OffsetOf(corner) + OffsetOf(k)];
      gradients[corner] = Vec3{f[1] - f[0] + f[3] - f[2] + f[5] - f[4] + f[7] - f[6],
                               f[2] - f[0] + f[3] - f[1] + f[6] - f[4] + f[7] - f[5],
                               f[4] - f[0] + f[5] - f[1] + f[6] - f[2] + f[7] - f[3]} /
                          4;
    }
    return gradients;
  }

  std::array<float, kCells> values_, weights_;
};

Vec3 MeanOnFace(const SmoothTile::Corners& values, int axis, int side) {
  Vec3 sum;
  for (int corner = 0; corner < 8; ++corner) {
    if ((corner >> axis & 1) == side) sum += values[corner];
  }
  return sum / 4;
}

// The direction of a vector, which fades where rounding would decide it.
Vec3 Direction(const Vec3& v, double scale) { return v / std::sqrt(Square(v) + 1e-8 * scale * scale); }

// The pull of the contact line in one cell.
struct LinePull {
  uint32_t body;
  Vec3 place, force;
};

bool IsAtWall(const Grid& grid, uint32_t cell, int axis, int side) {
  return !Grid::Has(grid.is_measured, grid.blocks.Neighbor(cell, axis, side));
}

// `scale` is the field's range. With `pulls`, it is the fill, and the liquid's contact angle counts.
float CurvatureAt(const Space& space, const Grid& grid, const SmoothTile& tile, uint32_t cell, double scale,
                  MeteredVector<LinePull>* pulls) {
  const Material& material = grid.MaterialAt(space, cell);
  const double cosine = pulls != nullptr ? material.wetting : 0,
               sine = std::sqrt(std::max(1 - cosine * cosine, 0.0));
  const SmoothTile::Corners gradients = tile.Gradients(cell);
  SmoothTile::Corners normals;
  for (int corner = 0; corner < 8; ++corner) normals[corner] = -Direction(gradients[corner], scale);
  double divergence = 0;
  for (int way = 0; way < 6; ++way) {
    const int axis = way / 2, side = way % 2;
    Vec3 normal = MeanOnFace(normals, axis, side);
    if (IsAtWall(grid, cell, axis, side)) {
      const Vec3 gradient = MeanOnFace(gradients, axis, side);
      const Vec3 off_wall = Direction(MeanOnFace(tile.WeightGradients(cell), axis, side), 1),
                 inward = gradient - Dot(gradient, off_wall) * off_wall;
      normal = cosine * off_wall - sine * Direction(inward, scale);
      const uint32_t body = grid.BodyAt(side == 0 ? cell : grid.blocks.Neighbor(cell, axis, 1), axis);
      if (pulls != nullptr && body != Grid::kNoBody) {
        const auto [x, y, z] = grid.blocks.CoordinatesOf(cell);
        pulls->push_back({body, Vec3{x + 0.5, y + 0.5, z + 0.5} - off_wall / 2,
                          material.tension * std::abs(off_wall[axis]) *
                              (sine * Norm(inward) * off_wall + cosine * inward)});
      }
    }
    divergence += side == 0 ? -normal[axis] : normal[axis];
  }
  return static_cast<float>(divergence);
}

// A block's cells that are wet or dry, with a neighbour that is the other.
Mask SurfaceCells(const Grid& grid, const MeteredVector<Mask>& is_air, uint32_t block) {
  Mask cells = 0;
  for (int way = 0; way < 6; ++way) {
    cells |= grid.is_wet[block] & grid.blocks.WithNeighborIn(is_air, block, way / 2, way % 2);
    cells |= is_air[block] & grid.blocks.WithNeighborIn(grid.is_wet, block, way / 2, way % 2);
  }
  return cells;
}

// A cell that is mostly solid takes the mean of its neighbours.
float CurvatureNear(const Grid& grid, const MeteredVector<float>& curvatures, uint32_t cell) {
  if (Grid::Has(grid.is_measured, cell)) return curvatures[cell];
  float sum = 0, count = 1e-20f;
  for (int way = 0; way < 6; ++way) {
    const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2);
    if (!Grid::Has(grid.is_measured, other)) continue;
    sum += curvatures[other];
    ++count;
  }
  return sum / count;
}

// The mean of a field over the cells of `shore` around each of them.
MeteredVector<float> SmoothAlong(const Grid& grid, const MeteredVector<Mask>& shore,
                                 const MeteredVector<float>& field, Executor& executor) {
  MeteredVector<float> means(field.size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, shore[block], [&](uint32_t cell) {
      float sum = 0, total = 0;
      for (int way = 0; way < 27; ++way) {
        const int x = way % 3 - 1, y = way / 3 % 3 - 1, z = way / 9 - 1;
        const uint32_t other =
            grid.blocks.CellAt(block, SparseBlocks::Within(cell, 0) + x, SparseBlocks::Within(cell, 1) + y,
                               SparseBlocks::Within(cell, 2) + z);
        const float weight =
            Grid::Has(shore, other) ? 1.0f / static_cast<float>(1 << (x * x + y * y + z * z)) : 0;
        sum += weight * field[other];
        total += weight;
      }
      means[cell] = sum / total;
    });
  });
  return means;
}

// The curvature where the surface passes between a wet cell and a dry one.
float CurvatureBetween(const Grid& grid, const MeteredVector<float>& at_centers, uint32_t wet, uint32_t dry) {
  const float share = grid.centers[wet].height / (grid.centers[wet].height - grid.centers[dry].height);
  return (1 - share) * CurvatureNear(grid, at_centers, wet) + share * CurvatureNear(grid, at_centers, dry);
}

// The transfers between particles and grid blur a ripple and its force, which slows it. This returns, for
// each wet cell at the surface, how far its curvature stands out from that around it. Adding that undoes the
// blur.
MeteredVector<float> FindDetails(const Grid& grid, const MeteredVector<Mask>& at_surface,
                                 const MeteredVector<float>& at_centers, Executor& executor) {
  MeteredVector<Mask> shore(at_surface.size());
  MeteredVector<float> curvatures(at_centers.size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    shore[block] = at_surface[block] & grid.is_wet[block];
    SparseBlocks::ForCells(block, shore[block], [&](uint32_t cell) {
      float sum = 0, total = 1e-20f;
      for (int way = 0; way < 6; ++way) {
        const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2);
        if (Grid::Has(grid.is_wet, other) || !Grid::Has(at_surface, other)) continue;
        const float rise = grid.centers[other].height - grid.centers[cell].height;
        sum += rise * CurvatureBetween(grid, at_centers, cell, other);
        total += rise;
      }
      curvatures[cell] = sum / total;
    });
  });
  const MeteredVector<float> means = SmoothAlong(grid, shore, curvatures, executor);
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, shore[block], [&](uint32_t cell) {
      curvatures[cell] = kTuning.sharpening * (curvatures[cell] - means[cell]);
    });
  });
  return curvatures;
}

struct Curvatures {
  MeteredVector<float> at_centers, details;
};

// Returns those of the free surface, in the blocks that it crosses.
Curvatures FindCurvatures(const Space& space, const Grid& grid, std::vector<MeteredVector<LinePull>>& pulls,
                          Executor& executor) {
  MeteredVector<Mask> is_air(grid.blocks.size() + 1);
  grid.ForBlocks(executor,
                 [&](uint32_t block) { is_air[block] = grid.WithOpenFace(block) & ~grid.is_wet[block]; });
  MeteredVector<Mask> at_surface(is_air.size());
  grid.ForBlocks(executor, [&](uint32_t block) { at_surface[block] = SurfaceCells(grid, is_air, block); });

  MeteredVector<float> curvatures(grid.blocks.field_size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    Mask cells = at_surface[block];
    for (int way = 0; way < 6; ++way)
      cells |= grid.blocks.WithNeighborIn(at_surface, block, way / 2, way % 2);
    if (cells == 0) return;
    // The ends of the fill's range are cut off, since they have the particles' noise and nothing of the
    // surface.
    const SmoothTile tile(grid.blocks, block, [&](uint32_t cell) {
      return std::pair(
          std::clamp((grid.centers[cell].fill - kTuning.fill_noise) / (1 - 2 * kTuning.fill_noise), 0.0f,
                     1.0f),
          Grid::Has(grid.is_measured, cell) ? 1.0f : 0.0f);
    });
    SparseBlocks::ForCells(block, cells & grid.is_measured[block], [&](uint32_t cell) {
      curvatures[cell] = CurvatureAt(space, grid, tile, cell, 1, &pulls[block]);
    });
  });
  MeteredVector<float> details = FindDetails(grid, at_surface, curvatures, executor);
  return {std::move(curvatures), std::move(details)};
}

// Returns the curvature of the level sets of the tension within the liquid.
MeteredVector<float> FindInnerCurvatures(const Space& space, const Grid& grid, Executor& executor) {
  MeteredVector<float> curvatures(grid.blocks.field_size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    if (grid.is_wet[block] == 0) return;
    const SmoothTile tile(grid.blocks, block, [&](uint32_t cell) {
      const bool is_known = Grid::Has(grid.is_measured, cell) && Grid::Has(grid.is_wet, cell);
      return std::pair(grid.materials[cell].tension, is_known ? 1.0f : 0.0f);
    });
    SparseBlocks::ForCells(block, grid.is_wet[block] & grid.is_measured[block], [&](uint32_t cell) {
      curvatures[cell] = CurvatureAt(space, grid, tile, cell, space.most.tension, nullptr);
    });
  });
  return curvatures;
}

// The connected parts of the liquid, with the tension's impulse on each.
class Drops {
 public:
  Drops(const Grid& grid, Executor& executor)
      : grid_(grid), memory_(sizeof(uint32_t) * grid.pressure.size()), sets_(grid.pressure.size() + 1) {
    // The member 0 stands for the solids.
    grid.ForBlocks(executor, [&](uint32_t block) {
      SparseBlocks::ForCells(block, grid.is_wet[block], [&](uint32_t cell) {
        for (int way = 0; way < 6; ++way) {
          const uint32_t other = grid.blocks.Neighbor(cell, way / 2, way % 2);
          if (grid.room[way % 2 == 0 ? cell : other].open[way / 2] < 1) {
            sets_.UniteConcurrently(grid.centers[cell].row + 1, 0);
          } else if (way % 2 == 0 && grid.centers[other].is_wet()) {
            sets_.UniteConcurrently(grid.centers[cell].row + 1, grid.centers[other].row + 1);
          }
        }
      });
    });
  }

  // The drop of a projected face, or 0 if that touches a solid.
  uint32_t Of(uint32_t cell, int axis) const {
    const Grid::Center& upper = grid_.centers[cell];
    return sets_.Root(1 + (upper.is_wet() ? upper : grid_.centers[grid_.blocks.Neighbor(cell, axis, 0)]).row);
  }

 private:
  const Grid& grid_;
  const MemoryClaim memory_;
  const UnionFind sets_;
};

// The tension of a drop that touches nothing has no net force. The error of the curvature would give it one.
void CancelNetForces(const MeteredVector<std::array<float, 3>>& kicks, Grid& grid, Executor& executor) {
  const Drops drops(grid, executor);
  struct Total {
    float impulse = 0, mass = 0;
  };
  MeteredVector<Total> totals;
  for (int axis = 0; axis < 3; ++axis) {
    totals.assign(grid.pressure.size() + 1, {});
    for (uint32_t block = 0; block < grid.blocks.size(); ++block) {
      YieldPoint(500);
      SparseBlocks::ForCells(block, ProjectedFaces(grid, block, axis), [&](uint32_t cell) {
        const uint32_t drop = drops.Of(cell, axis);
        if (drop == 0) return;
        const float mass =
            1 / ConductanceBetween(grid.centers[grid.blocks.Neighbor(cell, axis, 0)], grid.centers[cell]);
        totals[drop] = {totals[drop].impulse + mass * kicks[cell][axis], totals[drop].mass + mass};
      });
    }
    grid.ForBlocks(executor, [&](uint32_t block) {
      SparseBlocks::ForCells(block, ProjectedFaces(grid, block, axis), [&](uint32_t cell) {
        const uint32_t drop = drops.Of(cell, axis);
        const float kick = kicks[cell][axis] - (drop == 0 ? 0 : totals[drop].impulse / totals[drop].mass);
        grid.faces[axis][cell] += Quad{kick, kick, 0, 0};
      });
    });
  }
}

}  // namespace

void AddSurfaceTension(const Space& space, std::span<const Collider> bodies, double kick, Grid& grid,
                       std::span<Impulse> impulses, Executor& executor) {
  std::vector<MeteredVector<LinePull>> pulls(grid.blocks.size());
  const Curvatures curvatures = FindCurvatures(space, grid, pulls, executor);
  const bool varies = std::ranges::any_of(
      space.materials, [&](const Material& own) { return own.tension < space.most.tension; });
  const MeteredVector<float> inner =
      varies ? FindInnerCurvatures(space, grid, executor) : MeteredVector<float>();

  // The rise of the pressure across a face, from its lower cell to its upper one, that the tension holds.
  const auto rise_across = [&](uint32_t below, uint32_t cell) {
    const Grid::Center &lower = grid.centers[below], &upper = grid.centers[cell];
    if (lower.is_wet() && upper.is_wet()) {
      if (!varies) return 0.0f;
      return (grid.materials[cell].tension - grid.materials[below].tension) *
             (CurvatureNear(grid, inner, below) + CurvatureNear(grid, inner, cell)) / 2;
    }
    const uint32_t wet = upper.is_wet() ? cell : below, dry = upper.is_wet() ? below : cell;
    const float jump = grid.MaterialAt(space, wet).tension *
                       (CurvatureBetween(grid, curvatures.at_centers, wet, dry) + curvatures.details[wet]);
    return upper.is_wet() ? jump : -jump;
  };
  MeteredVector<std::array<float, 3>> kicks(grid.blocks.field_size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    for (int axis = 0; axis < 3; ++axis) {
      SparseBlocks::ForCells(block, ProjectedFaces(grid, block, axis), [&](uint32_t cell) {
        const uint32_t below = grid.blocks.Neighbor(cell, axis, 0);
        kicks[cell][axis] = static_cast<float>(kick) * rise_across(below, cell) *
                            ConductanceBetween(grid.centers[below], grid.centers[cell]);
      });
    }
  });
  CancelNetForces(kicks, grid, executor);

  for (const MeteredVector<LinePull>& own : pulls) {
    YieldPoint(5 + 20 * own.size());
    for (const auto& [body, place, force] : own) {
      if (body < bodies.size())
        impulses[body] += Impulse::At(space.ToWorld(place) - bodies[body].motion.pose.position,
                                      kick * space.unit_energy / space.cell * force);
    }
  }
}

}  // namespace orrery::flip
