#include "server/physics/geometry/mesh_repair.h"

#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/physics/base/check.h"
#include "server/physics/parallel/union_find.h"
#include "server/physics/parallel/yield.h"

namespace orrery {
namespace {

using Corners = TriangleMesh::Corners;

constexpr uint32_t kNothing = -1;

// The welding distance as a share of the mesh's diagonal: a few roundings of single precision.
constexpr double kWeldDistance = 2e-7;

// Returns, for each vertex, the first vertex within the welding distance, which a spatial hash finds.
std::vector<uint32_t> FirstCoincident(const std::vector<Vec3>& vertices) {
  const Aabb box = BoundsOfPoints(vertices);
  const double reach = std::max(kWeldDistance * Norm(box.max - box.min), 1e-100);
  using Cell = std::array<int32_t, 3>;
  const auto cell_of = [&](const Vec3& vertex, double shift) {
    Cell cell{};
    for (int axis = 0; axis < 3; ++axis)
      cell[axis] = static_cast<int32_t>(((vertex - box.min)[axis] / reach + shift + 4) / 8);
    return cell;
  };
  absl::flat_hash_map<Cell, uint32_t> last_in;
  last_in.reserve(vertices.size());
  std::vector<uint32_t> first(vertices.size()), before(vertices.size(), kNothing);
  for (uint32_t i = 0; i < vertices.size(); ++i) {
    YieldPoint(300);
    first[i] = i;
    const Cell low = cell_of(vertices[i], -1), high = cell_of(vertices[i], 1);
    for (int32_t x = low[0]; x <= high[0]; ++x) {
      for (int32_t y = low[1]; y <= high[1]; ++y) {
        for (int32_t z = low[2]; z <= high[2]; ++z) {
          const auto found = last_in.find(Cell{x, y, z});
          for (uint32_t j = found == last_in.end() ? kNothing : found->second; j != kNothing; j = before[j]) {
            if (j < first[i] && Square(vertices[j] - vertices[i]) <= reach * reach) first[i] = j;
          }
        }
      }
    }
    if (first[i] != i) continue;
    uint32_t& last = last_in.try_emplace(cell_of(vertices[i], 0), kNothing).first->second;
    before[i] = std::exchange(last, i);
  }
  return first;
}

// Drops degenerate and duplicate triangles. A triangle and its reverse both stay where two solids touch,
// since they cancel. If every triangle has a reverse, the surface is merely double-sided, and one side is
// dropped.
void DropRepeats(const std::vector<Vec3>& vertices, Triangles& triangles) {
  const auto from_least = [](Corners t) {
    std::rotate(t.begin(), std::ranges::min_element(t), t.end());
    return t;
  };
  absl::flat_hash_set<Corners> seen;
  seen.reserve(triangles.size());
  size_t kept = 0;
  for (const Corners t : triangles) {
    YieldPoint(100);
    const double edges = Square(vertices[t[1]] - vertices[t[0]]) + Square(vertices[t[2]] - vertices[t[0]]);
    if (Norm(AreaOf(vertices, t)) > 1e-12 * edges && seen.insert(from_least(t)).second) triangles[kept++] = t;
  }
  triangles.resize(kept);
  const auto has_reverse = [&](const Corners& t) {
    YieldPoint(50);
    return seen.contains(from_least({t[0], t[2], t[1]}));
  };
  if (std::ranges::all_of(triangles, has_reverse))
    std::erase_if(triangles, [&](const Corners& t) { return from_least(t)[1] > from_least(t)[2]; });
}

// A half-edge: one of a triangle's three sides.
struct HalfEdge {
  uint32_t low, high, triangle;
  bool rises;  // Whether it runs from vertex `low` to vertex `high`.
};

// Calls visit with the half-edges of each edge.
template <typename Visit>
void ForEdges(const Triangles& triangles, const Visit& visit) {
  std::vector<HalfEdge> half_edges;
  half_edges.reserve(3 * triangles.size());
  for (uint32_t t = 0; t < triangles.size(); ++t) {
    YieldPoint(50);
    for (size_t i = 0; i < 3; ++i) {
      const uint32_t from = triangles[t][i], to = triangles[t][(i + 1) % 3];
      half_edges.push_back({std::min(from, to), std::max(from, to), t, from < to});
    }
  }
  std::ranges::sort(half_edges, Yielding(), [](const HalfEdge& half_edge) {
    return std::tie(half_edge.low, half_edge.high, half_edge.triangle);
  });
  for (size_t begin = 0, end = 0; begin < half_edges.size(); begin = end) {
    YieldPoint(50);
    while (end < half_edges.size() && half_edges[end].low == half_edges[begin].low &&
           half_edges[end].high == half_edges[begin].high)
      ++end;
    visit(std::span<const HalfEdge>(half_edges).subspan(begin, end - begin));
  }
}

}  // namespace

void Weld(std::vector<Vec3>& vertices, Triangles& triangles) {
  const auto drop_unused = [&] {
    std::vector<uint32_t> numbers(vertices.size(), kNothing);
    for (const Corners& t : triangles) {
      for (const uint32_t corner : t) {
        ORRERY_DCHECK(corner < vertices.size());
        numbers[corner] = 0;
      }
    }
    uint32_t kept = 0;
    for (size_t i = 0; i < vertices.size(); ++i) {
      if (numbers[i] == kNothing) continue;
      numbers[i] = kept;
      vertices[kept] = vertices[i];
      ++kept;
    }
    vertices.resize(kept);
    for (Corners& t : triangles) {
      YieldPoint(10);
      t = {numbers[t[0]], numbers[t[1]], numbers[t[2]]};
    }
  };
  drop_unused();
  const std::vector<uint32_t> first = FirstCoincident(vertices);
  for (Corners& t : triangles) {
    YieldPoint(10);
    t = {first[t[0]], first[t[1]], first[t[2]]};
  }
  DropRepeats(vertices, triangles);
  drop_unused();
}

// Orientation propagates only across manifold edges, which have exactly two triangles. Item 2t stands for
// triangle t as it is, and 2t + 1 for its reverse.
std::vector<Shell> OrientShells(const std::vector<Vec3>& vertices, Triangles& triangles) {
  UnionFind linked(triangles.size()), agreeing(2 * triangles.size());
  ForEdges(triangles, [&](std::span<const HalfEdge> half_edges) {
    for (const HalfEdge& half_edge : half_edges) linked.Unite(half_edges[0].triangle, half_edge.triangle);
    if (half_edges.size() != 2) return;
    const uint32_t a = 2 * half_edges[0].triangle,
                   b = 2 * half_edges[1].triangle + (half_edges[0].rises == half_edges[1].rises);
    if (agreeing.Root(a) == agreeing.Root(b ^ 1U)) return;  // It is not orientable.
    agreeing.Unite(a, b);
    agreeing.Unite(a ^ 1U, b ^ 1U);
  });
  std::vector<double> votes(2 * triangles.size());
  for (uint32_t t = 0; t < triangles.size(); ++t) {
    YieldPoint(50);
    votes[agreeing.Root(2 * t)] += Norm(AreaOf(vertices, triangles[t]));
  }
  std::vector<Shell> shells;
  std::vector<uint32_t> shell_of(triangles.size());
  for (uint32_t t = 0; t < triangles.size(); ++t) {
    YieldPoint(50);
    if (linked.Root(t) == t) {
      shell_of[t] = static_cast<uint32_t>(shells.size());
      MakeRoom(shells);
      shells.emplace_back();
    }
    ORRERY_DCHECK(linked.Root(t) <= t);
    Shell& shell = shells[shell_of[linked.Root(t)]];
    const double area = Norm(AreaOf(vertices, triangles[t]));
    shell.triangles.push_back(t);
    shell.area += area;
    const uint32_t as_is = agreeing.Root(2 * t), reversed = agreeing.Root(2 * t + 1);
    if (std::pair(votes[as_is], reversed) > std::pair(votes[reversed], as_is)) continue;
    std::swap(triangles[t][1], triangles[t][2]);
    shell.flipped_area += area;
  }
  return shells;
}

std::vector<Hole> FindHoles(const std::vector<Vec3>& vertices, const Triangles& triangles) {
  std::vector<HalfEdge> rim;
  UnionFind linked(vertices.size());
  ForEdges(triangles, [&](std::span<const HalfEdge> half_edges) {
    int excess = 0;
    for (const HalfEdge& half_edge : half_edges) excess += half_edge.rises ? 1 : -1;
    if (excess != 0) linked.Unite(half_edges[0].low, half_edges[0].high);
    rim.insert(rim.end(), std::abs(excess),
               {half_edges[0].low, half_edges[0].high, half_edges[0].triangle, excess > 0});
  });
  std::vector<Hole> holes;
  std::vector<uint32_t> hole_of(vertices.size(), kNothing);
  for (const HalfEdge& half_edge : rim) {
    YieldPoint(50);
    uint32_t& number = hole_of[linked.Root(half_edge.low)];
    if (number == kNothing) {
      number = static_cast<uint32_t>(holes.size());
      MakeRoom(holes);
      holes.push_back({.triangle = half_edge.triangle});
    }
    holes[number].edges.push_back(
        {half_edge.rises ? half_edge.low : half_edge.high, half_edge.rises ? half_edge.high : half_edge.low});
  }
  for (Hole& hole : holes) {
    YieldPoint(20 * hole.edges.size());
    for (const auto& [from, to] : hole.edges) hole.center += vertices[from];
    hole.center = hole.center / static_cast<double>(hole.edges.size());
    Vec3 twice;
    for (const auto& [from, to] : hole.edges)
      twice += Cross(vertices[from] - hole.center, vertices[to] - hole.center);
    hole.area = Norm(twice) / 2;
  }
  return holes;
}

}  // namespace orrery
