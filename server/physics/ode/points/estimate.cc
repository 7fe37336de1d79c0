// What a group of point masses will cost, and above all its sparse factors, before any is made.
#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <memory>

#include "server/physics/base/memory_meter.h"
#include "server/physics/ode/points/incidence.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {
namespace {

// Multiplications in one factorisation, which runs to its end even if it is abandoned: a second or two.
constexpr double kMaxWork = 5e9;

using Edges = std::vector<Eigen::Triplet<float>>;

// For each pair of rods that meet, while the matrix of the rods is being ordered.
constexpr double kBytesToOrder = 100;
constexpr size_t kMaxEdges = 5'000'000;

// A symmetric matrix, and a minimum-degree order of its rows.
struct OrderedGraph {
  void Make(int n, Edges& edges) {
    for (int i = 0; i < n; ++i) edges.emplace_back(i, i, 1);
    graph.resize(n, n);
    graph.setFromTriplets(edges.begin(), edges.end());
    edges = Edges();
    graph += Eigen::SparseMatrix<float>(graph.transpose());
    Eigen::AMDOrdering<int>()(graph, order);
  }

  Eigen::SparseMatrix<float> graph;
  Eigen::PermutationMatrix<Eigen::Dynamic> order;
};

// The entries in the Cholesky factor of a matrix with `block` rows for each node of a graph; nothing if
// making it is too much work. It walks the elimination tree (Davis 2006, Direct Methods for Sparse Linear
// Systems, chapter 4).
std::optional<double> FactorEntries(size_t nodes, Edges edges, double block) {
  if (nodes == 0) return 0;
  const auto n = static_cast<int>(nodes);
  const auto ordered = std::make_shared<OrderedGraph>();
  const double time = 500 * static_cast<double>(edges.size() + nodes);
  RunUninterruptible(time, [ordered, n, edges = std::move(edges)]() mutable { ordered->Make(n, edges); });
  const auto& [graph, order] = *ordered;
  const Eigen::PermutationMatrix<Eigen::Dynamic> place = order.inverse();

  std::vector<int> parent(n, -1), seen(n, -1), heights(n);
  double entries = n, work = 0;
  for (int row = 0; row < n; ++row) {
    seen[row] = row;
    for (Eigen::SparseMatrix<float>::InnerIterator edge(graph, order.indices()[row]); edge; ++edge) {
      for (int i = place.indices()[edge.index()]; i < row && seen[i] != row; i = parent[i]) {
        YieldPoint(5);
        if (parent[i] < 0) parent[i] = row;
        seen[i] = row;
        work += ++heights[i];
        ++entries;
      }
    }
    if (work * block * block * block > kMaxWork) return std::nullopt;
  }
  return entries * block * block;
}

// The pairs of rods that meet at a point; nothing if they are too many.
std::optional<size_t> CountRodPairs(const PointMassesDef& def, const Incidence& ends) {
  size_t pairs = 0;
  for (size_t i = 0; i < def.points.size(); ++i) {
    const size_t rods = ends[i].size();
    if (pairs + rods * rods / 2 > kMaxEdges) return std::nullopt;
    pairs += (rods * rods - rods) / 2;
  }
  return pairs;
}

std::optional<double> RodEntries(const PointMassesDef& def, const Incidence& ends, size_t pairs) {
  const MemoryClaim claim(static_cast<size_t>(kBytesToOrder) * pairs);
  Edges edges;
  edges.reserve(pairs + def.rods.size());
  for (size_t i = 0; i < def.points.size(); ++i) {
    for (const Incidence::End a : ends[i]) {
      YieldPoint(10 * ends[i].size());
      for (const Incidence::End b : ends[i]) {
        if (a.link < b.link) edges.emplace_back(a.link, b.link, 1);
      }
    }
  }
  return FactorEntries(def.rods.size(), std::move(edges), 1);
}

// LU factors have both triangles, and room for their fronts. Radau has complex ones too, in blocks of two.
std::optional<double> JacobianEntries(const PointMassesDef& def) {
  if (def.integrator.implicit() == nullptr) return 0;
  Edges edges;
  for (const auto* links : {&def.springs, &def.rods}) {
    for (const Link& link : *links) {
      if (!def.points[link.a].fixed && !def.points[link.b].fixed) edges.emplace_back(link.a, link.b, 1);
    }
  }
  const double copies = def.integrator.implicit() == &kRadau5 ? 12 : 3;
  const auto entries = FactorEntries(def.points.size(), std::move(edges), def.rods.empty() ? 3 : 4);
  return entries ? std::optional(copies * *entries) : std::nullopt;
}

}  // namespace

PointMassesCost EstimatePointMasses(const PointMassesDef& def) {
  const auto points = static_cast<double>(def.points.size());
  const auto links = static_cast<double>(def.springs.size() + def.rods.size());
  const Incidence ends(def.points, def.rods);
  const std::optional<size_t> pairs = CountRodPairs(def, ends);
  const std::optional<double> rods = pairs ? RodEntries(def, ends, *pairs) : std::nullopt;
  const std::optional<double> jacobian = JacobianEntries(def);
  // What a link is given covers one pair.
  const double further_pairs = std::max(static_cast<double>(pairs.value_or(0)) - links, 0.0);
  const double vectors = def.integrator.method->stages + 16;
  return {
      .bytes = points * (48 * vectors + 400 * static_cast<double>(std::min<size_t>(def.walls.size(), 3))) +
               links * (def.integrator.implicit() != nullptr ? 2000 : 200) + kBytesToOrder * further_pairs +
               40 * rods.value_or(0) + 12 * jacobian.value_or(0),
      .frame_bytes = 72 * points + 16 * links,
      .too_dense = !rods || !jacobian};
}

}  // namespace orrery::ode
