// Parts of the liquid with no free surface. Such a part cannot change its volume, and its pressure has no
// level of its own, unless a dynamic body closes it.
#pragma once

#include <optional>

#include "server/physics/linear/sparse_poisson.h"
#include "server/physics/liquid/flip/body_links.h"

namespace orrery::flip {

struct ClosedParts {
  // A cell of each part is tied to a pressure of 0 with this weight. Its row has a weight of 1, which suits
  // the preconditioner.
  std::vector<std::pair<uint32_t, float>> ties;

  // The rows of each part that is compressible, and that no dynamic body closes.
  std::vector<MeteredVector<uint32_t>> sealed;

  // Whether a part has far less room than its liquid needs, and the body or the inflow that presses most on
  // it.
  bool is_crushed = false;
  std::optional<uint32_t> crusher;
};

// Makes the equations solvable: it ties the parts, and takes from the two right-hand sides what they cannot
// shed. A part that has any of the `yielding` rows is closed by a sheet, and gets `relief` times its excess
// as inflow.
ClosedParts SettleClosedParts(const Space& space, const Grid& grid, const BodyLinks& links,
                              std::span<linear::SparsePoisson::Row> rows, std::span<float> inflow,
                              std::span<float> excess, std::span<const uint32_t> yielding, double relief,
                              Executor& executor);

}  // namespace orrery::flip
