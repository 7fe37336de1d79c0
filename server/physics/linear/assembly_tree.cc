#include "server/physics/linear/assembly_tree.h"

#include <amd.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "server/physics/parallel/yield.h"

namespace orrery::linear {
namespace {

constexpr double kMostFactorWork = 5e10;

using Integers = MeteredVector<int>;

Integers Filled(size_t size, int value) {
  Integers all;
  Resize(all, size);
  std::ranges::fill(all, value);
  return all;
}

// Calls visit(index, row, column) for each entry.
template <typename Visit>
void ForEntries(const Pattern& pattern, const Visit& visit) {
  for (size_t column = 0; column < pattern.size(); ++column) {
    YieldPoint(10 * static_cast<size_t>(1 + pattern.starts[column + 1] - pattern.starts[column]));
    for (int index = pattern.starts[column]; index < pattern.starts[column + 1]; ++index)
      visit(index, pattern.rows[index], static_cast<int>(column));
  }
}

// Amestoy, Davis and Duff 1996. The call owns what it works on, since it may be abandoned.
Integers MinimumDegreeOrder(const Pattern& pattern) {
  const auto own = std::make_shared<std::pair<Pattern, Integers>>(
      Pattern{CopyOf(pattern.starts), CopyOf(pattern.rows)}, Filled(pattern.size(), -1));
  const MemoryClaim claim(12 * pattern.rows.size() + 40 * pattern.size());
  RunUninterruptible(100.0 * static_cast<double>(pattern.rows.size()), [own] {
    auto& [matrix, order] = *own;
    if (amd_order(static_cast<int>(order.size()), matrix.starts.data(), matrix.rows.data(), order.data(),
                  nullptr, nullptr) < AMD_OK)
      std::iota(order.begin(), order.end(), 0);
  });
  return std::move(own->second);
}

Integers Inverse(const Integers& order) {
  Integers places = Filled(order.size(), 0);
  for (size_t place = 0; place < order.size(); ++place) {
    YieldPoint(5);
    places[order[place]] = static_cast<int>(place);
  }
  return places;
}

// For each place, the earlier ones that it is tied to. They are in no order, and may repeat.
Pattern EarlierNeighbors(const Pattern& pattern, const Integers& places) {
  Pattern earlier = {Filled(pattern.size() + 2, 0), Filled(pattern.rows.size(), 0)};
  ForEntries(pattern,
             [&](int /*index*/, int i, int j) { ++earlier.starts[std::max(places[i], places[j]) + 2]; });
  std::partial_sum(earlier.starts.begin(), earlier.starts.end(), earlier.starts.begin());
  ForEntries(pattern, [&](int /*index*/, int i, int j) {
    earlier.rows[earlier.starts[std::max(places[i], places[j]) + 1]++] = std::min(places[i], places[j]);
  });
  earlier.starts.pop_back();
  return earlier;
}

// The elimination tree, and the entries in each column of the factor (Davis 2006, "Direct methods for sparse
// linear systems", chapter 4).
struct EliminationTree {
  explicit EliminationTree(const Pattern& earlier)
      : parents(Filled(earlier.size(), -1)), heights(Filled(earlier.size(), 1)) {
    Integers seen = Filled(earlier.size(), -1);
    ForEntries(earlier, [&](int /*index*/, int first, int row) {
      for (int i = first; i < row && seen[i] != row; i = parents[i]) {
        YieldPoint(5);
        if (parents[i] < 0) parents[i] = row;
        seen[i] = row;
        work += heights[i]++;
      }
      if (work > kMostFactorWork) throw TooDense();
    });
  }

  // The new place of each node, such that every subtree is in one piece.
  Integers Postorder() const {
    const auto count = static_cast<int>(parents.size());
    Integers sizes = Filled(count, 1), places = Filled(count, 0), ends = Filled(count, 0);
    YieldPoint(size_t{10} * count);
    for (int i = 0; i < count; ++i) {
      if (parents[i] >= 0) sizes[parents[i]] += sizes[i];
    }
    for (int i = count - 1, last = count; i >= 0; --i) {
      int& end = parents[i] >= 0 ? ends[parents[i]] : last;
      places[i] = ends[i] = end - 1;
      end -= sizes[i];
    }
    return places;
  }

  void Renumber(const Integers& places) {
    const Integers old_parents = CopyOf(parents), old_heights = CopyOf(heights);
    for (size_t i = 0; i < places.size(); ++i) {
      YieldPoint(10);
      parents[places[i]] = old_parents[i] >= 0 ? places[old_parents[i]] : -1;
      heights[places[i]] = old_heights[i];
    }
  }

