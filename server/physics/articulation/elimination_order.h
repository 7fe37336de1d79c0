// The order in which a forest's links are eliminated, when constraints couple some pairs of them. A link
// comes after its children. Among those that are ready, the one with the fewest neighbours goes first, which
// keeps the fill low (minimum degree; Tinney and Walker 1967).
#pragma once

#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "server/physics/articulation/tree.h"
#include "server/physics/base/memory_meter.h"

namespace orrery::articulation {

using LinkPair = std::pair<uint32_t, uint32_t>;

class EliminationOrder {
 public:
  struct Step {
    uint32_t link;
    uint32_t first, count;  // Its neighbours: the later links that it is coupled to by then.
  };

  // `members` are whole trees, in order. It gives up, and returns false, once the factorisation would take
  // more than `most_work` products of two blocks.
  bool Plan(std::span<const Link> links, std::span<const uint32_t> members,
            std::span<const LinkPair> couplings, double most_work = HUGE_VAL);

  std::span<const Step> steps() const { return steps_; }
  std::span<const uint32_t> neighbors() const { return neighbors_; }

  bool IsBefore(uint32_t a, uint32_t b) const { return ranks_[a] < ranks_[b]; }

  // The place of a link among the neighbours of an earlier one.
  uint32_t PlaceOf(uint32_t earlier, uint32_t later) const {
    const Step& step = steps_[ranks_[earlier]];
    const uint32_t* const first = &neighbors_[step.first];
    return step.first + static_cast<uint32_t>(std::lower_bound(first, first + step.count, later) - first);
  }

 private:
  void Couple(uint32_t a, uint32_t b);

  MeteredVector<Step> steps_;
  MeteredVector<uint32_t> neighbors_, ranks_, children_;
  MeteredVector<absl::InlinedVector<uint32_t, 6>> adjacent_;  // Each list is sorted.
  MeteredVector<std::pair<int64_t, uint32_t>> ready_;         // A heap, by the negated number of neighbours.
};

}  // namespace orrery::articulation
