#include "server/physics/liquid/flip/curvature.h"

#include <algorithm>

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

// The mean of a field over the cells of `borders` around each of them.
MeteredVector<float> SmoothAlong(const Grid& grid, const MeteredVector<Mask>& borders,
                                 const MeteredVector<float>& field, Executor& executor) {
  MeteredVector<float> means(field.size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, borders[block], [&](uint32_t cell) {
      float sum = 0, total = 0;
      for (int way = 0; way < 27; ++way) {
        const int x = way % 3 - 1, y = way / 3 % 3 - 1, z = way / 9 - 1;
        const uint32_t other =
            grid.blocks.CellAt(block, SparseBlocks::Within(cell, 0) + x, SparseBlocks::Within(cell, 1) + y,
                               SparseBlocks::Within(cell, 2) + z);
        const float weight =
            Grid::Has(borders, other) ? 1.0f / static_cast<float>(1 << (x * x + y * y + z * z)) : 0;
        sum += weight * field[other];
        total += weight;
      }
      means[cell] = sum / total;
    });
  });
  return means;
}

// The transfers between particles and grid blur a ripple and its force, which slows it. This returns, for
// each wet cell at the surface, how far its curvature stands out from that around it. Adding that undoes the
// blur.
MeteredVector<float> FindDetails(const Grid& grid, const MeteredVector<Mask>& at_surface,
                                 const MeteredVector<float>& at_centers, Executor& executor) {
  MeteredVector<Mask> borders(at_surface.size());
  MeteredVector<float> curvatures(at_centers.size());
  grid.ForBlocks(executor, [&](uint32_t block) {
    borders[block] = at_surface[block] & grid.is_wet[block];
    SparseBlocks::ForCells(block, borders[block], [&](uint32_t cell) {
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
  const MeteredVector<float> means = SmoothAlong(grid, borders, curvatures, executor);
  grid.ForBlocks(executor, [&](uint32_t block) {
    SparseBlocks::ForCells(block, borders[block], [&](uint32_t cell) {
      curvatures[cell] = kTuning.sharpening * (curvatures[cell] - means[cell]);
    });
  });
  return curvatures;
}

}  // namespace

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

float CurvatureBetween(const Grid& grid, const MeteredVector<float>& at_centers, uint32_t wet, uint32_t dry) {
  const float share = grid.centers[wet].height / (grid.centers[wet].height - grid.centers[dry].height);
  return (1 - share) * CurvatureNear(grid, at_centers, wet) + share * CurvatureNear(grid, at_centers, dry);
}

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

}  // namespace orrery::flip