  Integers parents, heights;
  double work = 0;
};

// A group also takes in its last child if that adds few zeros, since a larger front is quicker for each entry
// (Ashcraft and Grimes 1989).
MeteredVector<AssemblyTree::Front> GroupColumns(const EliminationTree& tree) {
  MeteredVector<AssemblyTree::Front> fronts;
  const auto count = static_cast<int>(tree.parents.size());
  double zeros = 0;
  for (int first = 0, end = 1; first < count; first = end++) {
    YieldPoint(20);
    while (end < count && tree.parents[end - 1] == end && tree.heights[end - 1] == tree.heights[end] + 1)
      ++end;
    AssemblyTree::Front own = {end - first, tree.heights[first]};
    if (first > 0 && tree.parents[first - 1] == first) {
      const AssemblyTree::Front& child = fronts.back();
      const AssemblyTree::Front both = {child.pivots + own.pivots, child.pivots + own.size};
      zeros += 1.0 * child.pivots * (both.size - child.size);
      if (child.size > 8 && zeros < 0.1 * both.pivots * both.size) {
        fronts.back() = both;
        continue;
      }
    }
    zeros = 0;
    MakeRoom(fronts);
    fronts.push_back(own);
  }
  return fronts;
}

}  // namespace

AssemblyTree::AssemblyTree(const Pattern& pattern) {
  Integers places = Inverse(MinimumDegreeOrder(pattern));
  EliminationTree tree(EarlierNeighbors(pattern, places));
  const Integers postorder = tree.Postorder();
  tree.Renumber(postorder);
  for (int& place : places) place = postorder[place];
  order = Inverse(places);
  fronts = GroupColumns(tree);
  work = tree.work;

  Integers front_of = Filled(pattern.size(), 0), next = Filled(fronts.size() + 1, 0);
  for (size_t front = 0, first = 0; front < fronts.size(); first += fronts[front++].pivots)
    std::fill_n(&front_of[first], fronts[front].pivots, front);
  ForEntries(pattern, [&](int /*index*/, int i, int j) {
    ++fronts[front_of[std::min(places[i], places[j])]].entries;
  });
  for (size_t front = 0; front < fronts.size(); ++front)
    next[front + 1] = next[front] + fronts[front].entries;
  Resize(entries, pattern.rows.size());
  ForEntries(pattern, [&](int index, int i, int j) {
    const auto [column, row] = std::minmax(places[i], places[j]);
    entries[next[front_of[column]]++] = {index, row, column, places[i] < places[j]};
  });

  // A border has the rows of the front's own entries, and those of its children's borders.
  std::vector<std::pair<size_t, size_t>> waiting;  // The borders whose parents are yet to come.
  Integers seen = Filled(pattern.size(), -1), local = Filled(pattern.size(), 0);
  for (int index = 0, first = 0; index < std::ssize(fronts); first += fronts[index++].pivots) {
    Front& front = fronts[index];
    YieldPoint(size_t{20} * (front.entries + front.size * (1 + front.children)));
    const int end = first + front.pivots;
    const size_t start = borders.size();
    const auto add = [&](int row) {
      if (row >= end && std::exchange(seen[row], index) != index) borders.push_back(row);
    };
    MakeRoom(borders, front.size);
    const std::span<Entry> own(entries.data() + next[index] - front.entries, front.entries);
    const auto children = std::span(waiting).last(front.children);
    for (const Entry& entry : own) add(entry.row);
    for (const auto& [from, to] : children) {
      for (size_t i = from; i < to; ++i) add(borders[i]);
    }
    std::sort(borders.begin() + static_cast<ptrdiff_t>(start), borders.end());

    std::iota(&local[first], &local[first] + front.pivots, 0);
    for (size_t i = start; i < borders.size(); ++i)
      local[borders[i]] = front.pivots + static_cast<int>(i - start);
    for (Entry& entry : own) entry = {entry.index, local[entry.row], entry.column - first, entry.is_upper};
    Resize(in_parent, borders.size());
    for (const auto& [from, to] : children) {
      for (size_t i = from; i < to; ++i) in_parent[i] = local[borders[i]];
    }
    waiting.resize(waiting.size() - front.children);
    if (start == borders.size()) continue;
    waiting.emplace_back(start, borders.size());
    ++fronts[front_of[borders[start]]].children;
  }
}

}  // namespace orrery::linear
