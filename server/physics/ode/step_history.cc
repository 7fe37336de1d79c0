// The part of Stepper that adds each step to the history of a system with delays.
#include "server/physics/ode/history.h"
#include "server/physics/ode/stepper.h"
#include "server/physics/ode/tuning.h"

namespace orrery::ode {

// A step that is longer than a delay needs its own solution. It is then repeated until that agrees with what
// it has assumed (Bellen and Zennaro 2003, "Numerical methods for delay differential equations",
// section 3.3).
void Stepper::AttemptWithHistory(const Tile& tile) {
  History& history = *system_.history();
  const size_t n = shape_.rows, last = History::kNodes.size() - 1;
  if (nodes_.size() == 0) nodes_ = Buffer<double>(n * (last + 1));
  for (int round = 1;; ++round) {
    history.TakeOverlap();
    Attempt({tile.t, h_.data(), end_.data()}, tile.y, out_.data(), error_.data());
    const bool overlaps = history.TakeOverlap();
    if (!IsSound(out_.data(), 0) || (!IsAcceptable(0) && !(overlaps && round == 1))) return;

    std::copy_n(tile.y, n, nodes_.data());
    std::copy_n(out_.data(), n, &nodes_[last * n]);
    for (size_t node = 1; node < last; ++node) {
      const double share = History::kNodes[node], t = *tile.t + share * h_[0];
      // A path with noise is no smoother than a line, and a sliver of a step has no times in between.
      if (system_.traits.has_noise || h_[0] < 1e-9 * end_[0]) {
        AddUp(n, {{1 - share, tile.y}, {share, out_.data()}}, &nodes_[node * n]);
      } else {
        StateAt(tile, t, &nodes_[node * n]);
      }
    }
    const History::Doubts doubts =
        history.Propose(end_[0], nodes_.data(), def_.tolerance.value_or(Tolerance()));
    if (overlaps && doubts.change > 0.1 && round < kTuning.most_overlap_rounds) continue;
    if (def_.tolerance) error_[0] = std::max({error_[0], doubts.interpolation, overlaps ? doubts.change : 0});
    return;
  }
}

}  // namespace orrery::ode
