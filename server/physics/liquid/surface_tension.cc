// The continuum surface force of Brackbill, Kothe and Zemach 1992, J. Comput. Phys. 100:335. Particles are
// spread onto a grid of one spacing, which gives the share c of space that the liquid fills. The force on a
// node is
//     sigma curvature f'(c) grad c,   curvature = -div(grad c / |grad c|),
// for an f that climbs from 0 to 1 across the surface, and the particles share it as they shared in c.
// It vanishes on a flat surface and inside the liquid. A cohesion between particles would not: its pressure,
// many times Laplace's, jams them.
#include "server/physics/liquid/surface_tension.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <vector>

#include "server/physics/liquid/islands.h"
#include "server/physics/liquid/tuning.h"

namespace orrery::liquid {
namespace {

// The grid is never stored whole. Each tile of space makes the part that its own particles need.
constexpr int kTile = 12;
constexpr int kReach = 4;  // a particle's force needs c at the nodes up to this far from it
constexpr int kSpill = 3;  // further nodes, which particles from outside write to and nothing reads
constexpr int kSide = kTile + 1 + 2 * (kReach + kSpill);
constexpr int kRow = kSide, kPlane = kSide * kSide;

constexpr float kMostTravel = 1;  // of a particle in a substep, along an axis

using Index = std::array<int, 3>;
template <typename T>
using Field = std::array<T, size_t{kSide} * kPlane>;

Index TileOf(const Float4& p) {
  return {static_cast<int>(p.x) / kTile, static_cast<int>(p.y) / kTile, static_cast<int>(p.z) / kTile};
}

// The cubic B-spline's weights on the four nodes around a coordinate. Node n lies at n + 1/2.
struct Spline {
  explicit Spline(float x) {
    first = static_cast<int>(x + 7.5f) - 9;  // The offset makes truncation round down.
    t = x - 1.5f - static_cast<float>(first);
  }

  std::array<float, 4> Weights() const {
    const float s = 1 - t;
    return {s * s * s / 6, 2.0f / 3 - t * t * (1 - t / 2), 2.0f / 3 - s * s * (1 - s / 2), t * t * t / 6};
  }

  int first;
  float t;
};

// f'(c). It is 0 for c near 1, where the grain of the particles is all that varies.
float SurfaceWeight(float c) {
  const float u = (c - 0.5f) / kTuning.interface_half_width;
  return std::max(1 - u * u, 0.0f) * (0.75f / kTuning.interface_half_width);
}

// The grid around the particles in one box, which lies within a tile.
class Patch {
 public:
  Patch(const Float4& low, const Float4& high, const Float4& tank) : tank_(tank) {
    for (int axis = 0; axis < 3; ++axis) {
      origin_[axis] = Spline(low[axis]).first - 2 - kSpill;
      nodes_[axis] = Spline(high[axis]).first + 6 - origin_[axis] - kSpill;
    }
    ForNodes(-kSpill, kSpill, [&](int node) { filled_[node] = 0; });
  }

  // Adds a particle, and its mirror images in the walls.
  void Spread(Float4 position, int axis = 0) {
    if (axis == 3) return SpreadImage(position);
    const float x = position[axis];
    for (const float image : {x, -x, 2 * tank_[axis] - x}) {
      const float node = image - static_cast<float>(origin_[axis] + kSpill);
      if (node < -1.4999f || node > static_cast<float>(nodes_[axis]) + 1.4999f) continue;
      position[axis] = image;
      Spread(position, axis + 1);
    }
  }

  // Returns false when no surface passes through.
  bool FindForces() {
    bool any = false;
    ForNodes(2, -2, [&](int node) {
      const float c = filled_[node], weight = SurfaceWeight(c);
      force_[node] = weight > 0
                         ? ToFloat4(kTuning.tension_gain * weight * Curvature(node) / c * Gradient(node))
                         : Float4{};
      any = any || weight > 0;
    });
    return any;
  }

