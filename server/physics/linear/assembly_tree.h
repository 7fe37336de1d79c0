// The plan of a multifrontal factorisation (Duff and Reid 1983; Liu 1992, SIAM Review 34:82).
//
// The unknowns are put in an order of approximate minimum degree, and those with like patterns are grouped.
// Each group is eliminated in a small dense matrix, its front, which leaves an update for its parent's.
#pragma once

#include <stdexcept>

#include "server/physics/base/memory_meter.h"

namespace orrery::linear {

// The entries of a square matrix, by columns, with the rows of each in order.
struct Pattern {
  size_t size() const { return starts.size() - 1; }

  MeteredVector<int> starts = {0};  // One more than there are columns.
  MeteredVector<int> rows;
};

// Thrown if one factorisation would take more than a few seconds.
struct TooDense : std::exception {};

struct AssemblyTree {
  // An entry of the matrix, at its place in a front. Those of the upper triangle are mirrored.
  struct Entry {
    int index;  // In the pattern.
    int row;
    int column : 31;
    bool is_upper : 1;
  };

  // Each comes after its children, and the last of those comes just before it.
  struct Front {
    int pivots, size, children, entries;
  };

  // It works on the pattern of A + A^T.
  explicit AssemblyTree(const Pattern& pattern);

  MeteredVector<int> order;  // The unknown at each place.
  MeteredVector<Front> fronts;

  // These have a part for each front in turn.
  MeteredVector<Entry> entries;
  MeteredVector<int> borders;    // The places of its rows that are not pivots.
  MeteredVector<int> in_parent;  // The rows that those have in its parent.

  double work = 0;  // The multiplications for one triangle.
};

}  // namespace orrery::linear
