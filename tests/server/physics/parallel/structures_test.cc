// Union-find, colouring and per-chunk buffers, against brute force.
#include <gtest/gtest.h>

#include <array>
#include <latch>
#include <set>
#include <thread>

#include "server/physics/parallel/chunk_buffers.h"
#include "server/physics/parallel/coloring.h"
#include "server/physics/parallel/union_find.h"
#include "tests/support/draws.h"

namespace orrery::test {
namespace {

using Edge = std::array<uint32_t, 2>;

std::vector<Edge> RandomEdges(Draws& draws, size_t nodes, size_t count) {
  std::vector<Edge> edges(count);
  for (Edge& edge : edges) edge = {draws.Below(nodes), draws.Below(nodes)};
  return edges;
}

// The lowest node that each can reach, found by passing labels along the edges until none changes.
std::vector<uint32_t> LowestReachable(size_t nodes, const std::vector<Edge>& edges) {
  std::vector<uint32_t> labels(nodes), before;
  std::iota(labels.begin(), labels.end(), 0);
  while (labels != before) {
    before = labels;
    for (const auto& [a, b] : edges) {
      labels[a] = std::min(labels[a], labels[b]);
      labels[b] = labels[a];
    }
  }
  return labels;
}

std::vector<uint32_t> Roots(const UnionFind& sets, size_t nodes) {
  std::vector<uint32_t> roots(nodes);
  for (uint32_t node = 0; node < nodes; ++node) roots[node] = sets.Root(node);
  return roots;
}

TEST(UnionFind, ARootIsTheLowestMemberOfItsSet) {
  for (int seed = 0; seed < 200; ++seed) {
    Draws draws(seed);
    const size_t nodes = 1 + draws.Below(200);
    const std::vector<Edge> edges = RandomEdges(draws, nodes, draws.Below(2 * nodes));
    std::vector<uint32_t> parents = LowestReachable(nodes, {});
    UnionFind owning(nodes), borrowing(parents);
    for (const auto& [a, b] : edges) {
      owning.Unite(a, b);
      borrowing.Unite(b, a);
    }
    for (uint32_t node = 0; node < nodes; ++node) ASSERT_LE(parents[node], node) << seed;
    ASSERT_EQ(Roots(owning, nodes), LowestReachable(nodes, edges)) << seed;
    ASSERT_EQ(Roots(borrowing, nodes), LowestReachable(nodes, edges)) << seed;
  }
}

TEST(UnionFind, ThreadsThatUniteAtOnceFindTheSameSets) {
  constexpr size_t kNodes = 50'000, kThreads = 4;
  for (int seed = 0; seed < 6; ++seed) {
    Draws draws(seed);
    const std::vector<Edge> edges = RandomEdges(draws, kNodes, kNodes * (2 + seed) / 5);
    const UnionFind sets(kNodes);
    std::latch start(kThreads);
    std::vector<std::thread> threads(kThreads);
    for (size_t first = 0; first < kThreads; ++first) {
      threads[first] = std::thread([&, first] {
        start.arrive_and_wait();
        for (size_t i = first; i < edges.size(); i += kThreads)
          sets.UniteConcurrently(edges[i][0], edges[i][1]);
      });
    }
    for (std::thread& thread : threads) thread.join();
    ASSERT_EQ(Roots(sets, kNodes), LowestReachable(kNodes, edges)) << seed;
  }
}

TEST(GreedyColoring, GivesTheLowestColourThatNoExclusiveNodeHasOrElseTheOverflow) {
  constexpr uint32_t kNodes = 24, kExclusive = 20;
  for (const uint32_t colors : {1, 5, 63, 64}) {
    Draws draws(colors);
    GreedyColoring coloring(colors);
    coloring.Reset(kNodes, kExclusive);
    std::vector<std::set<uint32_t>> taken(kNodes);
    int overflows = 0;
    for (const Edge& edge : RandomEdges(draws, kNodes, 3000)) {
      uint32_t lowest = colors;
      for (uint32_t color = colors; color-- > 0;) {
        const bool is_free = !taken[edge[0]].contains(color) && !taken[edge[1]].contains(color);
        ASSERT_EQ(coloring.IsFree(edge, color), is_free);
        if (is_free) lowest = color;
      }
      ASSERT_FALSE(coloring.IsFree(edge, colors));
      ASSERT_EQ(coloring.AssignLowest(edge), lowest);
      overflows += lowest == colors ? 1 : 0;
      for (const uint32_t node : edge) {
        if (node < kExclusive) taken[node].insert(lowest);
      }
      if (draws.Below(200) > 0) continue;
      coloring.Release(edge);
      for (const uint32_t node : edge) taken[node].clear();
    }
    EXPECT_GT(overflows, 0) << colors;
    coloring.Reset(kNodes, kNodes);
    for (uint32_t node = 0; node < kNodes; ++node) EXPECT_EQ(coloring.AssignLowest(std::array{node}), 0);
  }
}

TEST(ChunkBuffers, HoldWhatASerialLoopPicksAndNothingFromTheLoopBefore) {
  for (const int threads : {1, 3}) {
    FixedCores cores(threads);
    Executor executor(cores);
    ChunkBuffers<std::vector<size_t>> buffers;
    Draws draws(threads);
    for (const size_t count : {1000, 0, 1, 5000, 64, 300}) {
      const size_t grain = 1 + draws.Below(100);
      const auto pick = [&](size_t begin, size_t end, std::vector<size_t>& part) {
        for (size_t i = begin; i < end; ++i) {
          if (Random(count, 0, i) < 0.3) part.push_back(i);
        }
      };
      std::vector<size_t> expected, joined;
      pick(0, count, expected);
      buffers.Collect(count, grain, executor, pick);
      for (const auto& part : buffers) joined.insert(joined.end(), part.begin(), part.end());
      EXPECT_EQ(joined, expected) << count;
      EXPECT_EQ(buffers.size(), (count + grain - 1) / grain);
    }
  }
}

}  // namespace
}  // namespace orrery::test