  Vec3 Force(const Float4& position) const {
    const Spline x(position.x), y(position.y), z(position.z);
    const auto wx = x.Weights(), wy = y.Weights(), wz = z.Weights();
    Float4 force{};
    for (int k = 0; k < 4; ++k) {
      for (int j = 0; j < 4; ++j) {
        const Float4* row = &force_[NodeAt(x.first, y.first + j, z.first + k)];
        for (int i = 0; i < 4; ++i) {
          const float w = wy[j] * wz[k] * wx[i];
          force = {force.x + w * row[i].x, force.y + w * row[i].y, force.z + w * row[i].z,
                   force.w + w * row[i].w};
        }
      }
    }
    return force.xyz();
  }

 private:
  int NodeAt(int x, int y, int z) const {
    return x - origin_[0] + (y - origin_[1]) * kRow + (z - origin_[2]) * kPlane;
  }

  // Visits the nodes that are needed, with the two ends of each axis moved by `start` and `stop`.
  template <typename Visit>
  void ForNodes(int start, int stop, const Visit& visit) const {
    for (int z = kSpill + start; z < kSpill + nodes_[2] + stop; ++z) {
      for (int y = kSpill + start; y < kSpill + nodes_[1] + stop; ++y) {
        for (int x = kSpill + start; x < kSpill + nodes_[0] + stop; ++x) visit(x + y * kRow + z * kPlane);
      }
    }
  }

  void SpreadImage(const Float4& position) {
    const Spline x(position.x), y(position.y), z(position.z);
    const auto wx = x.Weights(), wy = y.Weights(), wz = z.Weights();
    for (int k = 0; k < 4; ++k) {
      for (int j = 0; j < 4; ++j) {
        float* row = &filled_[NodeAt(x.first, y.first + j, z.first + k)];
        for (int i = 0; i < 4; ++i) row[i] += wy[j] * wz[k] * wx[i];
      }
    }
  }

  Vec3 Gradient(int node) const {
    const auto along = [&](int step, int u, int v) {
      const auto line = [&](int offset) {
        return filled_[node + offset + step] - filled_[node + offset - step];
      };
      const auto sheet = [&](int offset) {
        return line(offset) +
               kTuning.gradient_blur * (line(offset - u) + line(offset + u) - 2 * line(offset));
      };
      return (sheet(0) + kTuning.gradient_blur * (sheet(-v) + sheet(v) - 2 * sheet(0))) / 2;
    };
    return {along(1, kRow, kPlane), along(kRow, kPlane, 1), along(kPlane, 1, kRow)};
  }

  // From the normals at the centres of the eight cells around the node.
  float Curvature(int node) const {
    const auto along = [&](int step, int u, int v) {
      const auto sheet = [&](int layer) {
        const float* c = &filled_[node + layer * step];
        return c[0] + c[u] + c[v] + c[u + v];
      };
      return (1 - 3 * kTuning.normal_blur) * (sheet(1) - sheet(0)) +
             kTuning.normal_blur * (sheet(2) - sheet(-1));
    };
    float divergence = 0;
    for (int cell = 0; cell < 8; ++cell) {
      const int x = (cell & 1) != 0 ? 1 : -1, y = (cell & 2) != 0 ? kRow : -kRow,
                z = (cell & 4) != 0 ? kPlane : -kPlane;
      const float gx = along(x, y, z), gy = along(y, z, x), gz = along(z, x, y);
      divergence += (gx + gy + gz) / std::sqrt(gx * gx + gy * gy + gz * gz + 1e-3f);
    }
    return -divergence / 4;
  }

  Float4 tank_;
  Index origin_, nodes_;
  Field<float> filled_;
  Field<Float4> force_;  // on a particle at the node, for a tension of 1
};

struct TileSet {
  std::set<Index> tiles;

