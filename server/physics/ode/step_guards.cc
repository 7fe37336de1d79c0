// The part of Stepper that ends a step where an event, a contact or a switch needs it.
#include "server/physics/ode/stepper.h"
#include "server/physics/parallel/yield.h"

namespace orrery::ode {

bool Stepper::IsClearOfGuards(size_t lane) const {
  const size_t rates = guards_.size() / 2;
  YieldPoint(5 * system_.traits.guards());
  for (size_t i = lane; i < rates; i += shape_.lanes) {
    if (!StaysPositive(guards_[i], guards_[rates + i], end_guards_[i], end_guards_[rates + i], h_[lane]))
      return false;
  }
  return true;
}

std::optional<Stepper::Cut> Stepper::FindCut(const Tile& tile) {
  const Traits& traits = system_.traits;
  if (!system_.LocatesCrossings() ||
      (traits.events == 0 && (traits.contacts == 0 || traits.has_linear_guards) && IsClearOfGuards(0)))
    return std::nullopt;
  const auto probe = [&](double t) {
    YieldPoint(200 + 50 * traits.guards());
    Probe own{t, MeteredVector<double>(shape_.rows), MeteredVector<double>(guards_.size())};
    StateAt(tile, t, own.state.data());
    if (traits.guards_need_rate) system_.Rate(&t, own.state.data(), middle_rate_.data());
    system_.Guards(&t, own.state.data(), middle_rate_.data(), own.guards.data());
    return own;
  };

  // A guard that began the step on the wrong side has no crossing to find, so its value counts by itself.
  std::optional<Cut> cut;
  const auto look = [&](const Probe& before, const Probe& at, bool has_event) {
    std::vector<size_t> reached;
    for (size_t guard = traits.events; guard < traits.guards(); ++guard) {
      if (at.guards[guard] < 0 || (at.guards[guard] == 0 && before.guards[guard] > 0))
        reached.push_back(guard);
    }
    if (has_event || !reached.empty()) cut = Cut{at, std::move(reached)};
    return !cut;
  };
  const Probe start{*tile.t, {}, {guards_.begin(), guards_.end()}},
      end{end_[0], {out_.data(), out_.data() + shape_.rows}, {end_guards_.begin(), end_guards_.end()}};
  FindCrossings(start, end, !traits.has_noise, probe, [&](const Probe& before, const Probe& at) {
    return look(before, at, system_.NoteEvents(before, at));
  });
  if (!cut) look(end, end, system_.NoteEvents(end, end));
  system_.troubles[0] = Trouble::kNone;
  return cut;
}

void Stepper::Jump(const Tile& tile, const Cut& cut) {
  std::ranges::copy(cut.at.state, tile.y);
  *tile.t = cut.at.t;
  if (!system_.Jump(cut.guards, tile.t, tile.y)) *tile.t = HUGE_VAL;
  is_start_known_ = false;
  if (tile.memory != nullptr) tile.memory[0] = 0;
  if (info_->is_multistep) *tile.h = 0;
}

}  // namespace orrery::ode