  void Add(const TileSet& part) { tiles.insert(part.tiles.begin(), part.tiles.end()); }
};

std::vector<Index> OccupiedTiles(const Particles& particles, Executor& executor) {
  const TileSet all =
      executor.Reduce(particles.count, kStreamChunk, TileSet(), [&](size_t begin, size_t end) {
        TileSet part;
        for (size_t i = begin; i < end; ++i) {
          const Index tile = TileOf(particles.spare[i]);
          if (i == begin || tile != TileOf(particles.spare[i - 1])) part.tiles.insert(tile);
        }
        return part;
      });
  return {all.tiles.begin(), all.tiles.end()};
}

// Adds to the tile's particles the pull of the surface around all liquids whose tension is `least` or more.
void PullTile(const Index& tile, double least, double impulse, Particles& particles, const CellSort& sort,
              const Tank& tank) {
  const auto for_members = [&](const Float4& low, const Float4& high, float margin, const auto& visit) {
    const float far = margin + kMostTravel;
    sort.ForPointsNear({low.x - far, low.y - far, low.z - far, 0},
                       {high.x + far, high.y + far, high.z + far, 0}, [&](size_t begin, size_t end) {
                         for (size_t i = begin; i < end; ++i) {
                           if (tank.MaterialOf(particles.id[i]).surface_tension >= least) visit(i);
                         }
                       });
  };
  const Float4 corner = ToFloat4(kTile * Vec3{1.0 * tile[0], 1.0 * tile[1], 1.0 * tile[2]});
  const Float4 far_corner = {corner.x + kTile, corner.y + kTile, corner.z + kTile, 0};
  const auto for_own = [&](const auto& visit) {
    for_members(corner, far_corner, 0, [&](size_t i) {
      if (TileOf(particles.spare[i]) == tile) visit(i);
    });
  };

  Float4 low = far_corner, high = corner;
  for_own([&](size_t i) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], particles.spare[i][axis]);
      high[axis] = std::max(high[axis], particles.spare[i][axis]);
    }
  });
  if (low.x > high.x) return;
  Patch patch(low, high, tank.size);
  for_members(low, high, kReach + 2, [&](size_t i) { patch.Spread(particles.spare[i]); });
  if (!patch.FindForces()) return;
  for_own([&](size_t i) {
    const Float4& position = particles.spare[i];
    particles.other_spare[i] =
        ToFloat4(particles.other_spare[i].xyz() + impulse * position.w * patch.Force(position));
  });
}

}  // namespace

void FindSurfaceTensionChange(Particles& particles, const CellSort& sort, const NeighborLists& neighbors,
                              const Tank& tank, float duration, Executor& executor) {
  executor.ForRanges(Padded(particles.count), kStreamChunk, [&](size_t begin, size_t end) {
    std::fill(&particles.other_spare[begin], &particles.other_spare[end], Float4{});
  });
  // `spare` gets the places that the particles came from. Forces at the predicted ones would damp every
  // swing.
  executor.ForRanges(particles.count, kStreamChunk, [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        const float travel = std::clamp(duration * particles.velocity[i][axis], -kMostTravel, kMostTravel);
        particles.spare[i][axis] = std::clamp(particles.position[i][axis] - travel, 0.0f, tank.size[axis]);
      }
      particles.spare[i].w = particles.position[i].w;
    }
  });
  std::set<double> tensions = {0};
  for (const Material& material : tank.materials) tensions.insert(material.surface_tension);
  const std::vector<Index> tiles = OccupiedTiles(particles, executor);
  for (auto below = tensions.begin(), level = std::next(below); level != tensions.end(); below = level++) {
    executor.ForEach(tiles.size(), [&](size_t tile) {
      PullTile(tiles[tile], *level, (*level - *below) * duration, particles, sort, tank);
    });
  }
  // The grid stands still while drops move across it, so their forces do not quite add up to 0.
  RemoveNetImpulses(particles, neighbors, tank, executor);
}

}  // namespace orrery::liquid
